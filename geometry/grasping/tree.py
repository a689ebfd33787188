"""A tree of bounding boxes over triangles, and the one question that grasping asks of it.

The question: within an oriented box, how far along its first axis does the surface begin? A thin
box is a ray, and a thick one a finger that closes. Neither depends on winding or on a closed mesh.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from ..jit import compiled

_inline = njit(error_model="numpy", forceinline=True, _nrt=False)
_f: Any = np.float32
_LEAF = 4
_FAR = _f(1e18)
#: In the depth that is returned, in metres. It spares visiting every triangle of a flat face.
_TOLERANCE = _f(1e-4)


class Tree(NamedTuple):
    corners: np.ndarray  # float32 [F, 3, 3], along a Morton curve
    #: float32 [N, 6]: centre and half size. Node 1 is the root, and i has children 2i and 2i + 1.
    nodes: np.ndarray

    @property
    def floor(self) -> float:
        return float(self.nodes[1, 2] - self.nodes[1, 5])


def build_tree(vertices: np.ndarray, faces: np.ndarray, bounds: np.ndarray) -> Tree:
    """Of the faces that lie within `bounds` [2, 3], which those that are not finite do not."""
    vertices = np.ascontiguousarray(vertices, np.float32)
    keys = np.sort(_curve_keys(vertices, faces, bounds.astype(np.float32)))
    return Tree(*_fill(vertices, faces, keys))


@_inline
def _spread(value: int) -> int:
    """Ten bits, with two zeros after each."""
    value = (value | value << 16) & 0x030000FF
    value = (value | value << 8) & 0x0300F00F
    value = (value | value << 4) & 0x030C30C3
    return (value | value << 2) & 0x09249249


@compiled
def _curve_keys(vertices: np.ndarray, faces: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    keys, count = np.empty(len(faces), np.int64), 0
    scale = 1023 / max(
        bounds[1, 0] - bounds[0, 0], bounds[1, 1] - bounds[0, 1], bounds[1, 2] - bounds[0, 2]
    )
    for face in range(len(faces)):
        code, inside = 0, True
        for axis in range(3):
            total = _f(0)
            for corner in range(3):
                value = vertices[faces[face, corner], axis]
                inside &= (value >= bounds[0, axis]) & (value <= bounds[1, axis])
                total += value
            if inside:
                code |= _spread(int((total * _f(1 / 3) - bounds[0, axis]) * scale)) << axis
        keys[count] = code << 32 | face
        count += inside
    return keys[:count]


@compiled
def _fill(
    vertices: np.ndarray, faces: np.ndarray, keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    leaves = 1
    while leaves * _LEAF < len(keys):
        leaves *= 2
    corners, nodes = np.empty((len(keys), 3, 3), np.float32), np.empty((2 * leaves, 6), np.float32)
    for row in range(len(keys)):
        for corner in range(3):
            vertex = faces[keys[row] & 0xFFFFFFFF, corner]
            for axis in range(3):
                corners[row, corner, axis] = vertices[vertex, axis]
    for node in range(2 * leaves - 1, 0, -1):
        for axis in range(3):
            low, high = _FAR, -_FAR
            if node >= leaves:
                first = (node - leaves) * _LEAF
                for row in range(first, min(first + _LEAF, len(keys))):
                    a, b, c = corners[row, 0, axis], corners[row, 1, axis], corners[row, 2, axis]
                    low, high = min(low, a, b, c), max(high, a, b, c)
            else:
                for child in (2 * node, 2 * node + 1):
                    low = min(low, nodes[child, axis] - nodes[child, axis + 3])
                    high = max(high, nodes[child, axis] + nodes[child, axis + 3])
            nodes[node, axis], nodes[node, axis + 3] = (low + high) / 2, (high - low) / 2
    return corners, nodes


@compiled
def areas(corners: np.ndarray, box: np.ndarray, least: float) -> np.ndarray:
    """Of each triangle, but at least `least`; 0 for those whose centre is outside `box` [2, 3]."""
    found = np.empty(len(corners))
    for row in range(len(corners)):
        squares, inside = _f(0), True
        for i in range(3):
            j = (i + 1) % 3
            a, b, c = corners[row, 0, i], corners[row, 1, i], corners[row, 2, i]
            p, q, r = corners[row, 0, j], corners[row, 1, j], corners[row, 2, j]
            normal = (b - a) * (r - p) - (c - a) * (q - p)
            squares += normal * normal
            inside &= (a + b + c >= 3 * box[0, i]) & (a + b + c <= 3 * box[1, i])
        found[row] = max(np.sqrt(squares) / 2, least) if inside else 0
    return found


@_inline
def _node_depth(nodes: np.ndarray, node: int, frame: np.ndarray, box: np.ndarray) -> float:
    """The least depth that anything under the node could have within the box."""
    depth, apart = _FAR, nodes[node, 3] < 0
    for axis in range(2, -1, -1):
        x, y, z = frame[axis, 0], frame[axis, 1], frame[axis, 2]
        middle = x * nodes[node, 0] + y * nodes[node, 1] + z * nodes[node, 2]
        half = abs(x) * nodes[node, 3] + abs(y) * nodes[node, 4] + abs(z) * nodes[node, 5]
        depth = middle - half
        apart |= (depth > box[1, axis]) | (middle + half < box[0, axis])
    return _FAR if apart else max(depth, box[0, 0])


@_inline
def _face_depth(
    corners: np.ndarray, row: int, frame: np.ndarray, box: np.ndarray, polygon: np.ndarray
) -> float:
    """The least depth of what is left of a triangle when it is clipped to the box."""
    for axis in range(2, -1, -1):
        x, y, z = frame[axis, 0], frame[axis, 1], frame[axis, 2]
        for k in range(3):
            polygon[0, k, axis] = (
                x * corners[row, k, 0] + y * corners[row, k, 1] + z * corners[row, k, 2]
            )
        a, b, c = polygon[0, 0, axis], polygon[0, 1, axis], polygon[0, 2, axis]
        if min(a, b, c) > box[1, axis] or max(a, b, c) < box[0, axis]:
            return _FAR
    count = 3
    for plane in range(4):
        axis, side, old = 1 + plane // 2, plane % 2, plane % 2
        sign, kept, last = _f(1 - 2 * side), 0, count - 1
        for k in range(count):
            before = sign * (polygon[old, last, axis] - box[side, axis])
            here = sign * (polygon[old, k, axis] - box[side, axis])
            if (before < 0) != (here < 0):
                share = before / (before - here)
                for column in range(3):
                    start, end = polygon[old, last, column], polygon[old, k, column]
                    polygon[1 - old, kept, column] = start + (end - start) * share
                kept += 1
            if here >= 0:
                for column in range(3):
                    polygon[1 - old, kept, column] = polygon[old, k, column]
                kept += 1
            last = k
        if kept == 0:
            return _FAR
        count = kept
    low, high = _FAR, -_FAR
    for k in range(count):
        low, high = min(low, polygon[0, k, 0]), max(high, polygon[0, k, 0])
    return _FAR if low > box[1, 0] or high < box[0, 0] else max(low, box[0, 0])


@compiled
def _sweep(
    corners: np.ndarray,
    nodes: np.ndarray,
    origins: np.ndarray,
    frames: np.ndarray,
    boxes: np.ndarray,
    any_hit: bool,
) -> tuple[np.ndarray, np.ndarray]:
    depths, rows = np.empty(len(boxes), np.float32), np.empty(len(boxes), np.int64)
    stack, bounds = np.empty(64, np.int64), np.empty(64, np.float32)
    frame, box = np.empty((3, 3), np.float32), np.empty((2, 3), np.float32)
    polygon, leaves = np.empty((2, 24, 3), np.float32), len(nodes) // 2
    for query in range(len(boxes)):
        shift = _f(0)  # The last to be set is the first axis's.
        for axis in range(2, -1, -1):
            shift = _f(0)
            for column in range(3):
                frame[axis, column] = frames[query, axis, column]
                shift += frame[axis, column] * origins[query, column]
            box[0, axis], box[1, axis] = (
                boxes[query, 0, axis] + shift,
                boxes[query, 1, axis] + shift,
            )
        depths[query], rows[query] = np.inf, -1
        stack[0], bounds[0], size = 1, box[0, 0], 1
        while size and not (any_hit and rows[query] >= 0):
            size -= 1
            node = stack[size]
            if bounds[size] > box[1, 0]:
                continue
            if node >= leaves:
                first = (node - leaves) * _LEAF
                for row in range(first, min(first + _LEAF, len(corners))):
                    depth = _face_depth(corners, row, frame, box, polygon)
                    if depth <= box[1, 0]:
                        depths[query], rows[query] = depth - shift, row
                        box[1, 0] = depth - _TOLERANCE
                continue
            left = _node_depth(nodes, 2 * node, frame, box)
            right = _node_depth(nodes, 2 * node + 1, frame, box)
            nearer = 2 * node + (right < left)
            stack[size], bounds[size] = nearer ^ 1, max(left, right)
            stack[size + 1], bounds[size + 1] = nearer, min(left, right)
            size += 2
    return depths, rows


def sweep(
    tree: Tree, origins: np.ndarray, frames: np.ndarray, boxes: np.ndarray, any_hit: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Where the surface begins in each box (infinity if it is empty), and that row of `corners`.

    `boxes` [..., 2, 3] are corners along the rows of `frames` [..., 3, 3], from `origins` [..., 3].
    The three broadcast. With `any_hit`, the depth is that of whatever was met first.
    """
    shape = np.broadcast_shapes(origins.shape[:-1], frames.shape[:-2], boxes.shape[:-2])
    origins, frames, boxes = (
        np.broadcast_to(array, shape + tail).astype(np.float32, order="C").reshape(-1, *tail)
        for array, tail in ((origins, (3,)), (frames, (3, 3)), (boxes, (2, 3)))
    )
    depths, rows = _sweep(tree.corners, tree.nodes, origins, frames, boxes, any_hit)
    return depths.reshape(shape), rows.reshape(shape)
