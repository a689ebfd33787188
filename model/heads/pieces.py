"""The head that names a mesh's pieces, and says which of them make up one part."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...geometry.parts.features import FEATURES, RELATIONS, Layout, describe, relations
from ...geometry.parts.joints import Group
from ...geometry.parts.pieces import Pieces, enclosing, shared_volume, volume
from ..config import PieceConfig
from ..layers import mlp

_HEADS = 4
#: An object with up to so many pieces is read several times, each without a share of the features.
_READINGS, _FEW_PIECES = 4, 80


class PieceBatch(NamedTuple):
    features: Tensor  # [B, N, FEATURES]
    relations: Tensor  # [B, N, N, RELATIONS]
    contexts: Tensor  # [B, contexts]
    padding: Tensor  # bool [B, N]

    @classmethod
    def of(cls, described: Sequence[tuple[np.ndarray, Layout]], contexts: Tensor) -> "PieceBatch":
        shape = len(described), max(len(rows) for rows, _ in described)
        features, padding = np.zeros((*shape, FEATURES), np.float32), np.ones(shape, bool)
        pairs = np.zeros((*shape, shape[1], RELATIONS), np.float32)
        for index, (rows, layout) in enumerate(described):
            features[index, : len(rows)], padding[index, : len(rows)] = rows, False
            relations(layout, pairs[index])
        features, pairs, padding = (
            torch.from_numpy(each).to(contexts.device) for each in (features, pairs, padding)
        )
        return cls(features, pairs, contexts, padding)


class _Block(nn.Module):
    """Attention that is steered by how two pieces lie, and that reports how they lie."""

    def __init__(self, width: int, pair_width: int) -> None:
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width + _HEADS * pair_width)
        self.out = nn.Linear(width + _HEADS * pair_width, width)
        self.mlp = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))

    def forward(self, tokens: Tensor, pairs: Tensor, mask: Tensor) -> Tensor:
        width = tokens.shape[-1]
        *qkv, wanted = self.qkv(self.norm(tokens)).tensor_split([width, 2 * width, 3 * width], -1)
        query, key, value = (each.unflatten(-1, (_HEADS, -1)).transpose(1, 2) for each in qkv)
        logits = (query * query.shape[-1] ** -0.5 @ key.mT).transpose(1, 2)
        weights = (wanted.unflatten(-1, (_HEADS, -1)) @ pairs.mT + logits + mask).softmax(-1)
        heard = (weights.transpose(1, 2) @ value).transpose(1, 2)
        tokens = tokens + self.out(torch.cat([heard, weights @ pairs], dim=-1).flatten(2))
        return tokens + self.mlp(tokens)


class PieceHead(nn.Module):
    def __init__(self, config: PieceConfig) -> None:
        super().__init__()
        self.config, width, pair_width = config, config.width, config.pair_width
        self.embed = mlp(FEATURES + len(config.contexts), 2 * width, width)
        self.relate = nn.Sequential(nn.Linear(RELATIONS, pair_width), nn.ReLU(True))
        self.blocks = nn.ModuleList(_Block(width, pair_width) for _ in range(config.depth))
        self.norm, self.name = nn.LayerNorm(width), nn.Linear(width, 1 + len(config.names))
        self.link = mlp(width, width, 3 * pair_width)

    def forward(self, batch: PieceBatch) -> tuple[Tensor, Tensor]:
        """Logits: [B, N, 1 + names] for the body and each name; [B, N, N] for sharing a part."""
        contexts = batch.contexts[:, None].expand(-1, batch.features.shape[1], -1)
        tokens = self.embed(torch.cat([batch.features, 2 * contexts], dim=-1))
        pairs, mask = self.relate(batch.relations), batch.padding[:, None, None] * -1e4
        for block in self.blocks:
            tokens = block(tokens, pairs, mask)
        tokens = self.norm(tokens)
        query, key, wanted = self.link(tokens).chunk(3, dim=-1)
        links = query @ key.mT + (wanted[:, :, None] @ pairs.mT)[:, :, 0]
        return self.name(tokens), links - 2

    def context(self, kinds: Sequence[str]) -> Tensor:
        """[kinds, contexts]: each kind's group. The last is for those that are in no other."""
        groups = self.config.contexts
        column = {kind: i for i, (_, members) in enumerate(groups) for kind in members}
        return torch.eye(len(groups))[[column.get(kind, -1) for kind in kinds]]

    def groups(self, pieces: Pieces, context: Tensor) -> list[Group]:
        """One object's parts, surest first."""
        features, layout = describe(pieces)
        readings = [features]
        if len(features) <= _FEW_PIECES:
            kept = np.arange(FEATURES) % _READINGS != np.arange(_READINGS)[:, None]
            readings = [features * row / row.mean() for row in kept]
        contexts = context.expand(len(readings), -1)
        names, links = self(PieceBatch.of([(each, layout) for each in readings], contexts))
        chances, links = names.softmax(-1).mean(0)[:, 1:], links.sigmoid().mean(0)
        return gather(self.config, layout.boxes, chances.cpu().numpy(), links.cpu().numpy())


def prominence(boxes: np.ndarray) -> np.ndarray:
    """How much each of a part's pieces speaks for it."""
    return np.sort(boxes[:, 1] - boxes[:, 0], axis=1)[:, 1:].prod(1) ** 0.75


def gather(
    config: PieceConfig, boxes: np.ndarray, chances: np.ndarray, links: np.ndarray
) -> list[Group]:
    """From the surest piece on, those that it links to vote on which belong with them."""
    found, weights, free = [], prominence(boxes), np.ones(len(boxes), bool)
    np.fill_diagonal(links, 1)
    for seed in np.argsort(-chances.max(1), kind="stable"):
        name = int(chances[seed].argmax())
        if not free[seed] or chances[seed, name] < config.threshold:
            continue
        votes = weights * chances[:, name] * free * (links[seed] > 0.5)
        agreed = votes @ links / votes.sum() > 0.5
        members = np.flatnonzero(agreed & free & (chances[:, name] > 0.15))
        if len(members):
            free[members] = False
            score = np.average(chances[members, name], weights=weights[members])
            found.append(Group(config.names[name], members, float(score)))
    kept: list[tuple[Group, np.ndarray]] = []
    for group in sorted(found, key=lambda group: -group.score):
        box = enclosing(boxes[group.members])
        repeats = (
            shared_volume(box, other) > 0.5 * (min if rival.name == group.name else max)(sizes)
            for rival, other in kept
            for sizes in [(volume(box), volume(other))]
        )
        if group.score >= config.threshold and not any(repeats):
            kept.append((group, box))
    return [group for group, _ in kept]
