"""Nearest neighbour search."""

from torch import Tensor

from . import ops


def knn(points: Tensor, queries: Tensor, k: int, lengths: Tensor | None = None) -> Tensor:
    """Find the `k` points nearest to each query, exactly.

    Args:
        points: [B, N, C] of any floating-point type, with x, y and z first.
        queries: [B, M, 3] on the same device. Further channels are ignored.
        k: How many to find; at most the number of points in each cloud.
        lengths: [B] integers. Cloud b is points[b, :lengths[b]], and the rest is ignored.

    Returns:
        int64 indices [B, M, k], nearest first. The lowest index wins a tie.
    """
    return ops.search(points, queries, k, lengths)
