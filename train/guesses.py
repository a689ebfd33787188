"""Teaching the decoder what to say about objects that the encoder does not know.

An encoder is sure and right about its own training set, so that set alone shows the projectors
none of the features that new objects produce. Warped objects and blends do, and since they have no
true label, they take the embedding head's best guess and its doubt.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..corpus.appearance import PLAIN, TRAITS, Look
from ..corpus.compose import Sight
from ..corpus.objects import CorpusObject
from ..model.tower import PointTower, rescaled
from .views import look_of

#: Below this probability, a reply hedges.
SURE = 0.7


@torch.no_grad()
def relabel(tower: PointTower, queries: Tensor, sights: Sequence[Sight]) -> list[Sight]:
    assert tower.head is not None
    best = tower.head.probabilities(queries.float(), tower.head.label_embeddings).max(1)
    return [
        replace(sight, label=tower.config.labels[index], sure=chance >= SURE)
        for sight, index, chance in zip(
            sights, best.indices.tolist(), best.values.tolist(), strict=True
        )
    ]


def blend(queries: Tensor, others: Tensor, count: int) -> Tensor:
    """`count` copies of `queries`, in which each is mixed with up to half of one of `others`."""
    own = queries.float().repeat(count, 1, 1)
    other = others[torch.randint(len(others), (len(own),)), : own.shape[1]].float()
    return rescaled(own.lerp(other, torch.rand_like(own[:, :1, :1]) / 2), own)


def imagine(
    item: CorpusObject, labels: list[str], parts: list[str], rng: np.random.Generator
) -> Sight:
    """A sight like `item`'s but partly random, so that no word can be guessed from the rest."""
    words = zip(look_of(item), TRAITS.values(), strict=True)
    look = Look(*(own if rng.random() < 0.6 else str(rng.choice(all_)) for own, all_ in words))
    if look.color in (PLAIN, look.accent):
        look = look._replace(accent=PLAIN)
    found = {part.name for part in item.parts}
    if rng.random() < 0.3:
        found = {part for part in parts if rng.random() < 0.3}
    label = item.label if rng.random() < 0.8 else labels[rng.integers(len(labels))]
    return Sight(label, look, tuple(p for p in parts if p in found), sure=rng.random() < 0.55)
