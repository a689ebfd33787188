"""The spatial index that CPU sampling and search share: buckets of points under nested boxes.

Node 0 is the root, and the children of node i are 16 * i + 1 to 16 * i + 16. All leaves are on
the last level, and leaf `first_leaf + b` is bucket b, which holds 64 points of the sorted cloud.
One vector operation measures a whole bucket, or the boxes of all the children of a node.

Rounding is monotonic, and a box is measured with the same operations as a point. So the distance
to a box never exceeds the distance to a point inside it, and skipping by boxes is exact.
"""

from typing import Any, NamedTuple

import numpy as np

from ..checks import COORDINATE_LIMIT
from .curve import RECORD, sort_points
from .jit import allocating, inline, routine
from .vector import bits, greatest, least, load, maximum, minimum, store, strided

BUCKET = 64
FANOUT = 16
MOST_LEVELS = 8  # 16**7 buckets hold more points than an int32 can index.
INFINITY = 0x7F800000  # The bits of float32 infinity: farther than any pair of valid points.
_LIMIT = int(np.float32(COORDINATE_LIMIT).view(np.int32))

Point = tuple[float, float, float]


class Tree(NamedTuple):
    size: int
    first_leaf: int
    buckets: np.ndarray  # [buckets, 4, 64]: x, y, z and index bits. Padding lies at infinity.
    boxes: np.ndarray  # [first_leaf, 6, 16]: the low and high corners of each node's children.
    lowest: np.ndarray  # [nodes]: the lowest point index under each node.


@inline
def _squared_norm(x: Any, y: Any, z: Any) -> Any:
    return bits(x * x + y * y + z * z)


@inline
def point_distances(tree: Tree, bucket: int, point: Point) -> Any:
    """The bits of the squared distances from `point` to a bucket's 64 points."""
    at = bucket * RECORD * BUCKET
    return _squared_norm(
        load(tree.buckets, at, BUCKET) - point[0],
        load(tree.buckets, at + BUCKET, BUCKET) - point[1],
        load(tree.buckets, at + 2 * BUCKET, BUCKET) - point[2],
    )


@inline
def point_indices(tree: Tree, bucket: int) -> Any:
    """The indices in the cloud of a bucket's 64 points."""
    return bits(load(tree.buckets, (bucket * RECORD + 3) * BUCKET, BUCKET))


@inline
def _box_offsets(boxes: np.ndarray, row: int, coordinate: float) -> Any:
    low, high = load(boxes, row * FANOUT, FANOUT), load(boxes, (row + 3) * FANOUT, FANOUT)
    return maximum(minimum(high, coordinate), low) - coordinate


@inline
def box_distances(tree: Tree, node: int, point: Point) -> Any:
    """The bits of the squared distances to a node's 16 children; INFINITY for absent ones."""
    return _squared_norm(
        _box_offsets(tree.boxes, 6 * node, point[0]),
        _box_offsets(tree.boxes, 6 * node + 1, point[1]),
        _box_offsets(tree.boxes, 6 * node + 2, point[2]),
    )


@inline
def _set_extent(tree: Tree, node: int, axis: int, lows: Any, highs: Any) -> None:
    parent, lane = (node - 1) >> 4, (node - 1) & (FANOUT - 1)
    tree.boxes[parent, axis, lane] = least(lows)
    tree.boxes[parent, axis + 3, lane] = greatest(highs)


@routine
def _fill_leaves(tree: Tree) -> bool:
    """Turn each 64 records into a bucket in place, and box it. False if a point is not valid."""
    buckets = tree.buckets
    for spare in range(tree.size, len(buckets) * BUCKET):  # Repeats leave the box as it is.
        store(buckets, RECORD * spare, load(buckets, RECORD * (tree.size - 1), RECORD))
    for bucket in range(len(buckets)):
        at, leaf = bucket * RECORD * BUCKET, tree.first_leaf + bucket
        records = load(buckets, at, 256)
        if greatest(bits(records) & 0x7FFFFFFF) > _LIMIT:
            return False
        store(buckets, at, strided(records, 0, RECORD))
        store(buckets, at + BUCKET, strided(records, 1, RECORD))
        store(buckets, at + 2 * BUCKET, strided(records, 2, RECORD))
        store(buckets, at + 3 * BUCKET, strided(records, 3, RECORD))
        for axis in range(3):
            coordinates = load(buckets, at + axis * BUCKET, BUCKET)
            _set_extent(tree, leaf, axis, coordinates, coordinates)
        tree.lowest[leaf] = least(point_indices(tree, bucket))
    for spare in range(tree.size, len(buckets) * BUCKET):
        buckets[-1, 0, spare % BUCKET] = np.inf
    return True


@inline
def _clear_children(tree: Tree, node: int) -> None:
    for lane in range(FANOUT):
        tree.lowest[FANOUT * node + 1 + lane] = 0x7FFFFFFF
        for axis in range(3):
            tree.boxes[node, axis, lane], tree.boxes[node, axis + 3, lane] = np.inf, -np.inf


@routine
def _fill_branches(tree: Tree, first: int, last: int) -> None:
    """Box every ancestor of the nodes from `first` to `last`, which are one level."""
    while first > 1:
        first, last = (first - 1) // FANOUT, (last - 1) // FANOUT
        _clear_children(tree, (last - 1) // FANOUT)
        for node in range(first, last + 1):
            tree.lowest[node] = least(load(tree.lowest, FANOUT * node + 1, FANOUT))
            for axis in range(3):
                lows = load(tree.boxes, (6 * node + axis) * FANOUT, FANOUT)
                highs = load(tree.boxes, (6 * node + axis + 3) * FANOUT, FANOUT)
                _set_extent(tree, node, axis, lows, highs)


@allocating
def aligned_words(count: int) -> np.ndarray:
    """An uninitialised int32 array that starts on a cache line."""
    words = np.empty(count + 16, np.int32)
    skip = -np.intp(words.ctypes.data) % 64 // 4
    return words[skip : skip + count]


@allocating
def build(xyz: np.ndarray) -> tuple[Tree, bool]:
    """Index xyz[N, 3]. The flag is False, and the tree unusable, if a coordinate is not valid."""
    count = (len(xyz) + BUCKET - 1) // BUCKET
    first_leaf, leaves = 1, FANOUT
    while leaves < count:
        first_leaf, leaves = first_leaf + leaves, leaves * FANOUT
    last_leaf = first_leaf + count - 1
    last_parent = (last_leaf - 1) // FANOUT

    words = aligned_words(count * BUCKET * RECORD)
    sort_points(xyz, words.reshape(count * BUCKET, RECORD))
    tree = Tree(
        len(xyz),
        first_leaf,
        words.view(np.float32).reshape(count, RECORD, BUCKET),
        aligned_words(first_leaf * 6 * FANOUT).view(np.float32).reshape(first_leaf, 6, FANOUT),
        np.empty(FANOUT * (last_parent + 1) + 1, np.int32),
    )
    _clear_children(tree, last_parent)
    valid = _fill_leaves(tree)
    _fill_branches(tree, first_leaf, last_leaf)
    return tree, valid
