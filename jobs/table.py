"""A caption job's lines as CSV that is safe to open in a spreadsheet."""

import csv
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ..serve.errors import RequestError
from .output import Line, parse_line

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
)


def write_csv(source: Path, out: Path) -> int:
    """Write a new file with a row for each line, and return how many there are."""
    count = 0
    # The byte-order mark is how Excel knows UTF-8.
    file = out.open("x", encoding="utf-8-sig", errors="backslashreplace", newline="")
    try:
        with file:
            table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            table.writerow(_COLUMNS)
            for row in _rows(source):
                table.writerow(_as_text(row.get(column, "")) for column in _COLUMNS)
                count += 1
    except BaseException:
        out.unlink()
        raise
    return count


def _rows(source: Path) -> Iterator[Line]:
    with source.open("rb") as file:
        for number, text in enumerate(file, 1):
            if line := parse_line(text):
                best = (line.get("candidates") or [{}])[0]
                yield line | best | {"question": line.get("settings", {}).get("question", "")}
            # A running or interrupted job's last line may be incomplete.
            elif text.strip() and (text.endswith(b"\n") or not text.startswith((b"{", b"\0"))):
                raise RequestError(f"Line {number} of {source} is not a caption.")


def _as_text(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    if isinstance(value, float):
        return value
    text = str(value)
    start = unicodedata.normalize("NFKC", text.lstrip()[:1])
    return f"'{text}" if start in ("=", "+", "-", "@") or text.startswith(("\t", "\r")) else text
