"""Telling, without reading it, whether a model on disk has changed."""

from pathlib import Path

from .packing import find_side_file


class Version(dict[str, str]):
    """The state of a model's file under "", and of each side file under the model's name for it.

    A side file that is missing has an entry too, so that its arrival counts as a change.
    """

    @classmethod
    def of(cls, path: Path) -> "Version":
        return cls({"": _state(path)})

    def find(self, folder: Path, reference: str) -> Path | None:
        """As `find_side_file`, noting the state of what is found before anything reads it."""
        found = find_side_file(folder, reference)
        self[reference] = _state(found)
        return found

    def is_current(self, path: Path) -> bool:
        now = Version.of(path)
        try:
            for reference in filter(None, self):
                now.find(path.parent, reference)
        except OSError:
            return False
        return now == self


def _state(path: Path | None) -> str:
    if path is None:
        return ""
    try:
        status = path.stat()
    except OSError:
        return ""
    # Copying and unpacking can preserve the time of modification, but not the time of change.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
