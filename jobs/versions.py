"""Which of a caption job's lines no longer hold.

A hidden file beside the output notes the folder, and the version of each file as it was read.
Without it, files are compared by content and errors are tried again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..common.jsonl import Row, appending, read_lines
from ..serve.errors import RequestError
from ..shapes import ShapeError
from ..shapes.files.packing import borrow
from ..shapes.files.versions import Version
from .output import Output, beside
from .pipeline import hinted

_OPENING = b'{"'


class Versions:
    def __init__(
        self, output: Output, folder: Path, time_limit: float, hint: Callable[[str], str]
    ) -> None:
        self._hint = hint
        self._output, self._folder, self._time_limit = output, folder.resolve(), time_limit
        self._path = beside(output.path, ".versions")
        #: Files that were touched or copied, and have the same content.
        self._renewed: dict[str, Version] = {}

    def stale(self, names: list[str]) -> set[str]:
        """Those of `names` whose lines must be redone. Refuses an output about another folder."""
        listed, folder, current = self._output.listed, None, set()
        if not listed:
            self._path.unlink(missing_ok=True)
            return set()
        for *_, row in read_lines(self._path, _OPENING) if self._path.exists() else ():
            match row:
                case {"folder": str(path)}:
                    folder = Path(path)
                case {"file": str(name), "version": dict(version)} if (
                    name in listed
                    and row == self._row(name, listed[name], version)
                    and Version(version).is_current(self._folder / name)
                ):
                    current.add(name)
        present = [name for name in names if name in listed]
        stale = {name for name in present if name not in current and not self._is_same(name)}
        if folder != self._folder:
            # Two data sets may both have a 0.npy. A folder that was moved may have a few edits.
            compared = sum(listed[name] is not None for name in present)
            changed = sum(listed[name] is not None for name in stale)
            allowed = 0 if folder and folder.is_dir() else (compared - 1) // 2
            if changed > max(allowed, 0) or not (compared if any(listed.values()) else present):
                raise RequestError(
                    f"{self._output.path} lists other files than those in {self._folder}."
                )
        return stale

    @contextmanager
    def noting(self) -> Iterator[Callable[[str, str | None, Row], object]]:
        with appending(self._path, _OPENING) as append:
            append({"folder": str(self._folder)})
            for name, version in self._renewed.items():
                append(self._row(name, self._output.listed[name], version))
            yield lambda *noted: append(self._row(*noted))

    def _row(self, name: str, digest: str | None, version: Row) -> Row:
        """An error holds only under the same time limit."""
        return {"file": name, "version": version, "result": digest or self._time_limit}

    def _is_same(self, name: str) -> bool:
        digest, version = self._output.listed[name], Version.of(path := self._folder / name)
        with suppress(ShapeError):
            if digest and hinted(borrow(path, version.find).digest(), self._hint(name)) == digest:
                self._renewed[name] = version
        return name in self._renewed
