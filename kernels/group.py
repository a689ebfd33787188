"""Grouping of clouds into centred neighbourhoods."""

from torch import Tensor

from . import ops


def group(
    points: Tensor, count: int, k: int, lengths: Tensor | None = None, start: int = 0
) -> tuple[Tensor, Tensor]:
    """Take `count` farthest point samples, and the `k` nearest points around each, in one step.

    The arguments are those of `farthest_point_sample` and `knn`.

    Returns:
        Centres [B, count, 3] and neighbourhoods [B, count, k, C], in the type of `points` and
        differentiable with respect to them. A neighbourhood's x, y and z are relative to its
        centre, and its other channels are unchanged.
    """
    centres, neighbourhoods, _, _ = ops.group(points, count, k, lengths, start)
    return centres, neighbourhoods
