"""What both jobs do: read many files at once, and compute something once for each content."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from ..serve.errors import RequestError
from ..shapes import Cloud, ShapeError
from ..shapes.files.versions import Version
from ..shapes.isolated import Reading, read_in_worker
from ..shapes.limits import MAX_SECONDS
from ..shapes.workers import Workers

_T = TypeVar("_T")


@dataclass(frozen=True)
class Limits:
    """Settings that change how fast a job runs, and not what a readable file gives."""

    #: Processes that decode files. At least two, so that one slow file holds up no others.
    readers: int = min(max((os.cpu_count() or 2) // 2, 2), 16)
    #: Seconds that one file may take to decode.
    time_limit: float = MAX_SECONDS
    #: Files being read or computed at once; None suits the engine.
    in_flight: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 < value <= 1_000_000:
                raise RequestError(f"{name} must be above 0 and at most 1000000.")


class Readers:
    """Reads files in processes of its own, so that a hung file holds up no other work."""

    def __init__(self, loading: dict[str, Any], limits: Limits) -> None:
        self._loading, self._seconds, self.count = loading, limits.time_limit, limits.readers
        self._workers = Workers(limits.readers)
        self._threads = ThreadPoolExecutor(limits.readers, "shapechat-job")

    def submit(self, path: Path) -> Future[Reading]:
        reading = self._workers, path, self._loading, self._seconds
        return self._threads.submit(read_in_worker, *reading)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._workers.close()


def each_file(
    folder: Path,
    names: Iterable[str],
    readers: Readers,
    in_flight: int,
    compute: Callable[[str, Cloud], Future[_T]],
    recall: Callable[[str, str], _T | None],
    hint: Callable[[str], str] = lambda _: "",
) -> Iterator[tuple[str, Reading, _T | None]]:
    """Each name with its reading and result, as it finishes. An unreadable file has no result.

    `recall` takes a name and its digest, and gives the result if that content already has one.
    A name's `hint` counts as part of its content.
    """
    waiting = iter(names)
    reading: dict[Future[Any], str] = {}
    computing: dict[Future[Any], str] = {}
    #: By digest, the files that await a result.
    alike: dict[str, list[tuple[str, Reading]]] = {}
    while True:
        # A reading holds a whole scene, so few are kept waiting.
        room = min(in_flight - len(computing), 2 * readers.count) - len(reading)
        for name in islice(waiting, max(room, 0)):
            reading[readers.submit(folder / name)] = name
        if not (reading or computing):
            return
        for future in wait([*reading, *computing], return_when=FIRST_COMPLETED).done:
            if future in computing:
                for name, read in alike.pop(computing.pop(future)):
                    if isinstance(error := future.exception(), ShapeError):
                        # Drawing or measuring it broke a worker's limits, or the worker.
                        yield name, Reading(Version(), error=str(error)), None
                    else:
                        yield name, read, future.result()
                continue
            name, read = reading.pop(future), future.result()
            cloud, read = read.cloud, replace(read, cloud=None)
            read = replace(read, digest=hinted(read.digest, hint(name)))
            if cloud is None:
                _check_reachable(folder)
                yield name, read, None
            elif read.digest in alike:
                alike[read.digest].append((name, read))
            elif (known := recall(name, read.digest)) is not None:
                yield name, read, known
            else:
                alike[read.digest] = [(name, read)]
                computing[compute(name, cloud)] = read.digest


def hinted(digest: str, hint: str) -> str:
    return hashlib.sha256(ascii((digest, hint)).encode()).hexdigest() if digest and hint else digest


def name_hint(name: str) -> str:
    """`Kitchen/oldFridge_02.glb` gives "kitchen old fridge"."""
    path = PurePosixPath(name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{path.parent.name} {path.stem}")
    return " ".join(re.findall(r"[^\W\d_]{2,}", spaced.lower()))


def _check_reachable(folder: Path) -> None:
    """A disk that has gone must stop the job, and not mark all its files as bad."""
    if folder.is_dir():
        with os.scandir(folder) as entries:
            if any(entries):
                return
    raise RequestError(f"{folder} cannot be reached, or has become empty.")
