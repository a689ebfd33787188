"""Nearest neighbour search on the tree.

A point's key is the bits of its squared distance above its index, so keys are distinct and the k
smallest are the answer, ties included. The search walks the boxes nearest first and pools every
key under a bound. When the pool fills, the bound drops to a key that has at least k - 1 below it.
Only the last few survivors are sorted. Counting does the work of a heap, with no branches.
"""

from typing import Any

import numpy as np

from .jit import allocating, inline, routine
from .tree import (
    BUCKET,
    FANOUT,
    INFINITY,
    MOST_LEVELS,
    Point,
    Tree,
    box_distances,
    point_distances,
    point_indices,
)
from .vector import append_up_to, lane_numbers, least, load, pack, store, where

_LANES = 16
_NO_BOUND = (INFINITY << 32) - 1  # Admits every point, but no padding and no absent box.
_ABOVE_ALL = (1 << 63) - 1
_MOST_TO_RANK = 2048  # Sorting by rank is quadratic, and loses beyond this many keys.


@inline
def _ranks(keys: Any, pool: np.ndarray, size: int) -> Any:
    """For each lane of `keys`, how many of pool[:size] are smaller."""
    ranks = keys & 0
    for i in range(size):
        ranks = where(keys > pool[i], ranks + 1, ranks)
    return ranks


@inline
def _thin(pool: np.ndarray, size: int, k: int, bound: int, spare: np.ndarray) -> tuple[int, int]:
    """Lower the bound to the best of 16 pivots, and drop the keys above it."""
    for lane in range(_LANES):
        spare[lane] = pool[np.uintp(lane * size >> 4)]
    pivots = load(spare, 0, _LANES)
    bound = least(where(_ranks(pivots, pool, size) > k - 2, pivots, bound))
    store(pool, size, pivots & 0 | _ABOVE_ALL)
    kept = 0
    for first in range(0, size, _LANES):
        keys = load(pool, first, _LANES)
        kept = append_up_to(pool, kept, keys, bound)
    return kept, bound


@routine
def _sort(pool: np.ndarray, size: int, out: np.ndarray) -> None:
    """Write pool[:size] to `out` in ascending order."""
    if size <= _MOST_TO_RANK:
        for first in range(0, size, _LANES):
            store(out, size, _ranks(load(pool, first, _LANES), pool, size))
            for lane in range(min(_LANES, size - first)):
                out[np.uintp(out[np.uintp(size + lane)])] = pool[np.uintp(first + lane)]
        return
    for i in range(size):
        out[i] = pool[i]
    stride = size
    while stride > 1:  # Shell sort
        stride = max(stride * 5 // 11, 1)
        for i in range(stride, size):
            key, place = out[i], i
            while place >= stride and out[place - stride] > key:
                out[place] = out[place - stride]
                place -= stride
            out[place] = key


@inline
def _pool_limit(k: int) -> int:
    return max(2 * k, k + _LANES)


@inline
def _collect(
    tree: Tree, query: Point, k: int, pool: np.ndarray, spare: np.ndarray, unvisited: np.ndarray
) -> tuple[int, int]:
    """Pool a few more keys than the k smallest, and return their number and their bound.

    unvisited[level] has the distances to the children of that level's open node, with the lane in
    the low bits so that one minimum finds both. That only rounds a distance down, which is safe.
    """
    size, bound = 0, _NO_BOUND
    node = level = 0
    lanes = lane_numbers(FANOUT)
    children = box_distances(tree, node, query) & -FANOUT | lanes
    while True:
        nearest = least(children)
        if nearest & -FANOUT > bound >> 32:
            if level == 0:
                return size, bound
            node, level = (node - 1) >> 4, level - 1
            children = load(unvisited, level * FANOUT, FANOUT)
            continue
        children = where(children > nearest, children, INFINITY)
        child = FANOUT * node + 1 + (nearest & (FANOUT - 1))
        if (nearest & -FANOUT) << 32 | tree.lowest[np.uintp(child)] > bound:
            continue  # A pile of duplicates, all of which would lose the tie.
        if child < tree.first_leaf:
            store(unvisited, level * FANOUT, children)
            node, level = child, level + 1
            children = box_distances(tree, node, query) & -FANOUT | lanes
            continue
        bucket = child - tree.first_leaf
        keys = pack(point_distances(tree, bucket, query), point_indices(tree, bucket))
        size = append_up_to(pool, size, keys, bound)
        if size >= _pool_limit(k):
            size, bound = _thin(pool, size, k, bound, spare)
            if size >= _pool_limit(k):  # The pivots were unlucky.
                _sort(pool, size, spare)
                for i in range(k):
                    pool[i] = spare[i]
                size, bound = k, spare[k - 1]


@routine
def _search_each(
    tree: Tree,
    queries: np.ndarray,
    pool: np.ndarray,
    spare: np.ndarray,
    unvisited: np.ndarray,
    out: np.ndarray,
) -> None:
    k = out.shape[1]
    for m in range(len(queries)):
        query = queries[m, 0], queries[m, 1], queries[m, 2]
        size, bound = _collect(tree, query, k, pool, spare, unvisited)
        if size > k + _LANES:
            size, bound = _thin(pool, size, k, bound, spare)
        _sort(pool, size, spare)
        for i in range(k):
            out[m, i] = spare[i] & 0xFFFFFFFF


@allocating
def search(tree: Tree, queries: np.ndarray, out: np.ndarray) -> None:
    """Fill out[M, k] with the indices of the points nearest to queries[M, 3], nearest first."""
    room = _pool_limit(out.shape[1]) + BUCKET + _LANES
    pool, spare = np.empty(room, np.int64), np.empty(room, np.int64)
    _search_each(tree, queries, pool, spare, np.empty(MOST_LEVELS * FANOUT, np.int32), out)
