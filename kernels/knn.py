"""Nearest neighbour search."""

import torch
from torch import Tensor

from . import cpu
from .checks import checked


def knn(points: Tensor, queries: Tensor, k: int, lengths: Tensor | None = None) -> Tensor:
    """Return the indices [B, M, k] of the points nearest to queries[B, M, 3], nearest first."""
    out = torch.empty(*queries.shape[:2], k, dtype=torch.int64)
    cpu.search(
        *checked(points, lengths, k), queries.detach().float().contiguous().numpy(), out.numpy()
    )
    return out
