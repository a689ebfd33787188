"""Farthest point sampling."""

import torch
from torch import Tensor

from . import cpu
from .checks import checked


def farthest_point_sample(
    points: Tensor, count: int, lengths: Tensor | None = None, start: int = 0
) -> Tensor:
    """Return the indices [B, count] of well-spread points of points[B, N, C]."""
    out = torch.empty(len(points), count, dtype=torch.int64)
    cpu.sample(*checked(points, lengths, max(count, start + 1)), start, out.numpy())
    return out
