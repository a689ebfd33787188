"""A caption job's lines as CSV that is safe to open in a spreadsheet."""

import csv
import json
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..common.atomic import replacing
from ..common.jsonl import Row
from ..serve.errors import RequestError
from .output import read_captions

_SIDES = ("width_m", "depth_m", "height_m")
_COLUMNS = (
    "file",
    "answer",
    "reasoning",
    "label",
    "probability",
    "finish_reason",
    "error",
    "question",
    "model",
    "tags",
    "up",
    "units",
    *_SIDES,
    "oriented_size_m",
    "volume_l",
    "capacity_l",
    "center_of_mass",
    "tipping_degrees",
    "parts",
    "grasps",
    "notes",
)


def write_csv(source: Path, out: Path) -> int:
    """Write a new file with a row for each line, and return how many there are."""
    if os.path.lexists(out):
        raise RequestError(f"{out} already exists; choose another.")
    count = 0
    # The byte-order mark is how Excel knows UTF-8.
    text: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "backslashreplace", "newline": ""}
    with replacing(out) as draft, draft.open("w", **text) as file:
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow(_COLUMNS)
        for row in _rows(source):
            table.writerow(_as_text(row.get(column)) for column in _COLUMNS)
            count += 1
    return count


def _rows(source: Path) -> Iterator[Row]:
    for row in read_captions(source):
        best = (row.get("candidates") or [{}])[0]
        row["tags"] = ", ".join(row.get("tags", ()))
        row["notes"] = " ".join(row.get("notes", ()))
        measured = row.get("measurements") or {}
        row |= measured | dict(zip(_SIDES, measured.get("size_m") or (), strict=False))
        yield row | best | {"question": row.get("settings", {}).get("question", "")}


def _as_text(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    if isinstance(value, float):
        return value
    if isinstance(value, list):
        return json.dumps(value)
    text = "" if value is None else str(value)
    start = unicodedata.normalize("NFKC", text.lstrip()[:1])
    return f"'{text}" if start in ("=", "+", "-", "@") or text.startswith(("\t", "\r")) else text
