"""The projectors, which turn the encoder's streams into the decoder's prefix."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from .config import TowerConfig
from .encoder import Features


def _mlp(config: TowerConfig, hidden_size: int, *, norms: bool, width: int = 0) -> nn.Sequential:
    widths = [width or config.width, *config.projector_widths]
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), *[nn.LayerNorm(outputs)] * norms, nn.GELU()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], hidden_size))


class StreamProjector(nn.Module):
    """An MLP on each token, then learned prompt tokens."""

    def __init__(self, config: TowerConfig, hidden_size: int, offsets: int = 0) -> None:
        super().__init__()
        self.offsets = nn.Parameter(torch.randn(offsets, config.width) * 0.7) if offsets else None
        self.mlp = _mlp(config, hidden_size, norms=True)
        self.prompt = nn.Parameter(torch.zeros(1, config.prompt_tokens, hidden_size))

    def forward(self, tokens: Tensor) -> Tensor:
        if self.offsets is not None:
            tokens = tokens + self.offsets[: tokens.shape[1]]
        tokens = self.mlp(tokens)
        return torch.cat([tokens, self.prompt.to(tokens.dtype).expand(len(tokens), -1, -1)], dim=1)


def pool_regions(tokens: Tensor, centres: Tensor, count: int) -> Tensor:
    """Average each patch into the nearest of the first `count` centres.

    Any leading run of a farthest point sample is itself one, so the regions cover the object.
    """
    distances = (centres[:, :count, None] - centres[:, None]).square().sum(-1)
    regions = torch.arange(count, device=tokens.device)[:, None]
    members = (distances.argmin(1, keepdim=True) == regions).to(tokens.dtype)
    return members / members.sum(-1, keepdim=True).clamp(min=1) @ tokens


class Projector(nn.Module):
    """The prefix is the position stream, the local stream, the global one, then any views."""

    def __init__(self, config: TowerConfig, hidden_size: int) -> None:
        super().__init__()
        self.config = config
        self.position = StreamProjector(config, hidden_size)
        self.local = StreamProjector(config, hidden_size)
        self.queries = StreamProjector(config, hidden_size, config.queries * config.query_offsets)
        self.parts = nn.Linear(len(config.parts), config.width) if config.parts else None
        self.confidence = nn.Linear(1, config.width) if config.reads_confidence else None
        self.views = None
        if config.view_tokens:
            self.views = _mlp(config, hidden_size, norms=True, width=config.view_width)

    def pool(self, features: Features) -> Features:
        """Reduce the patches to one a region. It has no weights, and a second call does nothing."""
        count, centres = self.config.pooled_tokens, features.centres
        if count is None or count == centres.shape[1]:
            return features
        return features._replace(
            centres=centres[:, :count],
            position=pool_regions(features.position, centres, count),
            local=pool_regions(features.local, centres, count),
        )

    def forward(self, features: Features) -> Tensor:
        _, position, local, queries, parts, confidence, views = self.pool(features)
        if self.parts is not None and parts is not None:
            margin = self.config.part_gain * (parts - self.config.part_threshold)
            local = local + self.parts(margin)[:, None]
        if self.confidence is not None and confidence is not None:
            margin = self.config.confidence_gain * (confidence - self.config.sure_probability)
            margin = margin.tanh()[:, None, None] / 2
            queries = torch.cat([queries[:, :1] + self.confidence(margin), queries[:, 1:]], dim=1)
        streams = [self.position(position), self.local(local), self.queries(queries)]
        if self.views is not None:
            # A bare cloud comes with no views.
            shape = len(queries), self.config.view_tokens, self.config.view_width
            streams.append(
                self.views(queries.new_zeros(shape) if views is None else views * shape[2] ** 0.5)
            )
        return torch.cat(streams, dim=1)


class SingleProjector(nn.Module):
    """Point-BERT's: one MLP, on the class token and then the patches."""

    def __init__(self, config: TowerConfig, hidden_size: int) -> None:
        super().__init__()
        self.mlp = _mlp(config, hidden_size, norms=False)

    def forward(self, features: Features) -> Tensor:
        return self.mlp(torch.cat([features.queries, features.local], dim=1))
