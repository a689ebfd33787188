"""Bring any floating-point cloud to the float32 in which distances are measured."""

import torch
from torch import Tensor

from .checks import present


def origin(points: Tensor, lengths: Tensor | None) -> Tensor | None:
    """What to subtract [B, 1, 3] from float64 clouds, so that a distant one keeps its detail.

    An axis moves only if its values all lie within a factor of two of each other. Subtracting one
    of them is then exact (Sterbenz's lemma), so differences between points do not change.
    """
    if points.dtype != torch.float64:
        return None
    xyz = points[..., :3]
    xyz = xyz.where(present(points, lengths)[..., None], xyz[:, :1])
    low, high = xyz.aminmax(dim=1, keepdim=True)
    return low.where((high <= 2 * low) | (low >= 2 * high), 0)


def in_float32(points: Tensor, shift: Tensor | None) -> Tensor:
    """A float32 cloud whose first three channels are the coordinates, less `shift`."""
    if shift is not None:
        return (points[..., :3] - shift).float()
    return points if points.dtype == torch.float32 else points[..., :3].float()
