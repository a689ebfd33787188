"""The head that names a shape."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..config import TowerConfig


class EmbeddingHead(nn.Module):
    """Places a shape in a text encoder's space, where it can be compared with any words."""

    label_embeddings: Tensor

    def __init__(self, config: TowerConfig) -> None:
        super().__init__()
        self.config, self.text_encoder = config, str(config.text_encoder)
        self.linear = nn.Linear(config.width, config.embedding_width)
        self.log_scale = nn.Parameter(torch.tensor(math.log(30.0)))
        # Stored, so that ranking the model's own labels needs no text encoder.
        self.register_buffer(
            "label_embeddings", torch.zeros(len(config.labels), config.embedding_width)
        )

    def forward(self, queries: Tensor) -> Tensor:
        """A unit vector for each global query: [B, queries, embedding_width]."""
        return F.normalize(self.linear(queries).float(), dim=-1)

    def naming(self, queries: Tensor) -> Tensor:
        return self(queries[:, : self.config.naming_queries]).mean(1)

    def embedding(self, queries: Tensor) -> Tensor:
        """One unit vector for each shape."""
        own, labels = F.normalize(self.naming(queries), dim=-1), self.label_embeddings.float()
        if not self.config.anchors_embeddings:
            return own
        # Training only tells the labels apart, so a shape's own vector relates poorly to other
        # words. Those of its likely labels relate to them as the text encoder intends.
        anchor = F.normalize(self.probabilities(queries, labels) @ labels, dim=-1)
        return F.normalize(own + anchor, dim=-1)

    def logits(self, embeddings: Tensor, texts: Tensor) -> Tensor:
        return embeddings @ texts.float().T * self.log_scale.float().exp()

    def probabilities(self, queries: Tensor, texts: Tensor) -> Tensor:
        """How well each of the [T, embedding_width] texts names each shape: [B, T]."""
        return (self.logits(self.naming(queries), texts) / self.config.temperature).softmax(-1)

    def best(self, queries: Tensor) -> torch.return_types.max:
        """The probability and index of each shape's likeliest label."""
        return self.probabilities(queries, self.label_embeddings).max(-1)
