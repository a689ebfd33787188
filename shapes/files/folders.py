"""Finding the files under a folder."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from ..errors import ShapeError
from ..readers import SUFFIXES

_log = logging.getLogger(__name__)


def visible_files(folder: Path) -> Iterator[Path]:
    """All but hidden files and folders. Links to folders are not followed."""
    if not folder.is_dir():
        raise ShapeError(f"{folder} is not a folder.")

    def warn(error: OSError) -> None:
        _log.warning("Leaving out %r: %s.", error.filename, error.strerror)

    for parent, folders, files in os.walk(folder, onerror=warn):
        folders[:] = (name for name in folders if name[0] != ".")
        yield from (Path(parent, name) for name in files if name[0] != ".")


def find_shapes(folder: Path, *, ignore: Path | None = None) -> list[str]:
    """Sorted paths from `folder`, with forward slashes. `ignore` is a command's own table."""
    names = sorted(
        path.relative_to(folder).as_posix()
        for path in filter(is_shape, visible_files(folder))
        if not (ignore and path.name == ignore.name and path.resolve() == ignore.resolve())
    )
    if not names:
        raise ShapeError(f"{folder} holds no 3D files.")
    return names


def is_shape(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES
