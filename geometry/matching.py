"""Which items are the same, and which are connected."""

import math

import numpy as np

from .jit import compiled


@compiled
def first_equal(keys: np.ndarray) -> np.ndarray:
    """For each key, the index of the first that equals it."""
    bits = int(math.log2(len(keys) * 1.3 + 2)) + 1
    table, first = np.full(1 << bits, -1, np.int32), np.empty(len(keys), np.int32)
    for i, key in enumerate(keys):
        slot = np.int64(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - bits))
        while table[slot] >= 0 and keys[table[slot]] != key:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = i
        first[i] = table[slot]
    return first


@compiled
def components(count: int, pairs: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """Numbers from 0 for `count` items, equal for each of the `pairs` that is `joined`."""
    parent = np.arange(count, dtype=np.int32)
    for i in range(len(pairs)):
        if joined[i]:
            a, b = pairs[i, 0], pairs[i, 1]
            while parent[a] != a:
                parent[a] = parent[parent[a]]
                a = parent[a]
            while parent[b] != b:
                parent[b] = parent[parent[b]]
                b = parent[b]
            parent[max(a, b)] = min(a, b)
    found = 0
    for i in range(count):
        if parent[i] == i:
            parent[i], found = found, found + 1
        else:
            parent[i] = parent[parent[i]]
    return parent
