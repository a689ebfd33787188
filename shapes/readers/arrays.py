"""NPY and NPZ, which also carry arrays and tensors from memory."""

import io
import math

import numpy as np

from ..colors import unit_colors
from ..errors import Unreadable, printable
from ..geometry import Corners, Mesh, Points, Primitive
from ..limits import check_present
from ..upload import Upload
from .columns import fields, from_named, from_table, names_position
from .unzip import Members

_POSITION_KEYS = (
    *("xyz", "points", "point_cloud", "pointcloud", "pc", "pcd", "pts", "vertices", "verts"),
    *("positions", "position", "pos", "coords", "coord"),
)
_COLOR_KEYS = ("rgb", "colors", "colours", "color", "colour", "rgba", "vertex_colors")
_MOST_CHANNELS = 16


def read(upload: Upload) -> Mesh | Points:
    if not upload.data.startswith(b"PK"):
        return _from_array(_view(upload.data))
    return _from_archive(Members(upload.data))


def _view(data: bytes) -> np.ndarray:
    """The array in NPY bytes. `np.load` would copy it, and allocate whatever the header claims."""
    stream, npy = io.BytesIO(data), np.lib.format
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise Unreadable("it holds pickled Python objects, which are never loaded")
    if dtype.kind not in "fiuV":
        raise Unreadable("it is not an array of numbers")
    check_present(math.prod(shape) * dtype.itemsize, len(data) - stream.tell(), "bytes of values")
    return np.ndarray(shape, dtype, data, stream.tell(), order="F" if fortran else "C")


def _rows(array: np.ndarray) -> np.ndarray:
    """One point to a row, from [n, c], [c, n], a depth image of either kind or a batch of one."""
    shape = array.shape
    while array.ndim > 2 and len(array) == 1:
        array = array[0]
    if not array.size:
        raise Unreadable("it has no points")
    if array.ndim in (2, 3):
        first, last = array.shape[0], array.shape[-1]
        fits_first, fits_last = (3 <= side <= _MOST_CHANNELS for side in (first, last))
        if array.ndim == 2 and fits_first and fits_last:
            fits_last = last in (3, 6) or first not in (3, 6)
        if array.ndim == 3 and fits_first and fits_last:
            raise Unreadable(f"it looks like a batch of {first} clouds; save one at a time")
        if fits_last:
            return array.reshape(-1, last)
        if fits_first:
            return array.reshape(first, -1).T
    raise Unreadable(f"its shape is {list(shape)}, where rows of x, y, z and more are needed")


def _from_array(array: np.ndarray) -> Points:
    if array.dtype.names:
        return from_named(fields(array.ravel()))
    return from_table(_rows(array), ".npy")


def _from_archive(members: Members) -> Mesh | Points:
    names = {name.removesuffix(".npy").lower(): name for name in members}

    def first(keys: tuple[str, ...]) -> np.ndarray | None:
        return next((_view(members[names[key]]) for key in keys if key in names), None)

    positions = first(_POSITION_KEYS)
    if positions is None:
        if names_position(list(names)):
            return from_named({key: _view(members[name]).ravel() for key, name in names.items()})
        positions = _unnamed({key: _view(members[name]) for key, name in names.items()})
    points = _from_array(positions)
    if (colors := first(_COLOR_KEYS)) is not None:
        points.rgb = list(_rows(colors).T[:3])
        if len(points.rgb[0]) != len(points.xyz[0]):
            raise Unreadable("its colours and its points differ in number")
    faces = first(("faces", "triangles"))
    if faces is None or faces.shape[1:] != (3,) or not len(faces):
        return points
    primitive = Primitive(Corners(np.column_stack(points.xyz), faces))
    if points.rgb is not None:
        primitive.colors = Corners(unit_colors(np.column_stack(points.rgb)), faces)
    return Mesh([primitive])


def _unnamed(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """The only table there is, or those that `np.savez` numbered, side by side."""
    tables = {
        key: array
        for key, array in arrays.items()
        if key not in _COLOR_KEYS and (array.ndim > 1 or array.dtype.names)
    }
    if len(tables) == 1:
        return next(iter(tables.values()))
    if tables and all(key.startswith("arr_") for key in tables):
        return np.hstack([_rows(table) for table in tables.values()])
    held = printable(", ".join(arrays)) or "nothing"
    raise Unreadable(f"it has no array named xyz, points or vertices (it holds {held})")
