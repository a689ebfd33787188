"""Users' CSV and JSON files, read a row at a time."""

import codecs
import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import ijson

from ...shapes.readers.tables import open_text, read_rows
from ..objects import CorpusError


@contextmanager
def open_table(path: Path) -> Iterator[TextIO]:
    try:
        with open_text(path.open("rb")) as file:
            yield file
    except UnicodeError:
        raise CorpusError(f"{path} is not UTF-8 text; save it as CSV UTF-8.") from None
    except csv.Error as line:
        raise CorpusError(f"Line {line} of {path} has a quotation mark out of place.") from None


def csv_rows(path: Path, delimiter: str = ",") -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the number of its first line."""
    with open_table(path) as file:
        yield from (row for row in read_rows(file, delimiter) if any(row[1]))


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
