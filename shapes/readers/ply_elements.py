"""The tables of a PLY file. Those whose rows are all alike are viewed in place."""

import io
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..errors import Unreadable
from ..limits import MAX_MIXED_FACES, MAX_POINTS, check, check_present
from ..upload import as_text, with_decimal_points
from .columns import fields
from .numbers import parse, spans, words_per_line

_LONGEST_HEADER = 1 << 20
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_OLD_NAMES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
}


@dataclass
class Element:
    scalars: dict[str, np.ndarray] = field(default_factory=dict)
    # The values end to end, and how many belong to each row.
    lists: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


class _Property(NamedTuple):
    name: str
    kind: np.dtype
    length_kind: np.dtype | None  # of a list


class _Table(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]

    @property
    def noun(self) -> str:
        return {"vertex": "vertices", "face": "faces"}.get(self.name, "rows")


def read_elements(data: bytes) -> dict[str, Element]:
    if b"ply" not in data[:8].lower():
        raise Unreadable("it does not begin with a PLY header")
    end = re.search(rb"(?m)(\r?\n|\r)[ \t]*end_header[ \t]*", data[:_LONGEST_HEADER])
    if end is None:
        raise Unreadable("it is cut short, with no end to its header")
    tables, is_text = _parse_header(as_text(data[: end.start()]))
    # The body's first byte may itself be a line feed, so only the header's own ending is skipped.
    is_crlf = data[end.end() : end.end() + 2] == b"\r\n" and end[1] != b"\r"
    at = end.end() + 1 + is_crlf
    lines = filter(bytes.strip, io.BytesIO(data[at:].replace(b"\r", b"\n") if is_text else b""))
    elements: dict[str, Element] = {}
    for table in tables:
        # Of what follows a mesh, only its materials are of use, and the rest is often malformed.
        if {"vertex", "face"} <= elements.keys() and "material_index" not in elements[
            "face"
        ].scalars:
            break
        check(table.rows, MAX_POINTS, table.noun)
        if table.rows and table.properties and is_text:
            elements[table.name] = _read_text(list(islice(lines, table.rows)), table)
        elif table.rows and table.properties:
            elements[table.name], at = _read_binary(data, at, table)
    return elements


def _parse_header(text: str) -> tuple[list[_Table], bool]:
    lines = [words for line in text.split("\n") if (words := line.split())]
    formats = (_ORDERS.get(words[1]) for words in lines if words[0] == "format")
    order: Any = next(formats, None)
    if order is None:
        raise Unreadable("its header has no format line that says ascii or binary")

    def kind(name: str) -> np.dtype:
        found = np.dtype(_OLD_NAMES.get(name, name))
        if found.kind not in "iuf":
            raise ValueError(f"{name} is no number")
        return found.newbyteorder(order)

    tables: list[_Table] = []
    for words in lines:
        match words:
            case ["element", name, rows]:
                tables.append(_Table(name, int(rows), []))
            case ["property", "list", length, value, name]:
                tables[-1].properties.append(_Property(name, kind(value), kind(length)))
            case ["property", value, name]:
                tables[-1].properties.append(_Property(name, kind(value), None))
            # Above the first element it is a remark. Below, it could be a damaged property.
            case [keyword, *_] if tables and keyword not in ("comment", "obj_info"):
                raise ValueError(f"{keyword} is no keyword")
    return tables, order == "="


def _read_binary(data: bytes, start: int, table: _Table) -> tuple[Element, int]:
    """The table, and where it ends."""
    layout, lengths = [], {}
    for name, kind, length_kind in table.properties:
        if length_kind is None:
            layout.append((name, kind))
        else:
            offset = start + np.dtype(layout).itemsize
            lengths[name] = int(np.frombuffer(data, length_kind, 1, offset)[0])
            layout += [(f"{name} n", length_kind), (name, kind, (lengths[name],))]
    row = np.dtype(layout)
    present = min((len(data) - start) // row.itemsize, table.rows)
    columns = fields(np.frombuffer(data, row, present, start))
    differs = any((columns[f"{name} n"] != length).any() for name, length in lengths.items())
    # A few shorter rows at the very end look like a cut.
    if differs or (lengths and 0 < table.rows - present < row.itemsize):
        starts, codes = _row_starts(data, start, table), np.frombuffer(data, np.uint8)

        def take(at: np.ndarray, kind: np.dtype) -> np.ndarray:
            return np.ndarray(len(data) - kind.itemsize + 1, kind, codes, strides=1)[at]

        element, ends = _gather(table, starts, take, lambda kind: kind.itemsize, len(data))
        return element, int(ends[-1])
    check_present(table.rows, present, table.noun)
    element = Element()
    for name, _, length_kind in table.properties:
        if length_kind is None:
            element.scalars[name] = columns[name]
        else:
            element.lists[name] = columns[name].ravel(), np.full(present, lengths[name])
    return element, start + present * row.itemsize


def _row_starts(data: bytes, at: int, table: _Table) -> np.ndarray:
    check(table.rows, MAX_MIXED_FACES, "rows of varying length")
    steps, gap = [], 0
    for _, kind, length_kind in table.properties:
        if length_kind is None:
            gap += kind.itemsize
        else:
            code = {1: "B", 2: "H", 4: "I", 8: "Q"}[length_kind.itemsize]
            head = struct.Struct(f"{length_kind.str[0].replace('|', '<')}{gap}x{code}")
            steps.append((head.unpack_from, head.size, kind.itemsize))
            gap = 0
    starts = []
    with suppress(struct.error):
        for _ in range(table.rows):
            starts.append(at)
            for unpack, head_size, size in steps:
                at += head_size + size * unpack(data, at)[0]
            at += gap
    check_present(table.rows, len(starts) - (at > len(data)), table.noun)
    return np.array(starts)


def _read_text(lines: list[bytes], table: _Table) -> Element:
    check_present(table.rows, len(lines), table.noun)
    text = b"".join(lines).rstrip() + b"\n"
    if b"," in text:
        text = with_decimal_points(text.decode()).encode()
    counts = words_per_line(text)
    # Floats keep every digit: surveys are often written in full under `property float`.
    values, limits = parse(text, counts.sum()), np.cumsum(counts)
    element, ends = _gather(
        table, limits - counts, lambda at, _: values[at], lambda _: 1, len(values)
    )
    if (ends > limits).any():
        raise ValueError("a row is too short")
    for name, kind, _ in table.properties:
        if kind == np.uint8 and name in element.scalars and 1 < element.scalars[name].max() < 256:
            element.scalars[name] = element.scalars[name].astype(np.uint8)
    return element


def _gather(
    table: _Table,
    at: np.ndarray,
    take: Callable[[np.ndarray, np.dtype], np.ndarray],
    width: Callable[[np.dtype], int],
    size: int,
) -> tuple[Element, np.ndarray]:
    """Read along all the rows at once, from where each starts. Gives where each ends, too."""
    element = Element()
    for name, kind, length_kind in table.properties:
        if length_kind is None:
            element.scalars[name], at = take(at, kind), at + width(kind)
            continue
        sizes, at = take(at, length_kind).astype(np.intp), at + width(length_kind)
        if sizes.min() < 0 or sizes.sum(dtype=float) > size:
            raise ValueError("the lists are longer than the file")
        element.lists[name] = take(spans(at, sizes, width(kind)), kind), sizes
        at = at + sizes * width(kind)
    return element, at
