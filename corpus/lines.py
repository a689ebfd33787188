"""Versioned JSON Lines files that are appended to, and survive a writer killed in mid-line."""

import codecs
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from .objects import CorpusError

FORMAT = 1
_T = TypeVar("_T")
_BLOCK = 1 << 16


def read_lines(path: Path, parse: Callable[[dict[str, Any]], _T]) -> Iterator[_T]:
    """Each line of `path` through `parse`; nothing if there is no such file."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.removeprefix(codecs.BOM_UTF8).strip() or _is_torn(line):
                continue
            try:
                row = json.loads(line)
                if row.get("format", FORMAT) != FORMAT:
                    raise ValueError(
                        f"it has format {row['format']!r}, so it needs a newer version"
                    )
                yield parse(row)
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise CorpusError(
                    f"Cannot read line {number} of {path}: {_cause(error)}."
                ) from None


def append_lines(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        if tail := _unfinished_line(file):
            if _is_torn(tail):
                file.truncate(file.seek(0, os.SEEK_END) - len(tail))
            else:
                file.write(b"\n")
        file.writelines(json.dumps({"format": FORMAT} | row).encode() + b"\n" for row in rows)


def _is_torn(line: bytes) -> bool:
    """Whether `line` is the start of one that `append_lines` never finished."""
    opening = b'{"format": '
    if line.endswith(b"\n") or not opening.startswith(line[: len(opening)]):
        return False
    try:
        json.loads(line)
    except ValueError:
        return True
    return False


def _unfinished_line(file: BinaryIO) -> bytes:
    start, tail = file.seek(0, os.SEEK_END), b""
    while start and b"\n" not in tail:
        size = min(_BLOCK, start)
        start = file.seek(start - size)
        tail = file.read(size) + tail
    return tail.rpartition(b"\n")[2]


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it has no {error}"
    if isinstance(error, json.JSONDecodeError | UnicodeError | AttributeError):
        return "it is not a JSON object in UTF-8"
    return str(error)
