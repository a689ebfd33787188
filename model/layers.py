"""The layers that both encoders are built from."""

import torch.nn.functional as F
from torch import Tensor, nn


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def _attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    query, key, value = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (query, key, value))
    return F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


def _patch_max(points: Tensor) -> Tensor:
    """[B, groups, k, C] to [B, groups, 1, C]. Channels-last pooling is vectorised; `max` is not."""
    if points.is_cuda:
        return points.amax(2, keepdim=True)
    return F.max_pool2d(points.permute(0, 3, 1, 2), (1, points.shape[2])).permute(0, 2, 3, 1)


class PatchEmbedder(nn.Module):
    """A two-stage PointNet: [B, groups, k, 6] neighbourhoods to [B, groups, width] tokens."""

    def __init__(self, widths: list[int], width: int) -> None:
        super().__init__()
        first, second, mixed = widths
        self.per_point = nn.Sequential(
            nn.Linear(6, first), nn.BatchNorm1d(first), nn.ReLU(True), nn.Linear(first, second)
        )
        self.mix = nn.Linear(2 * second, mixed)
        self.out = nn.Sequential(nn.BatchNorm1d(mixed), nn.ReLU(True), nn.Linear(mixed, width))

    def forward(self, patches: Tensor) -> Tensor:
        shape = patches.shape[:3]
        points = self.per_point(patches.flatten(0, 2)).unflatten(0, shape)
        # `mix` acts on [pooled, per-point]. Its pooled half is the same across a patch, so it is
        # computed once a patch rather than once a point.
        on_pooled, on_points = self.mix.weight.chunk(2, dim=1)
        pooled = F.linear(_patch_max(points), on_pooled, self.mix.bias)
        mixed = F.linear(points, on_points) + pooled
        return _patch_max(self.out(mixed.flatten(0, 2)).unflatten(0, shape)).squeeze(2)


class _Block(nn.Module):
    """What both pre-norm blocks have besides the projections into attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.attention_out = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = mlp(width, 4 * width, width)

    def update(self, tokens: Tensor, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        tokens = tokens + self.attention_out(_attend(query, key, value, self.heads))
        return tokens + self.mlp(self.mlp_norm(tokens))


class LocalBlock(_Block):
    def __init__(self, width: int, heads: int, *, qkv_bias: bool = True) -> None:
        super().__init__(width, heads)
        self.qkv = nn.Linear(width, 3 * width, qkv_bias)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.update(tokens, *self.qkv(self.attention_norm(tokens)).chunk(3, dim=-1))


class GlobalBlock(_Block):
    """Queries attend to the local tokens, never to each other. One norm serves both sides."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__(width, heads)
        self.q = nn.Linear(width, width)
        self.kv = nn.Linear(width, 2 * width)

    def forward(self, queries: Tensor, local: Tensor) -> Tensor:
        key, value = self.kv(self.attention_norm(local)).chunk(2, dim=-1)
        return self.update(queries, self.q(self.attention_norm(queries)), key, value)
