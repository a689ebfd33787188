"""Reading files in another process, so that a library that crashes or hangs costs one file."""

import faulthandler
import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .cloud import Cloud
from .errors import ShapeError, Unreadable, reading
from .files.packing import borrow
from .files.versions import Version
from .load import load_cloud

#: Some libraries leak on damaged files, so a process is replaced after this many.
_FILES_A_PROCESS = 2000
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Reading:
    """Either a cloud and the digest of its file, or an error."""

    #: Empty, and so never current, after an error that may not be the file's fault.
    version: Version
    digest: str = ""
    cloud: Cloud | None = None
    error: str | None = None


class IsolatedReader:
    """Reads one file at a time. Only `close` may be called from a second thread."""

    def __init__(self, loading: dict[str, Any], seconds: float) -> None:
        """`loading` holds the arguments of `load_cloud`."""
        self._loading, self._seconds = loading, seconds
        self._process: Any = None
        self._files, self._closed = 0, False
        self._lock = threading.Lock()

    def read(self, path: Path) -> Reading:
        before, version, cause = Version.of(path), Version(), "it crashed its reader"
        # A process may die through no fault of the file, which therefore gets a second one.
        for _ in range(2):
            process, started = self._running(), time.monotonic()
            try:
                process.stdin.write(pickle.dumps((path, self._loading, self._seconds)))
                process.stdin.flush()
                return pickle.load(process.stdout)
            except (OSError, ValueError, EOFError, pickle.UnpicklingError):
                self._stop()
            if time.monotonic() - started >= self._seconds:
                version, cause = before, f"it took longer than the limit of {self._seconds:g} s"
                break
        try:
            with reading(path.name):
                raise Unreadable(cause)
        except ShapeError as error:
            return Reading(version, error=str(error))

    def close(self) -> None:
        """End the process, even in the middle of a file."""
        self._closed = True
        self._stop()

    def _running(self) -> Any:
        self._files += 1
        if self._files > _FILES_A_PROCESS:
            self._stop()
        with self._lock:
            if self._closed:
                raise ChildProcessError("The reader is closed.")
            if self._process:
                return self._process
            self._files = 1
            # -P keeps the current folder, which may be a stranger's, out of the import path.
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as m; m.answer_requests()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD,
                # Out of the terminal's reach, so that Ctrl-C is not taken for a file's crash.
                start_new_session=True,
            )
        # Anything before the greeting was printed by Python's start-up hooks.
        if not any(line.endswith(b"ready\n") for line in process.stdout or ()):
            raise ChildProcessError("A process to read the files could not be started.")
        return process

    def _stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


def answer_requests() -> None:
    """The reading process. It ends when its parent does, since its input then closes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    replies.write(b"ready\n")
    while True:
        replies.flush()
        try:
            path, loading, seconds = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        # This timer needs neither the interpreter's lock nor a living parent to end the process.
        faulthandler.dump_traceback_later(seconds, exit=True)
        result = _read(path, loading)
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(result, replies)


def _read(path: Path, loading: dict[str, Any]) -> Reading:
    version = Version.of(path)
    try:
        upload = borrow(path, version.find)
        return Reading(version, upload.digest(), load_cloud(upload, **loading))
    except ShapeError as error:
        return Reading(Version() if _is_transient(error) else version, error=str(error))


def _is_transient(error: BaseException | None) -> bool:
    if error is None:
        return False
    from_system = isinstance(error, MemoryError) or bool(getattr(error, "errno", None))
    return from_system or _is_transient(error.__cause__)
