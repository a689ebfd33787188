"""Blocking work in small steps, which takes turns with other callers' and stops with its own."""

import asyncio
import heapq
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

_T = TypeVar("_T")


class _Caller(threading.local):
    gone = threading.Event()  # never set, for a thread that `cancellable` did not start


_caller = _Caller()


def is_abandoned() -> bool:
    """Whether this thread works for a caller who has gone."""
    return _caller.gone.is_set()


async def cancellable(function: Callable[..., _T], *arguments: Any) -> _T:
    """Run `function` on a thread that ends with it. Once cancelled, it gets no further turn."""
    gone, thread = threading.Event(), ThreadPoolExecutor(1, "shapechat-call")

    def run() -> _T:
        _caller.gone = gone
        return function(*arguments)

    try:
        return await asyncio.wrap_future(thread.submit(run))
    finally:
        gone.set()
        thread.shutdown(wait=False)


class Turns:
    """A lock for `count` threads at once. The lowest rank goes first, and then the first come."""

    def __init__(self, count: int = 1) -> None:
        self._count, self._changed, self._numbers = count, threading.Condition(), itertools.count()
        self._line: list[tuple[int, int]] = []
        #: When each thread's turn began.
        self._since: dict[int, float] = {}

    @property
    def held_seconds(self) -> float:
        """How long the oldest turn has lasted."""
        with self._changed:
            return time.monotonic() - min(self._since.values()) if self._since else 0

    @contextmanager
    def turn(self, rank: int = 0) -> Iterator[None]:
        """Raises `CancelledError` if the caller goes first."""
        self._take(rank)
        try:
            yield
        finally:
            self._give_up()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """If this thread is in the middle of a turn, let the others have theirs meanwhile."""
        was_held = self._give_up()
        yield
        if was_held:
            self._take(0)

    def _take(self, rank: int) -> None:
        with self._changed:
            heapq.heappush(self._line, place := (rank, next(self._numbers)))
            try:
                while not is_abandoned():
                    if self._line[0] == place and len(self._since) < self._count:
                        self._since[threading.get_ident()] = time.monotonic()
                        return
                    self._changed.wait(0.25)
                raise CancelledError
            finally:
                self._line.remove(place)
                heapq.heapify(self._line)
                self._changed.notify_all()

    def _give_up(self) -> bool:
        with self._changed:
            self._changed.notify_all()
            return self._since.pop(threading.get_ident(), None) is not None
