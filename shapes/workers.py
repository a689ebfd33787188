"""Processes for work on a file, so that a library that crashes, leaks or hangs costs one call."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar

from . import worker
from .errors import ShapeError, Unreadable, reading
from .limits import MAX_MEMORY, MAX_SECONDS

_T = TypeVar("_T")
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_START = f"import sys; sys.path[:] = sys.argv[2:]; import {worker.__name__} as m; m.main()"
#: Work that nobody awaits may run this long, since a new process would cost more.
_GRACE_SECONDS = 1.0


class CrashError(ShapeError):
    """The process died, which may not be the file's fault."""


class TimeLimitError(ShapeError):
    pass


@dataclass(eq=False)
class _Task:
    name: str
    work: Callable[[], Any]
    seconds: float
    outcome: Future[Any] = field(default_factory=Future)

    def fail(self, kind: type[ShapeError], cause: str) -> None:
        try:
            with reading(self.name):
                raise Unreadable(cause)
        except ShapeError as error:
            self.outcome.set_exception(kind(str(error)))


class Workers:
    """Up to `count` processes, started as they are needed. Threads may share it."""

    def __init__(self, count: int, memory: int = MAX_MEMORY) -> None:
        self.count, self._memory = count, memory
        #: What a new process does before it takes any call, such as compiling its loops.
        self.preparation: Callable[[], object] = int
        self._changed = threading.Condition()
        self._waiting: deque[_Task] = deque()
        #: Each process has a thread, and a task unless it is idle or starting.
        self._processes: dict[subprocess.Popen[bytes], _Task | None] = {}
        self._threads = self._busy = 0
        self._closed = False

    def start(self, *modules: str) -> None:
        """Have a process start now, rather than at the first call, and import `modules`."""
        with self._changed:
            if modules and not self._threads:
                self._waiting.append(_Task("", partial(worker.load, modules), MAX_SECONDS))
            self._grow(1)

    def call(
        self,
        name: str,
        work: Callable[[], _T],
        seconds: float = MAX_SECONDS,
        is_abandoned: Callable[[], bool] = bool,
    ) -> _T:
        """The result of `work`, which must pickle. `name` is the file's, for a `ShapeError`.

        Raises `CancelledError` once `is_abandoned`, and the work stops too.
        """
        task = _Task(name, work, seconds)
        with self._changed:
            if self._closed:
                raise ChildProcessError("The workers are closed.")
            self._waiting.append(task)
            self._grow(self._busy + len(self._waiting))
            self._changed.notify()
        try:
            while not wait([task.outcome], 0.05).done:
                if is_abandoned():
                    raise CancelledError
            return task.outcome.result()
        finally:
            if not task.outcome.done():
                self._abandon(task)
            # An error's traceback holds this frame. Left in that cycle, the file would linger.
            del task

    def close(self) -> None:
        """End the processes, even in the middle of a file."""
        with self._changed:
            self._closed = True
            self._refuse_waiting("The workers are closed.")
            for process in self._processes:
                process.kill()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._threads)

    def _grow(self, wanted: int) -> None:
        if self._threads < min(wanted, self.count):
            self._threads += 1
            threading.Thread(target=self._attend, name="shapechat-worker", daemon=True).start()

    def _refuse_waiting(self, message: str) -> None:
        while self._waiting:
            self._waiting.popleft().outcome.set_exception(ChildProcessError(message))

    def _abandon(self, task: _Task) -> None:
        def stop() -> None:
            with self._changed:
                for process, held in self._processes.items():
                    if held is task:
                        process.kill()
                        process.wait()

        with self._changed:
            if task in self._waiting:
                return self._waiting.remove(task)
        timer = threading.Timer(_GRACE_SECONDS, stop)
        timer.daemon = True
        timer.start()

    def _attend(self) -> None:
        """Keep one process at work, and replace it whenever it ends."""
        with suppress(OSError):
            while self._keep_process():
                pass
        with self._changed:
            self._threads -= 1
            if not self._threads:
                self._refuse_waiting("A process to read the files could not be started.")
            self._changed.notify_all()

    def _keep_process(self) -> bool:
        """False if it never became ready."""
        with self._changed:
            if self._closed:
                return False
            process: Any = subprocess.Popen(
                # -P keeps the current folder, which may be a stranger's, out of the import path.
                [sys.executable, "-P", "-c", _START, str(self._memory), *filter(None, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD,
                # Out of the terminal's reach, so that Ctrl-C is not taken for a file's crash.
                start_new_session=True,
            )
            self._processes[process] = None
        try:
            # Anything before the greeting was printed by Python's start-up hooks.
            if not any(line.endswith(worker.READY) for line in process.stdout):
                return False
            if not _exchange(process, _Task("", self.preparation, MAX_SECONDS)):
                return False
            while process.stdout.readline() == worker.READY and self._take_task(process):
                pass
            return True
        finally:
            with self._changed:
                del self._processes[process]
            with suppress(BrokenPipeError), process:
                process.kill()

    def _take_task(self, process: Any) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            if self._closed or process.poll() is not None:
                self._changed.notify()
                return False
            self._processes[process] = task = self._waiting.popleft()
            self._busy += 1

        def free() -> None:
            with self._changed:
                self._processes[process] = None
                self._busy -= 1

        return _exchange(process, task, free)


def _exchange(process: Any, task: _Task, free: Callable[[], object] = int) -> bool:
    """Give the task its outcome, and tell whether the process lived.

    `free` comes first, or a caller's next task would start a process that it does not need.
    """
    started = time.monotonic()
    try:
        pickle.dump((task.work, task.seconds), process.stdin, pickle.HIGHEST_PROTOCOL)
        process.stdin.flush()
        result, error = pickle.load(process.stdout)
    except Exception:
        free()
        if time.monotonic() - started >= task.seconds:
            task.fail(TimeLimitError, f"it took longer than the limit of {task.seconds:g} s")
        else:
            task.fail(CrashError, "it crashed its reader")
        return False
    free()
    if isinstance(error, MemoryError):
        task.fail(ShapeError, "there is not enough memory")
    elif error:
        task.outcome.set_exception(error)
    else:
        task.outcome.set_result(result)
    return True


def shared_workers() -> Workers:
    """The pool that a program's questions share. It ends with the program."""
    return _shared(os.getpid())


@cache
def _shared(process: int) -> Workers:
    """One a process, since a forked child inherits no threads."""
    # At least four, so that a few slow files do not hold up all the others.
    workers = Workers(min(max(os.cpu_count() or 1, 4), 8))
    atexit.register(lambda: os.getpid() == process and workers.close())
    return workers
