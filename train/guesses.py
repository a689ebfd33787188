"""Teaching the decoder what to say about objects that the encoder does not know.

An encoder is sure and right about its own training set, so that set alone shows the projectors
none of the features that new objects produce. Warped objects and blends do, and since they have no
true label, they take the embedding head's best guess and its doubt.
"""

from dataclasses import replace

import torch
from torch import Tensor

from ..model.tower import PointTower
from .views import View

#: Below this probability, a reply hedges.
SURE = 0.5


@torch.no_grad()
def relabel(tower: PointTower, queries: Tensor, views: list[View]) -> list[View]:
    assert tower.head is not None
    best = tower.head.probabilities(queries.float(), tower.head.label_embeddings).max(1)
    labels = tower.encoder.config.labels
    return [
        replace(view, label=labels[index], sure=chance >= SURE)
        for view, index, chance in zip(
            views, best.indices.tolist(), best.values.tolist(), strict=True
        )
    ]


def blend(queries: Tensor, count: int) -> Tensor:
    """`count` copies of the batch, in which each object is mixed with up to half of another."""
    own = queries.float().repeat(count, 1, 1)
    mixed = own.lerp(own[torch.randperm(len(own))], torch.rand_like(own[:, :1, :1]) / 2)
    return mixed * own.norm(dim=-1, keepdim=True) / mixed.norm(dim=-1, keepdim=True)
