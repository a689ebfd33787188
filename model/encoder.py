"""The point encoders: ReCon++, and the Point-BERT that imported PointLLM models use."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..kernels.fps import farthest_point_sample
from ..kernels.group import group
from ..kernels.knn import knn
from .config import TowerConfig
from .layers import GlobalBlock, LocalBlock, PatchEmbedder, mlp


class Features(NamedTuple):
    centres: Tensor  # [B, groups, 3], in the order sampled
    position: Tensor  # [B, groups, width]
    local: Tensor  # [B, groups, width]
    queries: Tensor  # [B, queries, width]; Point-BERT's one is its class token
    parts: Tensor | None = None  # [B, kinds of part]: the part head's best scores
    confidence: Tensor | None = None  # [B]: the probability of the embedding head's best label
    views: Tensor | None = None  # [B, view_tokens, view_width]: the image model's embeddings


def find_patches(points: Tensor, config: TowerConfig) -> tuple[Tensor, Tensor]:
    """Centres and their centred neighbourhoods, in float32 whatever the weights' type."""
    points = points.float()
    if config.origin_skip is None:
        return group(points, config.groups, config.group_size)
    xyz, clouds = points[..., :3], torch.arange(len(points), device=points.device)[:, None]
    # Sampling starts at the first point, so a point moved onto it is never the farthest.
    skipped = xyz.square().sum(-1, keepdim=True) <= config.origin_skip
    centres = xyz[clouds, farthest_point_sample(xyz[:, :1].where(skipped, xyz), config.groups)]
    patches = points[clouds[..., None], knn(xyz, centres, config.group_size)]
    return centres, patches - F.pad(centres, (0, 3))[:, :, None]


class ReConEncoder(nn.Module):
    """Patches pass through a local branch, which learned global queries read at every layer."""

    def __init__(self, config: TowerConfig) -> None:
        super().__init__()
        self.config = config
        width, heads, layers = config.width, config.heads, range(config.depth)
        self.patches = PatchEmbedder(config.patch_widths, width)
        self.position = mlp(3, config.position_width, width)
        self.queries = nn.Parameter(torch.randn(1, config.queries, width) * 0.1)
        self.local_blocks = nn.ModuleList(LocalBlock(width, heads) for _ in layers)
        self.global_blocks = nn.ModuleList(GlobalBlock(width, heads) for _ in layers)
        self.local_norm = nn.LayerNorm(width)
        self.global_norm = nn.LayerNorm(width)
        # Positions, and offsets within a patch still more, are small beside colours. Unless the
        # first layers start by magnifying them, training is slow to notice shape at all.
        self.patches.per_point.get_parameter("0.weight").data[:, :3] *= 10
        self.position.get_parameter("0.weight").data *= 8

    def forward(self, points: Tensor) -> Features:
        """Encode [B, N, 6] clouds."""
        centres, patches = find_patches(points, self.config)
        local = self.patches(patches.to(self.queries.dtype))
        position = self.position(centres.to(self.queries.dtype))
        queries = self.queries.expand(len(points), -1, -1)
        for local_block, global_block in zip(self.local_blocks, self.global_blocks, strict=True):
            local = local_block(local + position)
            queries = global_block(queries, local)
        return Features(centres, position, self.local_norm(local), self.global_norm(queries))


class PointBertEncoder(nn.Module):
    """ReCon++'s local branch alone, with a class token in front."""

    def __init__(self, config: TowerConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.patches = PatchEmbedder(config.patch_widths, config.patch_output)
        self.widen = nn.Linear(config.patch_output, width)
        self.position = mlp(3, config.position_width, width)
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.class_position = nn.Parameter(torch.randn(1, 1, width))
        self.local_blocks = nn.ModuleList(
            LocalBlock(width, config.heads, qkv_bias=False) for _ in range(config.depth)
        )
        self.local_norm = nn.LayerNorm(width)

    def forward(self, points: Tensor) -> Features:
        centres, patches = find_patches(points, self.config)
        dtype, batch = self.class_token.dtype, (len(points), -1, -1)
        local = self.widen(self.patches(patches.to(dtype)))
        position = self.position(centres.to(dtype))
        tokens = torch.cat([self.class_token.expand(batch), local], dim=1)
        positions = torch.cat([self.class_position.expand(batch), position], dim=1)
        for block in self.local_blocks:
            tokens = block(tokens + positions)
        tokens = self.local_norm(tokens)
        return Features(centres, position, tokens[:, 1:], tokens[:, :1])
