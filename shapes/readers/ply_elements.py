"""The tables of a PLY file.

plyfile reads from memory one value at a time. So it parses the header and any table whose rows
vary in length, and NumPy takes the uniform tables whole.
"""

import io
import re
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from plyfile import PlyData, PlyElement, PlyListProperty

from ..errors import Unreadable
from ..limits import MAX_MIXED_FACES, MAX_POINTS, check, check_present
from ..upload import as_text
from .columns import fields

_LONGEST_HEADER = 1 << 20


@dataclass
class Element:
    scalars: dict[str, np.ndarray] = field(default_factory=dict)
    # The values end to end, and how many belong to each row.
    lists: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


def read_elements(data: bytes) -> dict[str, Element]:
    if b"ply" not in data[:8].lower():
        raise Unreadable("it does not begin with a PLY header")
    end = re.search(rb"(?m)(\r?\n|\r)[ \t]*end_header[ \t]*", data[:_LONGEST_HEADER])
    if end is None:
        raise Unreadable("it is cut short, with no end to its header")
    lines = [line.split() for line in as_text(data[: end.start()]).split("\n")]
    counts = [int(words[2]) for words in lines if words[:1] == ["element"]]
    # Comments go, as plyfile refuses any that are not ASCII.
    lines = [words for words in lines if words and words[0] not in ("comment", "obj_info")]
    # So do unmarked remarks above the first element. Any below it could be a damaged property.
    first = next(number for number, words in enumerate(lines) if words[0] == "element")
    known = [" ".join(w) for n, w in enumerate(lines) if n >= first or w[0] == "format"]
    rowless = [re.sub(r"^(element \S+) .*", r"\1 0", line) for line in known]
    header = _parse(rowless, b"")

    # Binary tables are viewed in place, so for them the stream only keeps the position.
    stream = io.BytesIO(data[:].replace(b"\r", b"\n") if header.text else b"")
    # The body's first byte may itself be a line feed, so only the header's own ending is skipped.
    is_crlf = data[end.end() : end.end() + 2] == b"\r\n" and end[1] != b"\r"
    stream.seek(end.end() + 1 + is_crlf)
    elements = {}
    for element, count in zip(header.elements, counts, strict=True):
        check(count, MAX_POINTS, _rows_name(element))
        if count and element.properties:
            read = _read_text if header.text else _read_binary
            elements[element.name] = read(data, stream, header, element, count)
        if {"vertex", "face"} <= elements.keys():
            break
    return elements


def _parse(header_lines: list[str], body: bytes) -> PlyData:
    header = "\n".join(["ply", *header_lines, "end_header", ""])
    return PlyData.read(io.BytesIO(header.encode("ascii", "backslashreplace") + body))


def _rows_name(element: PlyElement) -> str:
    return {"vertex": "vertices", "face": "faces"}.get(element.name, "rows")


def _read_binary(
    data: bytes, stream: io.BytesIO, header: PlyData, element: PlyElement, count: int
) -> Element:
    start, layout, lengths = stream.tell(), [], {}
    for prop in element.properties:
        if isinstance(prop, PlyListProperty):
            length_type, value_type = prop.list_dtype(header.byte_order)
            offset = start + np.dtype(layout).itemsize
            lengths[prop.name] = int(np.frombuffer(data, length_type, 1, offset)[0])
            layout += [
                (f"{prop.name} n", length_type),
                (prop.name, value_type, (lengths[prop.name],)),
            ]
        else:
            layout.append((prop.name, prop.dtype(header.byte_order)))
    row = np.dtype(layout)
    present = min((len(data) - start) // row.itemsize, count)
    columns = fields(np.frombuffer(data, row, present, start))
    differs = any((columns[f"{name} n"] != length).any() for name, length in lengths.items())
    # A few shorter rows at the very end look like a cut.
    if differs or (lengths and 0 < count - present < row.itemsize):
        mixed = _read_mixed(header, element, count, data[start:])
        stream.seek(start + _stored_size(element, mixed))
        return mixed
    check_present(count, present, _rows_name(element))
    stream.seek(start + count * row.itemsize)
    return _uniform(element, columns)


def _stored_size(element: PlyElement, table: Element) -> int:
    size = sum(column.nbytes for column in table.scalars.values())
    for name, (values, sizes) in table.lists.items():
        size += values.nbytes + len(sizes) * np.dtype(element.ply_property(name).len_dtype).itemsize
    return size


def _read_text(
    data: bytes, stream: io.BytesIO, header: PlyData, element: PlyElement, count: int
) -> Element:
    lines = list(islice(filter(bytes.strip, stream), count))
    check_present(count, len(lines), _rows_name(element))
    try:
        table = np.loadtxt(lines, ndmin=2, comments=None)
    except ValueError:
        return _read_mixed(header, element, count, b"".join(lines))
    columns, at = {}, 0
    for prop in element.properties:
        if isinstance(prop, PlyListProperty):
            length = int(table[0, at])
            if (table[:, at] != length).any() or at + length >= table.shape[1]:
                return _read_mixed(header, element, count, b"".join(lines))
            columns[prop.name] = table[:, at + 1 : at + 1 + length]
            at += length
        else:
            # Floats keep every digit: surveys are often written in full under `property float`.
            is_byte = prop.val_dtype == "u1" and 1 < table[:, at].max() < 256
            columns[prop.name] = table[:, at].astype(np.uint8) if is_byte else table[:, at]
        at += 1
    return _uniform(element, columns)


def _uniform(element: PlyElement, columns: dict[str, np.ndarray]) -> Element:
    table = Element()
    for prop in element.properties:
        column = columns[prop.name]
        if isinstance(prop, PlyListProperty):
            table.lists[prop.name] = column.ravel(), np.full(len(column), column.shape[1])
        else:
            table.scalars[prop.name] = column
    return table


def _read_mixed(header: PlyData, element: PlyElement, count: int, body: bytes) -> Element:
    check(count, MAX_MIXED_FACES, "rows of varying length")
    lines = [header.header.split("\n")[1], f"element rows {count}", *map(str, element.properties)]
    table = Element()
    for name, column in fields(_parse(lines, body)["rows"].data).items():
        if column.dtype.hasobject:
            table.lists[name] = np.concatenate(list(column)), np.fromiter(map(len, column), np.intp)
        else:
            table.scalars[name] = column
    return table
