"""Reading a file in one of `Workers`, along with what tells whether it has been read before."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .cloud import Cloud
from .errors import ShapeError
from .files.packing import Source, borrow
from .files.versions import Version
from .load import load_cloud
from .workers import CrashError, TimeLimitError, Workers


@dataclass(frozen=True)
class Reading:
    """Either a cloud and the digest of its file, or an error."""

    #: Empty, and so never current, after an error that may not be the file's fault.
    version: Version
    digest: str = ""
    cloud: Cloud | None = None
    error: str | None = None


def read_in_worker(
    workers: Workers, path: Path, loading: dict[str, Any], seconds: float
) -> Reading:
    """`loading` holds the arguments of `load_cloud`."""
    before, crash = Version.of(path), None
    # A process may die through no fault of the file, which therefore gets a second one.
    for _ in range(2):
        try:
            return workers.call(path.name, partial(_read, path.absolute(), loading), seconds)
        except CrashError as error:
            crash = str(error)
        except TimeLimitError as error:
            return Reading(before, error=str(error))
        except _Failure as error:
            return error.args[0]
    return Reading(Version(), error=crash)


def digest_of(source: Source) -> str:
    return borrow(source).digest()


def digest_and_cloud(source: Source, loading: dict[str, Any]) -> tuple[str, Cloud]:
    """From one look at the file, so that they cannot disagree."""
    upload = borrow(source)
    return upload.digest(), load_cloud(upload, **loading)


class _Failure(Exception):
    """Holds a `Reading`. It is raised, because a worker looks for leaks after a failure."""


def _read(path: Path, loading: dict[str, Any]) -> Reading:
    version = Version.of(path)
    try:
        return Reading(version, *digest_and_cloud(borrow(path, version.find), loading))
    except ShapeError as error:
        kept = Version() if _is_transient(error) else version
        raise _Failure(Reading(kept, error=str(error))) from None


def _is_transient(error: BaseException | None) -> bool:
    if error is None:
        return False
    from_system = isinstance(error, MemoryError) or bool(getattr(error, "errno", None))
    return from_system or _is_transient(error.__cause__)
