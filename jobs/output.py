"""A caption job's JSON Lines file, which is also the record of its progress."""

import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..common.atomic import replacing
from ..common.jsonl import Row, appending, read_lines
from ..serve.errors import RequestError

#: How every line starts.
OPENING = b'{"model": '
_OWN_FIELDS = ("model", "file", "digest", "settings")


def is_caption(row: Row | None) -> bool:
    """Whether any version of `caption` could have written it."""
    match row:
        case {"file": str(), "answer": str()} | {"file": str(), "error": str()}:
            return True
    return False


def read_captions(path: Path) -> Iterator[Row]:
    """The lines of any version's output, finished or not."""
    for number, _, row in read_lines(path, b"{"):
        if not (row and is_caption(row)):
            raise RequestError(f"Line {number} of {path} is not a caption.")
        yield row


class Output:
    def __init__(self, path: Path, model: str, settings: dict[str, Any]) -> None:
        """`model` is `name:fingerprint`, of which only the fingerprint has to match."""
        self.path, self._model, self._settings = path, model, settings
        self.fingerprint = model.rpartition(":")[2]
        self._read()

    @property
    def errors(self) -> int:
        return sum(digest is None for digest in self.listed.values())

    def recall(self, digest: str) -> Row | None:
        """The reply already given to this content."""
        if digest not in self._offsets:
            return None
        row = next(read_lines(self.path, None, self._offsets[digest])).row or {}
        return {name: value for name, value in row.items() if name not in _OWN_FIELDS}

    def drop(self, names: Collection[str]) -> None:
        with replacing(self.path) as draft, appending(draft, OPENING) as append:
            for _, _, row in read_lines(self.path, OPENING):
                if row and row["file"] not in names:
                    append(row)
        self._read()

    @contextmanager
    def appending(self) -> Iterator[Callable[[Row], None]]:
        with appending(self.path, OPENING) as append:
            yield lambda result: self._note(
                result, append({"model": self._model, **result, "settings": self._settings})
            )

    def _read(self) -> None:
        #: The files that have a line, each with its digest, or None for an error.
        self.listed: dict[str, str | None] = {}
        #: Where in the file the reply for a digest is.
        self._offsets: dict[str, int] = {}
        for number, offset, row in read_lines(self.path, OPENING) if self.path.exists() else ():
            self._note(self._checked(row or {}, number), offset)

    def _note(self, row: Row, offset: int) -> None:
        self.listed[row["file"]] = digest = row.get("digest")
        if digest:
            self._offsets.setdefault(digest, offset)

    def _checked(self, row: Row, number: int) -> Row:
        model, settings = row.get("model"), row.get("settings")
        if not (is_caption(row) and isinstance(model, str) and isinstance(settings, dict)):
            raise RequestError(
                f"{self.path} exists and its line {number} is not from a job that can resume; "
                "choose another --out."
            )
        if model.rpartition(":")[2] != self.fingerprint:
            raise self._other("model", model, self._model)
        for name in self._settings | settings:
            if settings.get(name) != self._settings.get(name):
                raise self._other(name, settings.get(name), self._settings.get(name))
        self._model = model  # the same model may since have been given another name
        return row

    def _other(self, name: str, theirs: Any, ours: Any) -> RequestError:
        return RequestError(
            f"{self.path} was written with {name} {json.dumps(theirs):.80}, not "
            f"{json.dumps(ours):.80}; use the same, or choose another --out."
        )


def beside(path: Path, suffix: str) -> Path:
    """A hidden file that every link to `path` shares."""
    real = Path(os.path.realpath(path))
    return real.with_name(f".{real.name}{suffix}")


@contextmanager
def open_output(path: Path, model: str, settings: dict[str, Any]) -> Iterator[Output]:
    """A new file, or one that the same model and settings began, for this process alone."""
    if path.exists() and not path.is_file():
        raise RequestError(f"{path} is not an ordinary file.")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(beside(path, ".lock"), blocking=False))
        except Timeout:
            raise RequestError(f"Another job is writing to {path}.") from None
        is_new = not path.exists()
        try:
            yield Output(path, model, settings)
        finally:
            if is_new and path.exists() and not path.stat().st_size:
                path.resolve().unlink()
