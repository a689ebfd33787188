"""Polygons become triangles that cover them, concave ones included."""

import numpy as np

from ..errors import Unreadable


def triangulate(
    vertices: np.ndarray, indices: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut up polygons whose vertex `indices` lie end to end, `sizes` of them to each.

    Returns each triangle's corners [T, 3] as positions in `indices`, and its polygon [T].
    """
    sizes = sizes.astype(np.intp)
    if len(indices) and not 0 <= indices.min() <= indices.max() < len(vertices):
        raise Unreadable("a face refers to a vertex that is not in the file")
    if (sizes == 3).all():
        return np.arange(len(indices)).reshape(-1, 3), np.arange(len(sizes))
    starts, counts = np.cumsum(sizes) - sizes, np.maximum(sizes - 2, 0)
    firsts = np.cumsum(counts) - counts
    polygon = np.repeat(np.arange(len(sizes)), counts)
    step = np.arange(len(polygon)) - firsts[polygon]
    corners = starts[polygon, None] + np.column_stack([0 * step, step + 1, step + 2])

    # A fan covers its polygon unless one of its triangles is wound the other way.
    a, b, c = vertices[indices[corners.T]].astype(np.float64)
    normals = np.cross(b - a, c - a)
    sums = np.column_stack([np.bincount(polygon, n, len(sizes)) for n in normals.T])
    folded = np.einsum("tc,tc->t", normals, sums[polygon]) < 0
    for face in np.unique(polygon[folded]):
        outline = vertices[indices[starts[face] : starts[face] + sizes[face]]]
        ears = _clip_ears(outline, sums[face])[: counts[face]]
        rows = corners[firsts[face] : firsts[face] + counts[face]]
        rows[:] = starts[face]
        rows[: len(ears)] += ears
    return corners, polygon


def _clip_ears(outline: np.ndarray, normal: np.ndarray) -> np.ndarray:
    from mapbox_earcut import triangulate_float64

    flat = np.delete(outline, np.abs(normal).argmax(), axis=1).astype(np.float64, order="C")
    return triangulate_float64(flat, np.array([len(flat)], dtype=np.uint32)).reshape(-1, 3)


def unstrip(strip: np.ndarray) -> np.ndarray:
    """The triangles [T, 3] of a strip, in which -1 starts a new one. Winding is not kept."""
    triangles = np.column_stack([strip[:-2], strip[1:-1], strip[2:]])
    return triangles[(triangles >= 0).all(axis=1)]
