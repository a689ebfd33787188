"""Everything before the decoder: encoder, projectors and the embedding head."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..shapes import Source, load_cloud
from .config import TowerConfig
from .encoder import PointBertEncoder, ReConEncoder
from .projector import Projector, SingleProjector


def model_input(source: Source, config: TowerConfig, up: str | None = None) -> Tensor:
    """A file or array as the [points, 6] cloud that a model takes."""
    cloud = load_cloud(source, config.points, up=up)
    points = torch.from_numpy(cloud.points)
    if not cloud.has_color:
        points[:, 3:] = config.color_fill
    return points


class EmbeddingHead(nn.Module):
    """Places a shape in a text encoder's space, where it can be compared with any words."""

    label_embeddings: Tensor

    def __init__(self, config: TowerConfig) -> None:
        super().__init__()
        self.text_encoder = str(config.text_encoder)
        self.linear = nn.Linear(config.width, config.embedding_width)
        self.log_scale = nn.Parameter(torch.tensor(math.log(30.0)))
        # Stored, so that ranking the model's own labels needs no text encoder.
        self.register_buffer(
            "label_embeddings", torch.zeros(len(config.labels), config.embedding_width)
        )

    def forward(self, queries: Tensor) -> Tensor:
        """A unit vector for each global query: [B, queries, embedding_width]."""
        return F.normalize(self.linear(queries).float(), dim=-1)

    def embedding(self, queries: Tensor) -> Tensor:
        """One unit vector for each shape."""
        return F.normalize(self(queries).mean(1), dim=-1)

    def logits(self, embeddings: Tensor, texts: Tensor) -> Tensor:
        return embeddings @ texts.float().T * self.log_scale.float().exp()

    def probabilities(self, queries: Tensor, texts: Tensor) -> Tensor:
        """How well each of the [T, embedding_width] texts names each shape: [B, T]."""
        return self.logits(self(queries).mean(1), texts).softmax(-1)


class PointTower(nn.Module):
    def __init__(self, config: TowerConfig, hidden_size: int) -> None:
        super().__init__()
        recon = config.encoder == "recon"
        self.encoder = (ReConEncoder if recon else PointBertEncoder)(config)
        self.projector = (Projector if recon else SingleProjector)(config, hidden_size)
        self.head = EmbeddingHead(config) if config.text_encoder else None

    def forward(self, points: Tensor) -> Tensor:
        """[B, N, 6] clouds to their [B, prefix_length, hidden_size] prefixes."""
        return self.projector(self.encoder(points))
