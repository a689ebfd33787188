"""Users' CSV and JSON files, read a row at a time."""

import codecs
import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ijson

from ..objects import CorpusError


def csv_rows(path: Path, delimiter: str = ",") -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the number of its first line."""
    reader = csv.reader(text_lines(path), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise CorpusError(f"Line {line} of {path} has a quotation mark out of place.") from None


def text_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    try:
        with path.open(encoding="utf-16" if wide else "utf-8-sig", newline="") as file:
            yield from file
    except UnicodeError:
        raise CorpusError(f"{path} is not UTF-8 text; save it as CSV UTF-8.") from None


def json_rows(path: Path) -> Iterator[tuple[int, Any]]:
    """Each value of a JSON array or of JSON Lines, numbered from 1."""
    with path.open("rb") as file:
        head = file.read(4096)
        if b"\0" in head:
            raise CorpusError(f"{path} is not UTF-8 text; save it in that encoding.")
        file.seek(len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0)
        is_array = head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
        values = ijson.items(file, "item" if is_array else "", multiple_values=True, use_float=True)
        number = 0
        try:
            for number, value in enumerate(values, 1):
                yield number, value
        except (ijson.JSONError, UnicodeError):
            raise CorpusError(
                f"{path} is cut short, or is not JSON in UTF-8, at record {number + 1}."
            ) from None
