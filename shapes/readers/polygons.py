"""Polygons become triangles that cover them, concave ones included."""

import numpy as np

from ..errors import Unreadable
from ..limits import check
from .sweep import sweep

_FEW_CORNERS, _MOST_TANGLED_CORNERS = 256, 50_000


def triangulate(
    vertices: np.ndarray, indices: np.ndarray, sizes: np.ndarray, holes: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Cut up polygons whose vertex `indices` lie end to end, `sizes` of them to each.

    `holes` marks those that are cut out of the last unmarked one before them.
    Returns each triangle's corners [T, 3] as positions in `indices`, and its polygon [T].
    """
    sizes = sizes.astype(np.intp)
    if len(indices) and not 0 <= indices.min() <= indices.max() < len(vertices):
        raise Unreadable("a face refers to a vertex that is not in the file")
    if sizes.sum() != len(indices) or (sizes < 0).any():
        raise Unreadable("its faces do not add up to its list of corners")
    holes = np.zeros(len(sizes), bool) if holes is None else holes
    if (sizes == 3).all() and not holes.any():
        return np.arange(len(indices)).reshape(-1, 3), np.arange(len(sizes))
    starts, counts = np.cumsum(sizes) - sizes, np.maximum(sizes - 2, 0) * ~holes
    firsts = np.cumsum(counts) - counts
    polygon = np.repeat(np.arange(len(sizes)), counts)
    step = np.arange(len(polygon)) - firsts[polygon]
    corners = starts[polygon, None] + np.column_stack([0 * step, step + 1, step + 2])

    # A fan covers its polygon unless one of its triangles is wound the other way.
    a, b, c = vertices[indices[corners.T]].astype(np.float64)
    normals = np.cross(b - a, c - a)
    sums = np.column_stack([np.bincount(polygon, n, len(sizes)) for n in normals.T])
    folded = np.einsum("tc,tc->t", normals, sums[polygon]) < 0
    outlines = np.flatnonzero(~holes)
    rings = np.ones(len(sizes), np.intp)
    rings[outlines] = np.diff(outlines, append=len(sizes))
    recut = (np.bincount(polygon, folded, len(sizes)) > 0) | (rings > 1)
    # A quadrilateral has only one other cut.
    quads = recut & (sizes == 4) & (rings == 1)
    rows = quads[polygon]
    corners[rows] = (
        starts[polygon[rows], None] + (corners[rows] - starts[polygon[rows], None] + 1) % 4
    )
    recut &= ~quads
    if not recut.any():
        return corners, polygon
    pieces, owners = [corners[~recut[polygon]]], [polygon[~recut[polygon]]]
    for face in np.flatnonzero(recut):
        ends = np.cumsum(sizes[face : face + rings[face]])
        outline = vertices[indices[starts[face] : starts[face] + ends[-1]]]
        flat = np.delete(outline, np.abs(sums[face]).argmax(), axis=1).astype(np.float64, order="C")
        pieces.append(starts[face] + _cut(flat, ends).astype(np.intp))
        owners.append(np.full(len(pieces[-1]), face))
    order = np.argsort(polygon := np.concatenate(owners), kind="stable")
    return np.concatenate(pieces)[order], polygon[order]


def _cut(flat: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Ear clipping copes with any outline, but its time grows with the square of the corners."""
    from mapbox_earcut import triangulate_float64

    if len(flat) > _FEW_CORNERS and (triangles := sweep(flat, ends)) is not None:
        return triangles
    check(len(flat), _MOST_TANGLED_CORNERS, "corners in a polygon that crosses itself")
    return triangulate_float64(flat, ends.astype(np.uint32)).reshape(-1, 3)


def unstrip(strip: np.ndarray, fan: bool = False) -> np.ndarray:
    """The triangles [T, 3] of a strip or fan, in which -1 starts a new one. Winding is not kept."""
    triangles = np.column_stack([strip[:-2], strip[1:-1], strip[2:]])
    whole = (triangles >= 0).all(axis=1)
    if fan:
        hubs = np.maximum.accumulate(np.where(strip < 0, np.arange(len(strip)) + 1, 0))
        triangles[whole, 0] = strip[hubs[:-2][whole]]
    return triangles[whole]


def groups(keys: np.ndarray) -> list[np.ndarray]:
    """The rows that share each key, in the keys' order."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
