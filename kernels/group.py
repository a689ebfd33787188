"""Grouping of a cloud into centred patches."""

import torch
from torch import Tensor

from .fps import farthest_point_sample
from .knn import knn


def group(points: Tensor, count: int, k: int) -> tuple[Tensor, Tensor]:
    """Return centres [B, count, 3] and their neighbourhoods [B, count, k, C], xyz centred."""
    batch = torch.arange(len(points))[:, None]
    centres = points[batch, farthest_point_sample(points, count), :3]
    patches = points[batch[..., None], knn(points, centres, k)]
    patches[..., :3] -= centres[:, :, None]
    return centres, patches
