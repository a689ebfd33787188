"""Finding the files under a folder."""

import logging
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..errors import ShapeError
from ..readers import SUFFIXES
from ..readers.advice import UNREAD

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
    paths = list(visible_files(folder))
    names = sorted(
        path.relative_to(folder).as_posix()
        for path in filter(is_shape, paths)
        if not (ignore and path.name == ignore.name and path.resolve() == ignore.resolve())
    )
    unread = Counter(suffix for path in paths if (suffix := path.suffix.lower()) in UNREAD)
    kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in sorted(unread.items()))
    if not names:
        others = f" in a supported format, only {kinds}; export those as GLB" if unread else ""
        raise ShapeError(f"{folder} holds no 3D files{others}.")
    if total := unread.total():
        what = "3D file in a format that is" if total == 1 else "3D files in formats that are"
        _log.warning(
            "Passing over %s %s not supported (%s); export as GLB.", f"{total:,}", what, kinds
        )
    return names


def is_shape(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES
