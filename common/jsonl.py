"""JSON Lines files that are appended to, and survive a writer killed in mid-line.

`opening` is how every line of the writer's starts. It tells a torn line from someone else's text.
"""

import codecs
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from .atomic import writing

Row = dict[str, Any]
_BLOCK = 1 << 16
_SYNC_SECONDS = 5


class Line(NamedTuple):
    number: int
    offset: int
    #: None if it is not a JSON object in UTF-8.
    row: Row | None


def read_lines(path: Path, opening: bytes | None, offset: int = 0) -> Iterator[Line]:
    """Each line from `offset` on that is neither blank nor torn."""
    with path.open("rb") as file:
        file.seek(offset)
        for number, text in enumerate(file, 1):
            torn = opening and _is_torn(text, offset, opening)
            if text.removeprefix(codecs.BOM_UTF8).strip() and not torn:
                yield Line(number, offset, _parse(text))
            offset += len(text)


@contextmanager
def appending(path: Path, opening: bytes) -> Iterator[Callable[[Row], int]]:
    """Drop any torn last line, and give a function that appends a row and returns its offset."""
    with writing(path), path.open("a+b") as file:
        start, tail = file.seek(0, os.SEEK_END), b""
        while start and b"\n" not in tail:
            size = min(_BLOCK, start)
            start = file.seek(start - size)
            tail = file.read(size) + tail
        if tail := tail.rpartition(b"\n")[2]:
            start = file.seek(0, os.SEEK_END) - len(tail)
            file.truncate(start) if _is_torn(tail, start, opening) else file.write(b"\n")
        synced = time.monotonic()

        def append(row: Row) -> int:
            nonlocal synced
            offset = file.seek(0, os.SEEK_END)
            file.write(json.dumps(row).encode() + b"\n")
            file.flush()
            if time.monotonic() - synced > _SYNC_SECONDS:
                os.fsync(file.fileno())
                synced = time.monotonic()
            return offset

        yield append
        os.fsync(file.fileno())


def _parse(text: bytes) -> Row | None:
    try:
        row = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None


def _is_torn(text: bytes, offset: int, opening: bytes) -> bool:
    # A power cut can leave zeros where the last lines were.
    start = (text.rstrip(b"\0") if offset else text)[: len(opening)]
    if text.endswith(b"\n") or not opening.startswith(start):
        return False
    with suppress(ValueError, RecursionError):
        return not json.JSONDecoder().raw_decode(text.decode(errors="replace"))
    return True
