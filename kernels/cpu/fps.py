"""Farthest point sampling on the tree.

A point's gap is its squared distance to the nearest sample. Each node keeps the key of the
farthest point under it: the gap's bits above the complement of the index, so that the largest key
is the widest gap and, among equal gaps, the lowest index. A new sample can narrow gaps only in
boxes that are nearer to it than their widest gap, and only those are visited.
"""

import numpy as np

from .jit import allocating, inline, routine
from .tree import (
    BUCKET,
    FANOUT,
    INFINITY,
    Point,
    Tree,
    aligned_words,
    box_distances,
    point_distances,
    point_indices,
)
from .vector import bitmask, bits, greatest, load, lowest_bit, minimum, pack, store, strided

_LAST_INDEX = 0x7FFFFFFF


@inline
def _add_sample(
    tree: Tree, point: Point, gaps: np.ndarray, keys: np.ndarray, queue: np.ndarray
) -> int:
    """Narrow the gaps around a new sample, and return the root's key. Node i's is keys[i - 1]."""
    queue[0] = 0
    visited, queued = 0, 1
    while visited < queued and queue[visited] < tree.first_leaf:
        node = np.intp(queue[visited])
        visited += 1
        widest = strided(bits(load(keys, FANOUT * node, FANOUT)), 1, 2)
        reached = bitmask(box_distances(tree, node, point) < widest)
        while reached:
            queue[queued] = FANOUT * node + 1 + lowest_bit(reached)
            queued += 1
            reached &= reached - 1

    for position in range(visited, queued):
        leaf = np.intp(queue[position])
        bucket = leaf - tree.first_leaf
        gap = minimum(load(gaps, bucket * BUCKET, BUCKET), point_distances(tree, bucket, point))
        store(gaps, bucket * BUCKET, gap)
        keys[np.uintp(leaf - 1)] = greatest(pack(gap, point_indices(tree, bucket) ^ _LAST_INDEX))

    for position in range(visited - 1, 0, -1):
        node = np.intp(queue[position])
        keys[np.uintp(node - 1)] = greatest(load(keys, FANOUT * node, FANOUT))
    return greatest(load(keys, 0, FANOUT))


@routine
def _sample_distinct(
    tree: Tree,
    xyz: np.ndarray,
    gaps: np.ndarray,
    keys: np.ndarray,
    queue: np.ndarray,
    out: np.ndarray,
) -> int:
    """Fill out[1:] until every gap is zero, and return how much of `out` is filled."""
    chosen = out[0]
    for step in range(1, len(out)):
        point = xyz[chosen, 0], xyz[chosen, 1], xyz[chosen, 2]
        farthest = _add_sample(tree, point, gaps, keys, queue)
        if farthest >> 32 == 0:
            return step
        out[step] = chosen = ~farthest & _LAST_INDEX
    return len(out)


@allocating
def sample(tree: Tree, xyz: np.ndarray, start: int, out: np.ndarray) -> None:
    """Fill `out` with the indices of farthest point samples of xyz[N, 3], from `start`."""
    gaps = aligned_words(len(tree.buckets) * BUCKET)
    gaps[: tree.size] = INFINITY
    gaps[tree.size :] = 0
    keys = aligned_words(2 * len(tree.lowest)).view(np.int64)
    keys[:] = INFINITY << 32
    first, last = tree.first_leaf, tree.first_leaf + len(tree.buckets) - 1
    while first:  # The absent nodes that end each level have no gap.
        keys[last : (last + FANOUT - 1) // FANOUT * FANOUT] = 0
        first, last = (first - 1) // FANOUT, (last - 1) // FANOUT

    out[0] = start
    filled = _sample_distinct(tree, xyz, gaps, keys, np.empty(len(keys), np.uint32), out)

    if filled < len(out):  # Only copies of samples remain. They all tie, so take them in order.
        gaps[:] = 0
        for step in range(filled):
            gaps[out[step]] = 1
        index = 0
        for step in range(filled, len(out)):
            while gaps[index]:
                index += 1
            out[step] = index
            index += 1
