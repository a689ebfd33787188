"""A caption job's JSON Lines file, which is also the whole record of its progress."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from ..serve.errors import RequestError

Line = dict[str, Any]

_OWN_FIELDS = ("model", "file", "digest", "settings")
_SYNC_SECONDS = 5


def parse_line(text: bytes) -> Line | None:
    """The line, if any version of `caption` could have written it."""
    try:
        line = json.loads(text)
    except (ValueError, RecursionError):
        return None
    match line:
        case {"file": str(), "answer": str()} | {"file": str(), "error": str()}:
            return line
    return None


class Output:
    """Only appends, but for dropping a line that this same job left half written."""

    def __init__(self, path: Path, file: BinaryIO, model: str, settings: dict[str, Any]) -> None:
        """`model` is `name:fingerprint`, of which only the fingerprint has to match."""
        self._path, self._file, self._model, self._settings = path, file, model, settings
        #: The files that have a line, each with its digest, or None for an error.
        self.listed: dict[str, str | None] = {}
        #: Where in the file the reply for a digest is.
        self._offsets: dict[str, int] = {}
        self._end, self._synced = 0, time.monotonic()

        file.seek(0)
        for number, text in enumerate(file, 1):
            if not text.endswith(b"\n") and self._is_torn(text):
                break
            if text.strip():
                self._note(self._checked(text, number))
            self._end += len(text)

    @property
    def fingerprint(self) -> str:
        return self._model.rpartition(":")[2]

    @property
    def errors(self) -> int:
        return sum(digest is None for digest in self.listed.values())

    def recall(self, digest: str) -> Line | None:
        """The reply already given to this content."""
        if digest not in self._offsets:
            return None
        self._file.seek(self._offsets[digest])
        line = json.loads(self._file.readline())
        return {name: value for name, value in line.items() if name not in _OWN_FIELDS}

    def mend(self) -> None:
        """Drop a torn last line. Call it before the first `append`."""
        if self._file.seek(0, os.SEEK_END) > self._end:
            self._file.truncate(self._end)

    def append(self, result: Line) -> None:
        # The model comes first, so that even the start of a line shows whose it is.
        line = {"model": self._model, **result, "settings": self._settings}
        text = json.dumps(line).encode() + b"\n"
        self._file.seek(0, os.SEEK_END)
        self._file.write(text)
        self._file.flush()
        self._note(line)
        self._end += len(text)
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            self.sync()

    def sync(self) -> None:
        os.fsync(self._file.fileno())
        self._synced = time.monotonic()

    def _note(self, line: Line) -> None:
        self.listed[line["file"]] = digest = line.get("digest")
        if digest:
            self._offsets.setdefault(digest, self._end)

    def _is_torn(self, text: bytes) -> bool:
        start = json.dumps({"model": self._model}).encode()[:-1]
        # A power cut can leave zeros where the last lines were.
        written = text.rstrip(b"\0") if self.listed else text
        return written.startswith(start) or start.startswith(written)

    def _checked(self, text: bytes, number: int) -> Line:
        line = parse_line(text) or {}
        model, settings = line.get("model"), line.get("settings")
        if not (isinstance(model, str) and isinstance(settings, dict) and text.endswith(b"\n")):
            raise RequestError(
                f"{self._path} exists and its line {number} is not from a job that can resume; "
                "choose another --out."
            )
        if model.rpartition(":")[2] != self.fingerprint:
            raise self._other("model", model, self._model)
        for name in self._settings | settings:
            if settings.get(name) != self._settings.get(name):
                raise self._other(name, settings.get(name), self._settings.get(name))
        self._model = model  # the same model may since have been given another name
        return line

    def _other(self, name: str, theirs: Any, ours: Any) -> RequestError:
        return RequestError(
            f"{self._path} was written with {name} {json.dumps(theirs):.80}, not "
            f"{json.dumps(ours):.80}; use the same, or choose another --out."
        )


@contextmanager
def open_output(path: Path, model: str, settings: dict[str, Any]) -> Iterator[Output]:
    """A new file, or one that the same model and settings began, for this process alone."""
    if path.exists() and not path.is_file():
        raise RequestError(f"{path} is not an ordinary file.")
    real = Path(os.path.realpath(path))
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(real.with_name(f".{real.name}.lock"), blocking=False))
        except Timeout:
            raise RequestError(f"Another job is writing to {path}.") from None
        is_new = not real.exists()
        try:
            with path.open("a+b") as file:
                output = Output(path, file, model, settings)
                yield output
                output.sync()
        finally:
            if is_new and real.exists() and not real.stat().st_size:
                real.unlink()
