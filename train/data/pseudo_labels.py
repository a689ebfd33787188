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

from ...corpus.appearance import TRAITS, Appearance
from ...corpus.objects import CorpusObject
from ...corpus.templates.compose import Attributes
from ...model.tower import PointTower, rescaled
from ...shapes.colors import PLAIN
from .sampler import appearance_of

_NOISE = 0.6


@torch.no_grad()
def pseudo_label(
    tower: PointTower, queries: Tensor, attributes: Sequence[Attributes]
) -> list[Attributes]:
    assert tower.head is not None
    best, config = tower.head.best(queries.float()), tower.config
    sure = config.sure_probability
    ranked = zip(attributes, best.indices.tolist(), best.values.tolist(), strict=True)
    return [replace(a, label=config.labels[i], sure=p >= sure) for a, i, p in ranked]


def blend(queries: Tensor, others: Tensor, count: int) -> Tensor:
    """`count` copies of `queries`, each mixed with up to half of one of `others`, and noise."""
    own = queries.float().repeat(count, 1, 1)
    other, *more = others[torch.randint(len(others), (5, len(own))), : own.shape[1]].float()
    share, amount = torch.rand(2, len(own), 1, 1, device=own.device)
    # Differences between features are noise in the directions in which features really vary.
    noise = more[0] - more[1] + more[2] - more[3]
    return rescaled(own.lerp(other, share / 2) + _NOISE * amount * noise, own)


@torch.no_grad()
def seed_projector(tower: PointTower, queries: Tensor) -> None:
    """Start a unit of the global projector's first layer as each label's score over `queries`.

    From a random start it is slow to learn the fine boundaries between hundreds of labels.
    """
    head, stream = tower.head, tower.projector.get_submodule("queries")
    assert head is not None
    weight, bias, norm_weight, norm_bias = (
        stream.get_parameter(f"mlp.{name}") for name in ("0.weight", "0.bias", "1.weight", "1.bias")
    )
    texts = head.label_embeddings[: len(weight)]
    texts, rows = texts - texts.mean(0), slice(len(texts))
    spread = (head.linear(queries[:, 0].float()) @ texts.T).std().clamp(min=1e-6)
    weight[rows], bias[rows] = (texts @ x / spread for x in (head.linear.weight, head.linear.bias))
    # So that a unit is silent unless its label scores two deviations above the mean.
    norm_weight[rows], norm_bias[rows] = 1.5, -3.0
    if tower.config.query_offsets:
        stream.get_parameter("offsets")[0] = 0


def random_attributes(
    item: CorpusObject, labels: list[str], parts: list[str], rng: np.random.Generator
) -> Attributes:
    """Attributes like `item`'s but partly random, so that no word can be guessed from the rest."""
    words = zip(appearance_of(item), TRAITS.values(), strict=True)
    appearance = Appearance(
        *(own if rng.random() < 0.6 else str(rng.choice(all_)) for own, all_ in words)
    )
    if appearance.color in (PLAIN, appearance.accent):
        appearance = appearance._replace(accent=PLAIN)
    found = {part.name for part in item.parts}
    if rng.random() < 0.3:
        found = {part for part in parts if rng.random() < 0.3}
    label = str(item.label) if rng.random() < 0.8 else labels[rng.integers(len(labels))]
    return Attributes(
        label, appearance, tuple(p for p in parts if p in found), sure=rng.random() < 0.55
    )
