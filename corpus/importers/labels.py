"""A user's table of labels, captions, families and parts, as CSV or JSON."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ...shapes import UP_AXES
from ...shapes.readers.tables import header_delimiters
from ..objects import JOINTS, CorpusError, PartLabel
from ..splits import SPLITS
from .tables import csv_rows, json_rows, open_table

#: Each column's headings, in order of preference.
_HEADINGS = {
    "file": ("file", "filename", "filepath", "path", "id", "uid"),
    "label": ("label", "class", "category"),
    "caption": ("caption", "description"),
    "family": ("family",),
    "parts": ("parts",),
    "split": ("split",),
    "up": ("up",),
}
_SPELLINGS = {"val": "validation", "valid": "validation"}
_MOST_TITLE_LINES = 30


def read_labels(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row's name for a file, and the fields that the row fills in."""
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    for number, row in json_rows(path) if is_json else _csv_records(path):
        try:
            fields = _fields(row)
        except ValueError as error:
            place = "record" if is_json else "line"
            raise CorpusError(f"Cannot read {place} {number} of {path}: {error}.") from None
        yield fields.pop("file"), fields


def _columns(headings: list[str]) -> dict[str, str]:
    """The heading that stands for each column."""
    plain = {re.sub("[^a-z]", "", heading.lower()): heading for heading in headings}
    return {
        column: plain[name]
        for column, names in _HEADINGS.items()
        for name in reversed(names)
        if name in plain
    }


def _csv_records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    start, delimiter = _find_header(path)
    rows = (row for row in csv_rows(path, delimiter) if row[0] >= start)
    _, header = next(rows)
    if twice := [name for name in _columns(header).values() if header.count(name) > 1]:
        raise CorpusError(f"{path} has two columns named {twice[0]}.")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise CorpusError(
                f"Line {line} of {path} has more cells than the header; "
                f"put quotation marks around text that holds {delimiter!r}."
            )
        if cells != header:
            yield line, dict(zip(header, cells, strict=False))


def _find_header(path: Path) -> tuple[int, str]:
    def is_header(cells: list[str]) -> bool:
        return "file" in (columns := _columns(cells)) and len(columns) > 1

    with open_table(path) as file:
        for number, line in enumerate(islice(file, _MOST_TITLE_LINES), 1):
            for delimiter in filter(None, header_delimiters(line, is_header)):
                return number, delimiter
    others = ", ".join(list(_HEADINGS)[1:])
    raise CorpusError(f"{path} needs a header with a column named file, and any of {others}.")


def _fields(row: Any) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise ValueError("it is not a JSON object")
    given = {column: row[heading] for column, heading in _columns(list(row)).items()}
    fields = {
        "parts": _parts(given.pop("parts", None)),
        "split": _choice("split", given.pop("split", None), SPLITS),
        "up": _choice("up axis", given.pop("up", None), UP_AXES),
    } | {column: _text(column, value) for column, value in given.items()}
    if not fields.get("file"):
        raise ValueError("it names no file")
    fields["file"] = str(given["file"]).strip()
    return {column: value for column, value in fields.items() if value}


def _text(name: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError(f"its {name} is not text")
    return "" if value is None else " ".join(str(value).split())


def _choice(name: str, value: Any, choices: tuple[str, ...]) -> str | None:
    text = _text(name, value).lower()
    if (text := _SPELLINGS.get(text, text)) and text not in choices:
        raise ValueError(f"its {name} is {text!r:.40}, and not one of {', '.join(choices)}")
    return text or None


def _parts(value: Any) -> tuple[PartLabel, ...]:
    if isinstance(value, str) and value.startswith(("[", "{")):
        raise ValueError("its parts are not names with commas between them")
    listed = value if isinstance(value, list) else re.split(" ?[,;|] ?", _text("parts", value))
    parts = [part if isinstance(part, dict) else {"name": part} for part in listed]
    return tuple(_part(part) for part in parts if part != {"name": ""})


def _part(part: dict[str, Any]) -> PartLabel:
    if not (name := _text("part's name", part.get("name"))):
        raise ValueError("a part has no name")
    joint, box = _choice("part's joint", part.get("joint"), JOINTS), part.get("box")
    return PartLabel(name, joint, None if box is None else box_corners(box))


def box_corners(box: Any) -> np.ndarray:
    """The least and greatest corner, from two opposite corners or all eight."""
    try:
        corners = np.array(box, dtype=np.float64).reshape(-1, 3)
    except (TypeError, ValueError):
        corners = np.empty((0, 3))
    if len(corners) < 2 or not np.isfinite(corners).all():
        raise ValueError("a part's box is not a list of corners, each x, y and z")
    return np.array([corners.min(0), corners.max(0)])
