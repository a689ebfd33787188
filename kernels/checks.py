"""Input checks shared by the public functions."""

import numpy as np
import torch
from torch import Tensor


def checked(points: Tensor, lengths: Tensor | None, needed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return float32 coordinates [B, 3, N] and lengths [B] for clouds of `needed` points or more."""
    if points.ndim != 3 or points.shape[2] < 3:
        raise ValueError(f"points must have shape [B, N, C >= 3], not {list(points.shape)}")
    xyz = points.detach()[..., :3].float().transpose(1, 2).contiguous().numpy()
    if lengths is None:
        lengths = torch.full((len(points),), points.shape[1])
    if lengths.min() < needed or lengths.max() > points.shape[1]:
        raise ValueError(f"every cloud must have between {needed} and {points.shape[1]} points")
    if not np.isfinite(xyz).all():
        raise ValueError("points hold NaN or infinite coordinates")
    return xyz, lengths.long().numpy()
