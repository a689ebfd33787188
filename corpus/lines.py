"""A corpus's JSON Lines files, in which every line states its format."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from ..common.jsonl import Row, appending, read_lines
from .objects import CorpusError

FORMAT = 1
_OPENING = b'{"format": '
_T = TypeVar("_T")


def read_rows(path: Path, parse: Callable[[Row], _T], *, whole: bool = False) -> Iterator[_T]:
    """Nothing if there is no such file. Unless it must be `whole`, a torn last line is skipped."""
    for number, _, row in read_lines(path, None if whole else _OPENING) if path.exists() else ():
        try:
            if row is None:
                raise ValueError("it is not a JSON object in UTF-8")
            if (version := row.pop("format", FORMAT)) != FORMAT:
                raise ValueError(f"it has format {version!r}, so it needs a newer version")
            yield parse(row)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise CorpusError(f"Cannot read line {number} of {path}: {cause}.") from None


def append_rows(path: Path, rows: Iterable[Row]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with appending(path, _OPENING) as append:
        for row in rows:
            append({"format": FORMAT} | row)
