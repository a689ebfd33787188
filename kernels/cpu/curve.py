"""Sort a cloud so that points close in memory are close in space.

A counting sort orders the cells of a grid along a Hilbert curve. Each crowded cell is then sorted
again on a grid fitted to its own points, so outliers and uneven density cost one more pass, and a
large cloud is finished in pieces that fit the cache. The order affects speed only, never results.
"""

from typing import Any

import numpy as np

from .jit import allocating, inline, routine
from .vector import greatest, least, load, maximum, minimum, store, strided, truncate

RECORD = 4  # int32 words a sorted point: the bits of x, y and z, then its index in the cloud.
_LANES = 16
_CROWDED = 128  # A cell with more points than this is sorted again.
_MOST_BITS = 5  # The finest grid has 2**5 cells a side.


def _hilbert_cells(bits: int) -> np.ndarray:
    """The cells x << 2 * bits | y << bits | z of a cube, in the order of a Hilbert curve."""
    x = y = z = np.zeros(1, np.int32)
    for level in range(bits):
        # Eight turned copies of the curve, which runs from the origin to the far end of the x axis.
        side, far = 1 << level, (2 << level) - 1
        octants = [
            (y, z, x),
            (z, x, y + side),
            (z, x + side, y + side),
            (x, far - y, side - 1 - z),
            (x + side, far - y, side - 1 - z),
            (far - z, far - x, y + side),
            (far - z, side - 1 - x, y + side),
            (far - y, z, side - 1 - x),
        ]
        x, y, z = np.concatenate(octants, axis=1)
    return (x << 2 * bits | y << bits | z).astype(np.uint16)


# The curve of 8**bits cells starts at position 8**bits // 7.
_CURVES = np.concatenate([_hilbert_cells(bits) for bits in range(_MOST_BITS + 1)])


@inline
def _axes(rows: np.ndarray, first: int) -> tuple[Any, Any, Any]:
    """The x, y and z of 16 consecutive rows, which are plain points or records."""
    if rows.shape[1] == 3:
        points = load(rows, 3 * first, 48)
        return strided(points, 0, 3), strided(points, 1, 3), strided(points, 2, 3)
    records = load(rows, 4 * first, 64)
    return strided(records, 0, 4), strided(records, 1, 4), strided(records, 2, 4)


@inline
def _step(offset: Any, scale: float, side: int) -> Any:
    """The grid step of each offset from the corner. It is in range even for NaN."""
    return truncate(minimum(maximum(offset * scale, 0), side - 1))


@routine
def _assign_cells(rows: np.ndarray, bits: int, cells: np.ndarray) -> None:
    """Fill `cells` with each row's cell in a cubic grid around at least 16 rows."""
    last = len(rows) - _LANES
    x0, y0, z0 = x1, y1, z1 = _axes(rows, last)
    for first in range(0, last, _LANES):
        x, y, z = _axes(rows, first)
        x0, y0, z0 = minimum(x0, x), minimum(y0, y), minimum(z0, z)
        x1, y1, z1 = maximum(x1, x), maximum(y1, y), maximum(z1, z)
    left, front, bottom = least(x0), least(y0), least(z0)
    side = 1 << bits
    scale = side / greatest(maximum(maximum(x1 - left, y1 - front), z1 - bottom))
    for first in range(0, len(rows), _LANES):
        at = min(first, last)
        x, y, z = _axes(rows, at)
        column = _step(x - left, scale, side) << bits | _step(y - front, scale, side)
        store(cells, at, column << bits | _step(z - bottom, scale, side))


@routine
def _sort_range(
    rows: np.ndarray,
    out: np.ndarray,
    offset: int,
    cells: np.ndarray,
    cursors: np.ndarray,
    crowded: np.ndarray,
    pending: int,
) -> int:
    """Write `rows` to out[offset:] as sorted records.

    The ranges of crowded cells are pushed on the stack crowded[:pending]; returns its new height.
    """
    size = len(rows)
    bits = 2 if size < 400 else 3 if size < 3_000 else 4 if size < 40_000 else _MOST_BITS
    total = 1 << 3 * bits
    _assign_cells(rows, bits, cells)
    for cell in range(total):
        cursors[cell] = 0
    for i in range(size):
        cursors[cells[i]] += 1

    end = offset
    for cell in _CURVES[total // 7 : total // 7 + total]:
        members = cursors[cell]
        cursors[cell] = end
        if _CROWDED < members < size:  # Points that all share a cell cannot be told apart.
            crowded[pending, 0], crowded[pending, 1] = end, end + members
            pending += 1
        end += members

    if rows.shape[1] == RECORD:
        for i in range(size):
            place = cursors[cells[i]]
            cursors[cells[i]] = place + 1
            store(out, RECORD * np.intp(place), load(rows, RECORD * i, RECORD))
    else:
        for i in range(size):
            place = cursors[cells[i]]
            cursors[cells[i]] = place + 1
            store(out, RECORD * np.intp(place), load(rows, 3 * i, 3))
            out[place, 3] = i
    return pending


@allocating
def sort_points(xyz: np.ndarray, out: np.ndarray) -> None:
    """Fill out[:N] with the records of xyz[N, 3]. Equal points stay in the order of their index."""
    size = len(xyz)
    if size < _LANES:
        for i in range(size):
            store(out, RECORD * i, load(xyz, 3 * i, 3))
            out[i, 3] = i
        return
    cells = np.empty(size, np.uint32)
    cursors = np.empty(8**_MOST_BITS, np.uint32)
    crowded = np.empty((size // _CROWDED + 1, 2), np.intp)
    pending = _sort_range(xyz, out, np.intp(0), cells, cursors, crowded, np.intp(0))
    while pending:
        pending -= 1
        first, end = crowded[pending, 0], crowded[pending, 1]
        rows = np.empty((end - first, RECORD), np.float32)
        for i in range(end - first):
            store(rows, RECORD * i, load(out, RECORD * (first + i), RECORD))
        pending = _sort_range(rows, out, first, cells, cursors, crowded, pending)
