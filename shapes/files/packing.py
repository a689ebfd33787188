"""Paths, arrays and tensors become an `Upload`. No other module opens a file."""

import io
import mmap
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, TypeAlias, cast

import numpy as np

from ..errors import Unreadable, base_name, reading
from ..limits import MAX_BYTES, MAX_FILES, check
from ..readers import check_suffix
from ..readers.references import visit_side_files
from ..readers.usd.assets import USD_SUFFIXES
from ..texture import IMAGE_SUFFIXES
from ..upload import Upload, relative_name

# Any stands for arrays, tensors and nested lists; naming torch here would import it.
Source: TypeAlias = str | os.PathLike[str] | Upload | Any
_Find: TypeAlias = Callable[[Path, str], Path | None]

#: Models share these, so they often lie in a neighbouring folder.
_SHARED = IMAGE_SUFFIXES + USD_SUFFIXES
_MAPPABLE = {".ply", ".las"}  # whose readers use only what bytes and mmap have in common
_WORTH_MAPPING = 8_000_000
_USUAL_FOLDERS = ("", "textures", "../textures", "../materials/textures")


def pack(source: Source) -> Upload:
    """Everything that reading `source` takes, in memory and ready to send."""
    return _pack(source, Path.read_bytes, find_side_file)


def borrow(source: Source, find: _Find | None = None) -> Upload:
    """As `pack`, to be read here and now: a large cloud is mapped, and not copied.

    `find` takes the place of `find_side_file`.
    """
    return _pack(source, _map, find or find_side_file)


def _map(path: Path) -> bytes:
    if path.suffix.lower() not in _MAPPABLE or path.stat().st_size < _WORTH_MAPPING:
        return path.read_bytes()
    with path.open("rb") as file:
        return cast(bytes, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _pack(source: Source, contents: Callable[[Path], bytes], find: _Find) -> Upload:
    if isinstance(source, Upload):
        return source
    if not isinstance(source, str | os.PathLike):
        with reading("the array"):
            return _pack_arrays("array", source)
    path = check_path(Path(source))
    with _opening(path):
        return _pack_path(path, contents, find)


def check_path(path: Path) -> Path:
    """Refuse, without reading it, what cannot be a 3D file."""
    with _opening(path):
        size = path.stat().st_size
        if not path.is_file():
            raise Unreadable("it is a folder" if path.is_dir() else "it is not an ordinary file")
        check_suffix(path.suffix.lower())
        check(size, MAX_BYTES, "bytes")
        if not size:
            raise Unreadable("it is empty")
    return path


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    with reading(path.name):
        try:
            yield
        except OSError as error:
            raise Unreadable((error.strerror or "it cannot be opened").lower()) from error


def _pack_path(path: Path, contents: Callable[[Path], bytes], find: _Find) -> Upload:
    if path.suffix.lower() == ".pt":
        return _pack_tensors(path)
    model = Upload(path.name, contents(path))
    size = model.size
    side_files: dict[str, bytes] = {}
    asked: set[str] = set()

    def fetch(reference: str) -> bytes | None:
        nonlocal size
        name = relative_name(reference)
        if name not in asked:
            asked.add(name)
            check(len(asked), MAX_FILES, "references to other files")
            if found := find(path.parent, name):
                size += found.stat().st_size
                check(size, MAX_BYTES, "bytes with its side files")
                side_files[name] = found.read_bytes()
        return side_files.get(name)

    visit_side_files(model, fetch)
    return Upload(model.name, model.data, side_files)


def find_side_file(folder: Path, name: str) -> Path | None:
    """Look in the model's folder, and for an image or a USD layer in its parent; nowhere else.

    A model may come from a stranger, and what it names is sent to the server. An absolute path is
    the author's own, so only its last part is of use. A link may lead no further than its name.
    """
    climbs = 1 if PureWindowsPath(name).suffix.lower() in _SHARED else 0
    usual = [f"{place}/{base_name(name)}".lstrip("/") for place in _USUAL_FOLDERS]
    for candidate in (name, *usual):
        steps = candidate.split("/")
        if PureWindowsPath(candidate).anchor or steps.count("..") > climbs:
            continue
        path = folder
        for step in steps:
            path = _entry(path, step)
        if os.path.isfile(path) and _stays_near(path, folder, ".." in steps):
            return path
    return None


def _stays_near(path: Path, folder: Path, climbs: bool) -> bool:
    target, home = path.resolve(), folder.resolve()
    may_climb = climbs and target.suffix.lower() in _SHARED
    return target.is_relative_to(home.parent if may_climb else home)


def _entry(folder: Path, name: str) -> Path:
    """`folder / name` in whatever case it exists, as on the systems where models are made."""
    if os.path.exists(folder / name) or not os.path.isdir(folder):
        return folder / name
    return folder / _spellings(folder.absolute(), folder.stat().st_ctime_ns).get(name.lower(), name)


@lru_cache(maxsize=8)
def _spellings(folder: Path, changed: int) -> dict[str, str]:
    """Kept until the folder changes, or each of 100,000 models in it would list them all."""
    return {entry.lower(): entry for entry in sorted(os.listdir(folder), reverse=True)}


def _pack_tensors(path: Path) -> Upload:
    import torch

    try:
        content = torch.load(io.BytesIO(path.read_bytes()), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise Unreadable("it is damaged or holds Python objects other than tensors") from error
    return _pack_arrays(path.name, content)


def _pack_arrays(stem: str, content: Any) -> Upload:
    stream = io.BytesIO()
    if isinstance(content, dict):
        arrays = {str(k): _as_array(v) for k, v in content.items() if hasattr(v, "shape")}
        np.savez(stream, allow_pickle=False, **arrays)
        return Upload(f"{stem}.npz", stream.getvalue())
    np.save(stream, _as_array(content), allow_pickle=False)
    return Upload(f"{stem}.npy", stream.getvalue())


def _as_array(content: Any) -> np.ndarray:
    if hasattr(content, "detach"):
        content = content.detach().cpu()
        # NumPy has no bfloat16.
        narrow = content.is_floating_point() and content.element_size() < 4
        content = (content.float() if narrow else content).numpy()
    array = np.asarray(content)
    if array.dtype.kind not in "fiuV":
        raise Unreadable("it is not an array of numbers")
    check(array.nbytes, MAX_BYTES, "bytes")
    return array
