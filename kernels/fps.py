"""Farthest point sampling."""

from torch import Tensor

from . import ops


def farthest_point_sample(
    points: Tensor, count: int, lengths: Tensor | None = None, start: int = 0
) -> Tensor:
    """Choose `count` well-spread points from each cloud, exactly and with no repeats.

    Args:
        points: [B, N, C] of any floating-point type, with x, y and z first.
        count: How many to choose; at most the number of points in each cloud.
        lengths: [B] integers. Cloud b is points[b, :lengths[b]], and the rest is ignored.
        start: The index of the first sample.

    Returns:
        int64 indices [B, count]. Each is the point farthest from those before it, and the lowest
        index wins a tie.
    """
    return ops.sample(points, count, lengths, start)
