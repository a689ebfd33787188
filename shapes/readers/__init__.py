"""One reader for each format. A reader, and so its library, loads on first use."""

import threading
from importlib import import_module

from ..errors import Unreadable, printable
from ..geometry import Mesh, Points
from ..limits import MAX_BYTES, MAX_FILES, check
from ..upload import Upload

# In the order of preference when an archive holds one model in several formats.
READERS = {
    ".glb": "gltf",
    ".gltf": "gltf",
    ".obj": "obj",
    ".dae": "collada",
    ".3mf": "threemf",
    ".ply": "ply",
    ".off": "off",
    ".stl": "stl",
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
    ".zip": "archive",
}
SUFFIXES = frozenset(READERS) | {".pt"}
# Two threads that enter one library by different submodules can each find it half imported.
_importing = threading.Lock()


def check_suffix(suffix: str) -> None:
    if suffix not in SUFFIXES:
        cause = f"{printable(suffix)} is not supported" if suffix else "it has no extension"
        raise Unreadable(f"{cause}; use {', '.join(known[1:] for known in sorted(SUFFIXES))}")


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
    with _importing:
        reader = import_module(f".{READERS[upload.suffix]}", __name__)
    return reader.read(upload)
