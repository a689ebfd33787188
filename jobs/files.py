"""Finding the 3D files in a folder."""

import logging
import os
from pathlib import Path

from ..serve.errors import RequestError
from ..shapes import SUFFIXES

_log = logging.getLogger(__name__)


def find_shapes(folder: Path) -> list[str]:
    """Sorted paths from `folder`, with forward slashes. Links to folders are not followed."""
    if not folder.is_dir():
        raise RequestError(f"{folder} is not a folder.")

    def warn(error: OSError) -> None:
        _log.warning("Leaving out %r: %s.", error.filename, error.strerror)

    names = []
    for parent, _, entries in os.walk(folder, onerror=warn):
        place = Path(parent).relative_to(folder)
        names += (path.as_posix() for entry in entries if is_shape(path := place / entry))
    if not names:
        raise RequestError(f"{folder} holds no 3D files.")
    return sorted(names)


def is_shape(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES
