"""The contract in plain PyTorch. It is slow, and the other paths must match it bit for bit."""

import torch
from torch import Tensor

from .checks import check_coordinates, present


def _squared_distances(points: Tensor, point: Tensor) -> Tensor:
    """[B, N] from points[B, N, C] to point[B, C]. Subtracting first avoids cancellation."""
    x, y, z = (points[..., :3] - point[:, None, :3]).unbind(2)
    return x * x + y * y + z * z


def _batch(points: Tensor) -> Tensor:
    return torch.arange(len(points), device=points.device)


def sample(points: Tensor, count: int, lengths: Tensor | None, start: int) -> Tensor:
    """Take `start`, then always the unchosen point farthest from all those chosen."""
    check_coordinates(points, lengths)
    batch, open_ = _batch(points), present(points, lengths)
    gaps = torch.full_like(points[..., 0], torch.inf)
    chosen = [torch.full_like(batch, start)]
    while len(chosen) < count:
        open_[batch, chosen[-1]] = False
        gaps = gaps.minimum(_squared_distances(points, points[batch, chosen[-1]]))
        chosen.append(gaps.where(open_, -1).argmax(1))  # argmax takes the first of equals.
    return torch.stack(chosen, 1)


def search(points: Tensor, queries: Tensor, k: int, lengths: Tensor | None) -> Tensor:
    """For each query, the first k points in a stable sort by distance."""
    check_coordinates(points, lengths)
    check_coordinates(queries)
    real = present(points, lengths)
    neighbours = points.new_empty(*queries.shape[:2], k, dtype=torch.int64)
    for m, query in enumerate(queries.unbind(1)):
        distances = _squared_distances(points, query).where(real, torch.inf)
        neighbours[:, m] = distances.argsort(dim=1, stable=True)[:, :k]
    return neighbours


def gather(points: Tensor, samples: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
    """The centres at samples[B, M], and the points at neighbours[B, M, k] with xyz centred."""
    batch = _batch(points)[:, None]
    centres = points[batch, samples, :3]
    patches = points[batch[..., None], neighbours]
    patches[..., :3] -= centres[:, :, None]
    return centres.contiguous(), patches.contiguous()


def group(
    points: Tensor, count: int, k: int, lengths: Tensor | None, start: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Centres and patches, then the indices of each."""
    samples = sample(points, count, lengths, start)
    neighbours = search(points, points[_batch(points)[:, None], samples], k, lengths)
    return *gather(points, samples, neighbours), samples, neighbours
