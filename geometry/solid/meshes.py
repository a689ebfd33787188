"""The solid that a mesh encloses, however its shells overlap and whichever way they face."""

import numpy as np

from ..jit import compiled
from .lattice import UNREACHED, Lattice, Solid, flood
from .mending import facets, lids

#: Along each side of the object's box, so a flat object has as many in its height.
_CELLS = 52
#: With more of its surface in single sheets, or fewer nodes inside, it has no volume to speak of.
_MOST_SHEETS, _LEAST_NODES = 0.35, 40


@compiled
def _cross(nodes: np.ndarray, faces: np.ndarray, turns: np.ndarray, marks: np.ndarray) -> None:
    """Record where faces cut the lattice's edges.

    `turns[axis]` sums the cuts' signs. In `marks`, bit `axis` is set by any cut, and bit `3 + axis`
    by an odd number.
    """
    strides = (marks.shape[1] * marks.shape[2], marks.shape[2], 1)
    mark, turn = marks.ravel(), turns.reshape(3, -1)
    for f in range(len(faces)):
        for w in range(3):
            u, v = (w + 1) % 3, (w + 2) % 3
            a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
            low = int(min(nodes[a, u], nodes[b, u], nodes[c, u]))
            high = int(max(nodes[a, u], nodes[b, u], nodes[c, u]))
            if low == high:
                continue
            # Sorted, so that two faces compute the edge that they share alike and leave no crack.
            sign = 1
            if nodes[a, u] > nodes[b, u]:
                a, b, sign = b, a, -sign
            if nodes[b, u] > nodes[c, u]:
                b, c, sign = c, b, -sign
            if nodes[a, u] > nodes[b, u]:
                a, b, sign = b, a, -sign
            for row in range(low + 1, high + 1):
                p, q = (a, b) if row <= nodes[b, u] else (b, c)
                s = (row - nodes[a, u]) / (nodes[c, u] - nodes[a, u])
                t = (row - nodes[p, u]) / (nodes[q, u] - nodes[p, u])
                v0 = nodes[a, v] + s * (nodes[c, v] - nodes[a, v])
                v1 = nodes[p, v] + t * (nodes[q, v] - nodes[p, v])
                w0 = nodes[a, w] + s * (nodes[c, w] - nodes[a, w])
                w1 = nodes[p, w] + t * (nodes[q, w] - nodes[p, w])
                for column in range(int(min(v0, v1)) + 1, int(max(v0, v1)) + 1):
                    depth = int(w0 + (column - v0) / (v1 - v0) * (w1 - w0))
                    node = row * strides[u] + column * strides[v] + depth * strides[w]
                    mark[node] = (mark[node] | 1 << w) ^ 8 << w
                    turn[w, node] += sign if v0 < v1 else -sign


@compiled
def _material(levels: np.ndarray, marks: np.ndarray, turns: np.ndarray) -> tuple[np.ndarray, float]:
    """The nodes inside, and the share of the exposed surface that has air on both sides.

    A sealed node is hollow if the surface winds around it zero times, seen from all six sides.
    """
    strides = (marks.shape[1] * marks.shape[2], marks.shape[2], 1)
    level, mark, turn = levels.ravel(), marks.ravel(), turns.reshape(3, -1)
    inside, sheets, exposed = np.zeros(marks.size, np.bool_), 0, 0
    for axis in range(3):
        u, v = (1 if axis == 0 else 0), (1 if axis == 2 else 2)
        for i in range(marks.shape[u]):
            for j in range(marks.shape[v]):
                start, step, winding = i * strides[u] + j * strides[v], strides[axis], 0
                stop = start + (marks.shape[axis] - 1) * step
                for node in range(start, stop, step):
                    is_air = level[node] != UNREACHED
                    inside[node] |= winding != 0 and not is_air
                    if mark[node] >> axis & 1:
                        winding += turn[axis, node]
                        sides = int(is_air) + int(level[node + step] != UNREACHED)
                        is_sheet = sides == 2 and mark[node] >> 3 + axis & 1 == 1
                        sheets, exposed = sheets + is_sheet, exposed + sides - is_sheet
                if winding:
                    for node in range(start, stop, step):
                        inside[node] |= level[node] == UNREACHED
    return inside.reshape(marks.shape), sheets / max(exposed, 1)


def mesh_solid(xyz: np.ndarray, faces: np.ndarray, box: np.ndarray) -> Solid:
    """Of a welded, upright mesh within a box [2, 3]."""
    size = box[1] - box[0]
    lattice = Lattice.around(box, np.maximum(size, 1e-3 * size.max()) / _CELLS, 1)
    turns, marks = np.zeros((3, *lattice.shape), np.int8), np.zeros(lattice.shape, np.uint8)
    _cross(lattice.place(xyz), faces, turns, marks)

    def is_covered(spots: np.ndarray) -> np.ndarray:
        roofs = (np.arange(1, lattice.shape[2] + 1, dtype=np.uint8) * (marks >> 2 & 1)).max(axis=2)
        x, y, z = lattice.place(spots).round().astype(np.intp).T
        return roofs[x, y] >= z

    mended, fans = lids(xyz, faces, is_covered)
    if len(fans):
        # Only an odd number of lids bars the way: a fan overlaps itself outside a concave hole, and
        # two pieces that meet at a seam each get a lid there.
        _cross(lattice.place(mended), fans, turns, cuts := np.zeros_like(marks))
        marks = (marks | cuts >> 3) ^ cuts & 0b111000
    heights = lattice.heights()
    levels = flood(marks, heights)
    inside, sheets = _material(levels, marks, turns)
    capacity, is_vessel = lattice.pools(levels, heights)
    if sheets <= _MOST_SHEETS and (count := np.count_nonzero(inside)) >= _LEAST_NODES:
        return Solid(float(count) * lattice.node_volume, capacity, lattice.centroid(inside))
    if not is_vessel:
        return Solid()
    areas, _, centers = facets(xyz, faces)
    return Solid(None, capacity, areas @ centers / areas.sum())
