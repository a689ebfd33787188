"""Brute-force sampling and search on the CPU."""

import numpy as np
from numba import njit

_compiled = njit(cache=True, nogil=True, error_model="numpy")


@_compiled
def _distances(xyz: np.ndarray, x: float, y: float, z: float, out: np.ndarray) -> None:
    xs, ys, zs = xyz[0], xyz[1], xyz[2]
    for i in range(len(out)):
        u, v, w = xs[i] - x, ys[i] - y, zs[i] - z
        out[i] = u * u + v * v + w * w


@_compiled
def sample(xyz: np.ndarray, lengths: np.ndarray, start: int, out: np.ndarray) -> None:
    """Fill out[B, count] with farthest point samples of xyz[B, 3, N]."""
    for b in range(len(xyz)):
        cloud = xyz[b]
        distance = np.empty(lengths[b], np.float32)
        bits = distance.view(np.int32)
        gap = np.full(lengths[b], 0x7FFFFFFF, np.int32)
        chosen = start
        for step in range(out.shape[1]):
            out[b, step] = chosen
            gap[chosen] = -1
            _distances(cloud, cloud[0, chosen], cloud[1, chosen], cloud[2, chosen], distance)
            widest = np.int32(-1)
            for i in range(len(gap)):
                gap[i] = min(gap[i], bits[i])
                widest = max(widest, gap[i])
            chosen = 0
            while gap[chosen] != widest:
                chosen += 1


@_compiled
def search(xyz: np.ndarray, lengths: np.ndarray, queries: np.ndarray, out: np.ndarray) -> None:
    """Fill out[B, M, k] with the nearest points of xyz[B, 3, N] to queries[B, M, 3]."""
    k = out.shape[2]
    for b in range(len(xyz)):
        distance = np.empty(lengths[b], np.float32)
        bits = distance.view(np.int32)
        keys = np.empty(lengths[b], np.int64)
        least = np.empty(2 * k, np.int32)
        for m in range(out.shape[1]):
            _distances(xyz[b], queries[b, m, 0], queries[b, m, 1], queries[b, m, 2], distance)
            least[:] = 0x7FFFFFFF
            for first in range(0, len(bits), 2 * k):
                row = bits[first : first + 2 * k]
                for i in range(len(row)):
                    least[i] = min(least[i], row[i])
            bound = 0x7FFFFFFF
            for value in least:
                below = 0
                for i in range(len(least)):
                    below += least[i] <= value
                bound = min(bound, value if below >= k else bound)
            kept = 0
            for i in range(len(bits)):
                if bits[i] <= bound:
                    keys[kept] = np.int64(bits[i]) << 32 | i
                    kept += 1
            for i in range(kept):
                rank = 0
                for j in range(kept):
                    rank += keys[j] < keys[i]
                if rank < k:
                    out[b, m, rank] = keys[i] & 0xFFFFFFFF
