"""How far a job has got."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

_T = TypeVar("_T")


def progress(files: Iterable[_T], total: int, done: int = 0) -> Iterable[_T]:
    """A bar on a terminal, and a report each minute in a log."""
    delay, interval = (0.5, 0.1) if sys.stderr.isatty() else (60, 60)
    return tqdm(files, total=total, initial=done, unit="file", delay=delay, mininterval=interval)
