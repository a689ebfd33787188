"""XYZ, PTS, TXT and CSV, as scanners, spreadsheets and people save them."""

import contextlib
import io
import math
import re
import unicodedata
from collections.abc import Iterator

import numpy as np

from ..errors import Unreadable, printable
from ..geometry import Points
from ..limits import MAX_POINTS, check, check_present
from ..upload import Upload
from .columns import from_named, from_table, plain_name
from .dialect import Dialect, is_number, is_value, sniff, split_rows
from .tables import open_text

_BLOCK = 1 << 20  # characters
_SNIFFED_LINES = 300
_LONGEST_LINE = 10_000


def read(upload: Upload) -> Points:
    if "\0" in open_text(io.BytesIO(upload.data), errors="replace").read(_LONGEST_LINE):
        raise Unreadable("it is not text")
    check(upload.data.count(b"\n"), MAX_POINTS, "lines")
    blocks = _blocks(upload.data)
    head: list[str] = []
    # A camera's first rows may all be missing, so read on until there are digits to judge by.
    for lines in blocks:
        head += lines
        if sum(map(_has_digit, lines)) > _SNIFFED_LINES or len(head) > _BLOCK:
            break
    judged = [n for n, line in enumerate(head) if n < _SNIFFED_LINES or _has_digit(line)]
    dialect = sniff([head[n][:_LONGEST_LINE] for n in judged[: 2 * _SNIFFED_LINES]])
    start = judged[dialect.start] if dialect.start < len(judged) else len(head)
    table = np.concatenate([_parse(head[start:], dialect), *(_parse(b, dialect) for b in blocks)])
    if upload.suffix == ".pts" and start and head[start - 1].strip().isdecimal():
        check_present(int(head[start - 1]), len(table), "points")
    names = dialect.names
    # A header of just x, y and z leaves any further columns to be judged by their values.
    if names is None or (list(map(plain_name, names[:3])) == list("xyz") and not any(names[3:])):
        return from_table(table, upload.suffix)
    return from_named(dict(zip(names, table.T, strict=True)))


def _has_digit(line: str) -> bool:
    return re.search(r"[1-9]", line) is not None


def _blocks(data: bytes) -> Iterator[list[str]]:
    """Lines that are not blank, a block at a time, so that the text is never held twice."""
    file = open_text(io.BytesIO(data), errors="replace")
    while block := file.read(_BLOCK) + file.readline():
        block = unicodedata.normalize("NFKC", block).replace("\N{MINUS SIGN}", "-")
        yield list(filter(str.strip, block.split("\n")))


def _parse(lines: list[str], dialect: Dialect) -> np.ndarray:
    """NumPy takes a regular block whole; one with gaps or remarks in it goes row by row."""
    text = "\n".join(lines)
    if lines and (dialect.decimal == "." or not ("." in text or dialect.delimiter == ",")):
        plain = lines if dialect.decimal == "." else text.replace(",", ".").split("\n")
        with contextlib.suppress(ValueError):
            return np.loadtxt(
                plain,
                delimiter=dialect.delimiter,
                usecols=dialect.columns,
                comments=None,
                quotechar='"',
                ndmin=2,
            )
    rows = []
    for row in split_rows(lines, dialect.delimiter):
        cells = [row[column] if column < len(row) else "" for column in dialect.columns]
        filled = [cell for cell in cells if cell and is_value(cell)]
        # With less, it is a count line, a repeated header or a remark.
        if len(filled) >= 2:
            rows.append([_value(cell, dialect) for cell in cells])
    return np.reshape(rows, (-1, len(dialect.columns)))


def _value(cell: str, dialect: Dialect) -> float:
    if not is_number(cell) or cell.endswith((")", "-")):
        if _has_digit(cell) and (is_number(cell) or not is_value(cell)):
            raise Unreadable(f"{printable(cell)} stands among its points and is not a number")
        return math.nan
    try:
        if dialect.decimal == "," and re.fullmatch(r"[^,]*\.(?!\d{3}$)[^.,]*", cell):
            raise ValueError(cell)
        return float(dialect.respell(cell))
    except ValueError:
        raise Unreadable(f"it mixes decimal marks, as in {cell}; use one of them") from None
