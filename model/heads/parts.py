"""The head that finds doors, drawers and other parts, as boxes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...kernels.group import group
from ..config import TowerConfig
from ..layers import LocalBlock, PatchEmbedder, mlp

#: A box's half-size is at least this, so that a part with no thickness still has a volume.
THINNEST = 0.004


class Votes(NamedTuple):
    """What each seed point says of the part that it lies on."""

    seeds: Tensor  # [B, seeds, 3]
    logits: Tensor  # [B, seeds, names]
    boxes: Tensor  # [B, seeds, names, 2, 3]

    @property
    def presence(self) -> Tensor:
        """[B, names]: the best score for each kind of part."""
        return self.logits.amax(1).sigmoid()


class PartHead(nn.Module):
    """Parts are smaller than the encoder's patches, so it reads finer ones beside them."""

    def __init__(self, config: TowerConfig) -> None:
        super().__init__()
        self.config, width = config, config.part_width
        self.patches = PatchEmbedder([16, 32, 48], width)
        self.position = mlp(9, width, width)
        self.context = mlp(2 * config.width, width, width)
        self.blocks = nn.ModuleList(LocalBlock(width, 2) for _ in range(config.part_depth))
        self.out = nn.Sequential(nn.LayerNorm(width), mlp(width, 128, 7 * len(config.parts)))

    def forward(self, points: Tensor, centres: Tensor, local: Tensor, whole: Tensor) -> Votes:
        """`centres` and `local` are the encoder's patches, and `whole` is its naming query."""
        count = min(self.config.part_seeds, points.shape[1])
        seeds, patches = group(points, count, self.config.part_neighbours)
        patches = patches * patches.new_tensor([8, 8, 8, 1, 1, 1])
        nearest = (seeds[:, :, None] - centres[:, None]).square().sum(-1).argmin(-1)
        context = self.context(torch.cat([local, whole[:, None].expand_as(local)], dim=-1))
        # Parts often run to the object's edge, so each seed is told how far that is.
        edges = seeds - points[..., :3].amin(1, True), points[..., :3].amax(1, True) - seeds
        position = self.position(torch.cat([seeds, *edges], dim=-1) * 3)
        tokens = self.patches(patches) + context.take_along_dim(nearest[..., None], 1) + position
        for block in self.blocks:
            tokens = block(tokens)
        out = self.out(tokens).float().unflatten(-1, (-1, 7))
        half = THINNEST + (out[..., 4:] - 2.5).clamp(max=0.5).exp()
        centre = seeds[:, :, None] + out[..., 1:4] * (half.detach() + 0.01)
        return Votes(seeds, out[..., 0] - 3, torch.stack([centre - half, centre + half], dim=-2))


def overlap(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of [..., 2, 3] boxes, with broadcasting."""
    low = first[..., 0, :].maximum(second[..., 0, :])
    high = first[..., 1, :].minimum(second[..., 1, :])
    shared = (high - low).clamp(min=0).prod(-1)
    volumes = sum((box[..., 1, :] - box[..., 0, :]).prod(-1) for box in (first, second))
    return shared / (volumes - shared)


def count_votes(logits: Tensor, boxes: Tensor, threshold: float) -> list[tuple[int, Tensor]]:
    """One object's parts, surest first: the index of each one's name, and its [2, 3] box."""
    seeds, names = (logits.sigmoid() >= threshold).nonzero(as_tuple=True)
    scores, boxes = logits[seeds, names].sigmoid(), boxes[seeds, names]
    parts, left = [], torch.ones_like(names, dtype=torch.bool)
    while left.any():
        best = (scores * left).argmax()
        overlaps = overlap(boxes[best], boxes) * (names == names[best]) * left
        weights = scores * (overlaps > 0.3)
        parts.append((int(names[best]), torch.tensordot(weights / weights.sum(), boxes, 1)))
        left &= overlaps < 0.1
    return parts
