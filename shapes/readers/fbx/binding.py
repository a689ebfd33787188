"""ufbx's Python binding, made safe to use.

Version 0.0.5 hands out each element of a scene without counting the reference, releases each buffer
twice, and lets the garbage collector walk a scene that has been freed. Each ends the process
sooner or later. So elements are taken through `own` or `each`, buffers through `floats`, and scenes
are opened only here.
"""

import ctypes
import gc
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import ufbx

from ...errors import Unreadable
from ...limits import MAX_BYTES, check

_ARRAY = re.compile(
    rb"(?:\x08Vertices|\x07Normals|\x12PolygonVertexIndex|\x07UVIndex|\x06Colors|\x09Materials|\x05Edges)"
    rb"([dfi])(....)\x01\0\0\0(....)",
    re.DOTALL,
)
_DEFLATE_RATIO = 1032


def own(element: Any) -> Any:
    """Count a reference that the binding has left uncounted."""
    if element is not None:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(element))
    return element


def each(elements: Any) -> list[Any]:
    return [own(elements[number]) for number in range(len(elements))]


def integers(values: Any) -> np.ndarray:
    return np.fromiter(values, np.intp, len(values))


def floats(values: Any) -> np.ndarray:
    """A copy, which outlives the scene."""
    return np.array(memoryview(own(values)))


def matrix(columns: Any) -> np.ndarray:
    return np.vstack([np.array(columns).T, [0, 0, 0, 1]])


@contextmanager
def open_scene(data: bytes) -> Iterator[Any]:
    """It opens no other file unless it is asked to."""
    _check_arrays(data)
    try:
        scene = ufbx.load_memory(
            data,
            file_format=ufbx.FileFormat.FBX,
            ignore_animation=True,
            evaluate_skinning=True,
            use_blender_pbr_material=True,
            node_depth_limit=10_000,
        )
    except ufbx.OutOfMemoryError:  # pyright: ignore[reportAttributeAccessIssue]
        raise MemoryError from None
    (context,) = [held for held in gc.get_referents(scene) if type(held).__name__ == "Context"]
    ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(context))
    try:
        yield scene
    finally:
        scene.free()


def _check_arrays(data: bytes) -> None:
    """ufbx allocates what a compressed array declares before it unpacks it."""
    total = 0
    for kind, *sizes in _ARRAY.findall(data):
        count, packed = struct.unpack("<2I", b"".join(sizes))
        size = count * (8 if kind == b"d" else 4)
        check(total := total + size, MAX_BYTES, "or more bytes once unpacked")
        if size > _DEFLATE_RATIO * min(packed, len(data)):
            raise Unreadable(f"it declares {count:,} values for which it holds no data")
