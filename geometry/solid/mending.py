"""Weld a mesh, and find lids for the holes that its author did not mean."""

from collections.abc import Callable

import numpy as np

from ..jit import compiled
from ..matching import components, first_equal

#: Vertices are welded on a grid with this many steps to the object's radius.
_WELD = 1 << 17
# The areas of openings, as shares of the area of the piece that each is in.
_PINHOLE, _NARROW, _FLAT = 0.003, 0.08, 0.85
#: An opening with more than this share of the whole surface is a side that was never seen.
_UNSEEN = 0.3


@compiled
def weld(vertices: np.ndarray, faces: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct vertices and faces, without the faces that leave a box [2, 3]."""
    keys = np.zeros(len(vertices), np.int64)
    for i in range(len(vertices)):
        for axis in range(3):
            if not box[0, axis] <= vertices[i, axis] <= box[1, axis]:
                keys[i] = -1
                break
            keys[i] = keys[i] * 2_097_143 + int((vertices[i, axis] - box[0, axis]) * _WELD + 0.37)
    same, numbers = first_equal(keys), np.full(len(vertices), -1, np.int32)
    kept, names = np.empty_like(faces), np.empty(len(faces), np.int64)
    count = used = distinct = 0
    for f in range(len(faces)):
        a, b, c = same[faces[f, 0]], same[faces[f, 1]], same[faces[f, 2]]
        if a != b and b != c and c != a and keys[a] != -1 and keys[b] != -1 and keys[c] != -1:
            kept[count, 0], kept[count, 1], kept[count, 2] = a, b, c
            names[count] = (min(a, b, c) * 2_654_435_761 + a + b + c) * 16_777_259 + max(a, b, c)
            count += 1
    xyz = np.empty((len(vertices), 3))
    for face, first in enumerate(first_equal(names[:count])):
        if first == face:
            for corner in range(3):
                vertex = kept[face, corner]
                if numbers[vertex] < 0:
                    numbers[vertex] = used
                    for axis in range(3):
                        xyz[used, axis] = vertices[vertex, axis]
                    used += 1
                kept[distinct, corner] = numbers[vertex]
            distinct += 1
    return xyz[:used], kept[:distinct]


@compiled
def _border(faces: np.ndarray) -> np.ndarray:
    """The edges [E, 2] with an odd number of faces, which always make closed loops."""
    keys = np.empty(faces.size, np.int64)
    for i in range(faces.size):
        a, b = faces[i // 3, i % 3], faces[i // 3, (i + 1) % 3]
        keys[i] = (np.int64(min(a, b)) << 32) + max(a, b)
    is_odd = np.zeros(faces.size, np.bool_)
    for first in first_equal(keys):
        is_odd[first] = not is_odd[first]
    edges, count = np.empty((is_odd.sum(), 2), np.int32), 0
    for i in range(faces.size):
        if is_odd[i]:
            edges[count, 0], edges[count, 1] = faces[i // 3, i % 3], faces[i // 3, (i + 1) % 3]
            count += 1
    return edges


def _groups(links: np.ndarray, count: int) -> np.ndarray:
    """A number for each of `count` vertices, equal for those that the rows of `links` join."""
    pairs = np.concatenate([links[:, :2], links[:, -2:]])
    return components(count, pairs, np.ones(len(pairs), bool))


@compiled
def facets(xyz: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each face's area, the area of its shadow on the ground, and its centre."""
    areas, shadows, centers = np.empty(len(faces)), np.empty(len(faces)), np.empty(faces.shape)
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        ux, uy, uz = xyz[b, 0] - xyz[a, 0], xyz[b, 1] - xyz[a, 1], xyz[b, 2] - xyz[a, 2]
        vx, vy, vz = xyz[c, 0] - xyz[a, 0], xyz[c, 1] - xyz[a, 1], xyz[c, 2] - xyz[a, 2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        areas[f], shadows[f] = np.sqrt(x * x + y * y + z * z) / 2, abs(z) / 2
        for axis in range(3):
            centers[f, axis] = (xyz[a, axis] + xyz[b, axis] + xyz[c, axis]) / 3
    return areas, shadows, centers


def lids(
    xyz: np.ndarray, faces: np.ndarray, is_covered: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The vertices with more added, and fans of faces that close the holes of an upright mesh.

    Left open are the mouth of a vessel that is a single sheet, the other wide end of such a tube,
    the outline of a flat sheet, and the missing side of a partial view. `is_covered` tells which
    positions have a face above them: an opening there is a hidden face left out, and no mouth.
    """
    edges = _border(faces)
    if not len(edges):
        return xyz, faces[:0]
    loops = _groups(edges, len(xyz))[edges[:, 0]]
    _, first, loop = np.unique(loops, return_index=True, return_inverse=True)
    sides = np.bincount(loop)
    middles = (xyz[edges[:, 0]] + xyz[edges[:, 1]]) / 2
    hubs = np.column_stack([np.bincount(loop, column) / sides for column in middles.T])
    fans = np.column_stack([edges[:, ::-1], len(xyz) + loop]).astype(np.int32)
    group, xyz = _groups(faces, len(xyz)), np.concatenate([xyz, hubs])
    spans, shadows, spots = facets(xyz, fans)
    opening, shadow, covered = (
        np.bincount(loop, values) for values in (spans, shadows, spans * is_covered(spots))
    )

    areas, _, centers = facets(xyz, faces)
    owner, piece = group[faces[:, 0]], group[edges[first, 0]]
    surface = np.bincount(owner, areas, len(group))[piece] + 1e-30
    middle = np.bincount(owner, areas * centers[:, 2], len(group))[piece] / surface
    tops = np.full(len(group), -np.inf)
    np.maximum.at(tops, group, xyz[: len(group), 2])
    share, is_level, rise = opening / surface, shadow > 0.7 * opening, hubs[:, 2] - middle
    is_mouth = is_level & (share > _PINHOLE) & (sides > 3) & (rise > 0.6 * (tops[piece] - middle))
    is_mouth &= covered < 0.6 * opening
    is_outlet = np.isin(piece, piece[is_mouth]) & (share > _NARROW)
    is_underside = (shadow > 0.98 * opening) & (rise < 0)
    is_unseen = (opening > _UNSEEN * areas.sum()) & ~is_underside
    is_hole = ~(is_mouth | is_outlet | is_unseen | (share > _FLAT))
    return xyz, fans[is_hole[loop]]
