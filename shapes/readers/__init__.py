"""One reader for each format. A reader, and so its library, loads on first use."""

import threading
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import replace
from importlib import import_module

from ..errors import Unreadable
from ..geometry import Mesh, Points
from ..limits import MAX_BYTES, MAX_FILES, check
from ..upload import Upload, as_text
from .advice import WITHOUT, advice
from .visibility import drop_invisible

# In the order of preference when an archive holds one model in several formats.
READERS = {
    ".glb": "gltf.reader",
    ".gltf": "gltf.reader",
    ".obj": "obj",
    ".fbx": "fbx.reader",
    ".usdz": "usd.reader",
    ".usdc": "usd.reader",
    ".usda": "usd.reader",
    ".usd": "usd.reader",
    ".dae": "collada.reader",
    ".3mf": "threemf.reader",
    ".ply": "ply",
    ".off": "off",
    ".stl": "stl",
    ".step": "step",
    ".stp": "step",
    ".splat": "splats",
    ".spz": "splats",
    ".pcd": "pcd",
    ".las": "las",
    ".laz": "las",
    ".e57": "e57",
    ".npy": "arrays",
    ".npz": "arrays",
    ".pts": "text",
    ".xyz": "text",
    ".csv": "text",
    ".txt": "text",
    ".zae": "archive",
    ".zip": "archive",
}
SUFFIXES = frozenset(READERS) | {".pt"}
#: Their text forms, if Windows has saved them as UTF-16, are turned back first.
_READ_AS_BYTES = (".ply", ".pcd", ".fbx", ".step", ".stp")
# Two threads that enter one library by different submodules can each find it half imported.
_importing = threading.Lock()


def check_suffix(suffix: str) -> None:
    if suffix not in SUFFIXES:
        raise Unreadable(advice(suffix))


def read(upload: Upload) -> Mesh | Points:
    check(len(upload.side_files), MAX_FILES, "side files")
    check(upload.size, MAX_BYTES, "bytes")
    check_suffix(upload.suffix)
    if not upload.data:
        raise Unreadable("it is empty")
    if upload.suffix == ".pt":
        raise Unreadable("a .pt file is a pickle and is read only from a local path; send .npy")
    if upload.data[:100].startswith(b"version https://git-lfs"):
        raise Unreadable("it is a Git LFS pointer; run git lfs pull to fetch the file itself")
    if upload.suffix in _READ_AS_BYTES and upload.data[:2] in (BOM_UTF16_LE, BOM_UTF16_BE):
        upload = replace(upload, data=as_text(upload.data).encode())
    try:
        with _importing:
            reader = import_module(f".{READERS[upload.suffix]}", __name__)
    except ModuleNotFoundError as error:
        raise Unreadable(WITHOUT.get(str(error.name), f"{error.name} is not installed")) from error
    shape = reader.read(upload)
    if isinstance(shape, Mesh) and READERS[upload.suffix] != "archive":
        drop_invisible(shape)
    return shape
