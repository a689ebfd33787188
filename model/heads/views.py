"""The head that names and tags an object from its views and the point encoder's guess."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..config import ViewConfig

#: The point encoder rules nothing out altogether.
_LEAST_PROBABILITY = 1e-4
#: A kind that the point encoder never learnt counts as one at this rank among those it did.
_UNKNOWN_QUANTILE = 0.9
#: A tag needs this probability within its group, and views with at least this weight.
_TAG_PROBABILITY, _TAG_VIEW_WEIGHT = 0.6, 0.8
_ANCHOR_WEIGHT = 0.5
#: In cosine. Most authors face an object towards the first view.
_TRUST_IN_FRONT = 0.005


class Views(NamedTuple):
    embeddings: Tensor  # [views, width]
    #: Between the points that were drawn, or 0 for a mesh.
    spacing: float


class ViewHead(nn.Module):
    word_embeddings: Tensor
    word_tokens: Tensor

    def __init__(self, config: ViewConfig, labels: int, hidden_size: int) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("word_embeddings", torch.zeros(len(config.words), config.width))
        if config.has_word_tokens:
            # Each label as the decoder reads it, unsure and then sure.
            self.register_buffer("word_tokens", torch.zeros(labels, 2, hidden_size))
        self._rows, start = {}, len(config.kinds) + len(config.rejects)
        for group, words in config.finer + config.attributes:
            self._rows[group], start = list(range(start, start + len(words))), start + len(words)

    @property
    def own(self) -> Tensor:
        """The embeddings of the kinds, then of the rejects."""
        return self.word_embeddings[: len(self.config.kinds) + len(self.config.rejects)]

    def weights(self, spacing: float) -> tuple[float, float]:
        """Of the views, and of the point encoder."""
        config = self.config
        views, points = (
            np.interp(spacing, config.spacings, w)
            for w in (config.view_weights, config.point_weights)
        )
        return float(views), float(points)

    def probabilities(self, embeddings: Tensor, words: Tensor) -> Tensor:
        """[views, words]. Their mean lets a view that is sure, such as the front, lead."""
        return (self.config.scale * embeddings @ words.T).softmax(-1)

    def fuse(self, views: Views, words: Tensor, points: Tensor) -> Tensor:
        """Logits for `words`. `points` are the point encoder's probabilities for the first."""
        known = (points + _LEAST_PROBABILITY).log()
        known = F.pad(
            known, (0, len(words) - len(known)), value=float(known.quantile(_UNKNOWN_QUANTILE))
        )
        seen = self.probabilities(views.embeddings, words).mean(0).clamp(min=1e-30).log()
        view_weight, point_weight = self.weights(views.spacing)
        return view_weight * seen + point_weight * known

    def clearest(self, views: Views, kind: int) -> int:
        """The view that looks most like a kind, which is its front where it has one."""
        likeness = views.embeddings @ self.word_embeddings[kind]
        likeness[0] += _TRUST_IN_FRONT
        return int(likeness.argmax())

    def embedding(self, views: Views, probabilities: Tensor) -> Tensor:
        """The views' own, drawn to the likely kinds as far as the point encoder is trusted."""
        kinds = self.word_embeddings[: len(probabilities)]
        anchor = (
            _ANCHOR_WEIGHT
            * self.weights(views.spacing)[1]
            * probabilities
            @ (kinds - kinds.mean(0))
        )
        return F.normalize(F.normalize(views.embeddings.mean(0), dim=0) + anchor, dim=0)

    def tags(self, views: Views, kind: str, has_color: bool) -> list[str]:
        """A finer word for `kind`, and a word of each group of attributes, where one stands out."""
        config, tags = self.config, []
        if self.weights(views.spacing)[0] < _TAG_VIEW_WEIGHT:
            return tags
        groups = [(kind, [config.kinds.index(kind)])] if kind in dict(config.finer) else []
        groups += [(group, []) for group, _ in config.attributes if has_color]
        for group, rivals in groups:
            words = self.word_embeddings[self._rows[group] + rivals]
            best = self.probabilities(views.embeddings, words).mean(0).max(0)
            if best.values >= _TAG_PROBABILITY and best.indices < len(self._rows[group]):
                tags.append(config.words[self._rows[group][best.indices]])
        return tags
