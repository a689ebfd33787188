"""Making objects of the files that a visitor drops, together or one after another."""

import posixpath
from collections.abc import Mapping
from pathlib import PurePosixPath

from ..shapes import SUFFIXES, Upload
from ..shapes.errors import reading
from ..shapes.readers.references import visit_side_files
from ..shapes.texture import IMAGE_SUFFIXES
from ..shapes.upload import relative_name

_SIDE_SUFFIXES = {".mtl", ".bin", *IMAGE_SUFFIXES}
#: Beside another model, these are most often a licence or a list.
_TEXT_SUFFIXES = {".txt", ".csv"}


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def model_names(files: Mapping[str, bytes]) -> list[str]:
    """Those to offer. If none is readable they are the rest, whose refusal then says why."""
    others = sorted(name for name in files if _suffix(name) not in _SIDE_SUFFIXES)
    readable = [name for name in others if _suffix(name) in SUFFIXES]
    return [name for name in readable if _suffix(name) not in _TEXT_SUFFIXES] or readable or others


def gather(files: Mapping[str, bytes], name: str) -> Upload:
    """One model, with only the files that it refers to, since those go to the server."""
    folder, base = posixpath.split(name)
    around = {posixpath.relpath(f"/{path}", f"/{folder}"): data for path, data in files.items()}
    whole, used = Upload(base, files[name], around), {}

    def fetch(reference: str) -> bytes | None:
        if (data := whole.side_file(reference)) is not None:
            used[relative_name(reference)] = data
        return data

    with reading(base):
        visit_side_files(whole, fetch)
    return Upload(base, whole.data, used)
