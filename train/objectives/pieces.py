"""Training the piece head. It reads geometry alone, so no other weights take part."""

import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...geometry.parts.features import (
    BUILD_FEATURES,
    BUILD_RELATIONS,
    COLOR_FEATURES,
    Layout,
    describe,
)
from ...model.config import PieceConfig
from ...model.heads.pieces import PieceBatch, PieceHead, prominence
from ...model.tower import PointTower
from ..data.marked import BODY, IGNORED, Example
from ..loop import Objective
from ..stages import PiecesStage

CONTEXTS = Path(__file__).parents[1] / "contexts.toml"
#: One pass takes objects with this many pairs of pieces between them, padding included.
_PAIRS = 20_000
_PART_WEIGHT = 2.0


class _Lesson(NamedTuple):
    described: tuple[np.ndarray, Layout]
    owners: Tensor
    #: 0 for the body.
    names: Tensor
    weights: Tensor


def add_piece_head(tower: PointTower, stage: PiecesStage) -> PieceHead:
    table = tomllib.loads(CONTEXTS.read_text(encoding="utf-8"))
    contexts = [(group, kinds.split(", ")) for group, kinds in table.items()]
    config = PieceConfig([*contexts, ("other", [])], **stage.head)
    tower.piece_head = PieceHead(config).to(next(tower.parameters()).device)
    tower.config.piece_head = asdict(config)
    return tower.piece_head


def pieces_objective(tower: PointTower, examples: list[Example], stage: PiecesStage) -> Objective:
    head = add_piece_head(tower, stage)
    examples = [e for e in examples if not (stage.validate and e.split == "validation")]
    lessons = [_lesson(example, head.config.names) for example in examples]
    contexts = head.context([example.kind for example in examples]).to(head.name.weight.device)
    chances = _chances(examples, stage.shares)

    def objective(_: int, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        chosen = rng.choice(len(chances), stage.batch, p=chances).tolist()
        chosen.sort(key=lambda index: -len(lessons[index].owners))
        while chosen:
            most = len(lessons[chosen[0]].owners)
            alike = sum(len(lessons[index].owners) > 0.55 * most - 6 for index in chosen)
            count = max(1, min(alike, _PAIRS // most**2))
            rows, chosen = chosen[:count], chosen[count:]
            batch = PieceBatch.of([lessons[row].described for row in rows], contexts[rows])
            names, links = head(_disturbed(batch, stage.noise))
            yield "pieces", _loss(names, links, [lessons[row] for row in rows]) / stage.batch

    return objective


def _chances(examples: list[Example], shares: list[float]) -> np.ndarray:
    """Within each share, common kinds count for less."""
    sorts = [2 if e.split == "generated" else 0 if e.names else 1 for e in examples]
    counts = Counter(zip(sorts, (e.kind for e in examples), strict=True))
    weights = np.array(
        [
            counts[sort, e.kind] ** -(0.2 * (sort < 2))
            for sort, e in zip(sorts, examples, strict=True)
        ]
    )
    weights *= np.take(shares, sorts) / np.bincount(sorts, weights)[sorts]
    return weights / weights.sum()


def _lesson(example: Example, known: Sequence[str]) -> _Lesson:
    described, owners = describe(example.pieces), example.owners
    names, weights = np.zeros_like(owners), (owners == BODY).astype(np.float32)
    for part, name in enumerate(example.names):
        if name in known and (members := owners == part).any():
            shares = prominence(described[1].boxes[members])
            names[members] = 1 + known.index(name)
            weights[members] = _PART_WEIGHT * (0.8 * shares / shares.sum() + 0.2 / len(shares))
    # An object with a hundred pieces teaches more than one with five, but not twenty times more.
    weights /= np.sqrt(weights.sum() + 4)
    return _Lesson(described, *map(torch.from_numpy, (owners, names, weights)))


def _disturbed(batch: PieceBatch, noise: float) -> PieceBatch:
    """At times without its colour or how it was built, and with its kind in doubt or wrong."""
    features, relations, contexts, padding = batch
    draws = torch.rand(5, len(features), 1, device=features.device)
    shared = features[:, :1]
    features = features + noise * (
        0.6 * torch.randn_like(features) + 0.8 * torch.randn_like(shared)
    )
    features *= (torch.rand_like(shared) > noise) / (1 - noise)
    features[..., COLOR_FEATURES] *= (draws[0] > 0.3)[..., None]
    features[..., -BUILD_FEATURES:] *= (built := draws[1] > 0.25)[..., None]
    relations[..., -BUILD_RELATIONS:] *= built[..., None, None]
    # Pieces that the others cannot see. The first, which shows most, always stays.
    padding = padding | (torch.rand_like(features[..., 0]) < draws[4] * noise)
    padding[:, 0] = False
    trust = (draws[2] * 2.2 - 0.3).clamp(0, 1)
    guess = (4 * torch.randn_like(contexts)).softmax(-1) * (draws[3] > 0.2)
    return PieceBatch(features, relations, contexts * trust + guess * (1 - trust), padding)


def _loss(names: Tensor, links: Tensor, lessons: list[_Lesson]) -> Tensor:
    owners, wanted, weights = (
        pad_sequence([lesson[column] for lesson in lessons], True, fill).to(names.device)  # pyright: ignore[reportArgumentType]
        for column, fill in ((1, IGNORED), (2, 0), (3, 0))
    )
    naming = F.cross_entropy(names.mT, wanted, reduction="none", label_smoothing=0.01)
    objects, seeds = wanted.nonzero(as_tuple=True)
    same = owners[objects] == owners[objects, seeds, None]
    linking = F.binary_cross_entropy_with_logits(
        links[objects, seeds], same.float(), (owners[objects] != IGNORED).float(), reduction="none"
    )
    linking = linking.sum(1) / same.sum(1).sqrt()
    return (weights * naming).sum() + 0.5 * (weights[objects, seeds] * linking).sum()
