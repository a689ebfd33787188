"""Training the part head, on a frozen encoder."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor

from ...corpus.objects import CorpusObject
from ...corpus.synthetic import GENERATED
from ...model.heads.parts import THINNEST, Votes, overlap
from ...model.tower import PointTower
from ..data.sampler import AugmentedCloud, AugmentingSampler, stack_points
from ..loop import Objective
from ..stages import PartsStage


def parts_objective(
    tower: PointTower, sampler: AugmentingSampler, stage: PartsStage, accelerator: Accelerator
) -> Objective:
    names = tower.config.parts
    assert tower.part_head is not None
    tower.part_head.train().requires_grad_(True)
    chances = _chances(sampler.objects, names, stage.shares)

    def objective(_: int, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        chosen = rng.choice(len(chances), stage.batch, p=chances)
        views = [sampler.with_boxes(sampler.objects[index], rng) for index in chosen]
        points = stack_points(views, accelerator.device)
        with accelerator.autocast():
            votes = tower.run_heads(points, tower.encode_view(points)).votes
        assert votes is not None
        yield (
            "parts",
            _loss(votes, stage.margin, *(t.to(points.device) for t in _truth(views, names))),
        )

    return objective


def _chances(objects: list[CorpusObject], names: list[str], shares: list[float]) -> np.ndarray:
    """A real object with no marked part is used only if its kind hardly ever has one."""
    marked = np.array([any(part.name in names for part in item.parts) for item in objects])
    made = np.array([item.shard == GENERATED for item in objects])
    totals = Counter(item.label for item in objects)
    with_parts = Counter(item.label for item, flag in zip(objects, marked, strict=True) if flag)
    bare = np.array([with_parts[item.label] < 0.04 * totals[item.label] for item in objects])
    groups = marked & ~made, marked & made, ~marked & (made | bare)
    chances = np.sum([s * g / max(g.sum(), 1) for s, g in zip(shares, groups, strict=True)], axis=0)
    return chances / chances.sum()


def _truth(views: list[AugmentedCloud], names: list[str]) -> tuple[Tensor, Tensor]:
    """Padded [B, parts, 2, 3] boxes, and the index of each one's name, or -1."""
    most = max(1, *(len(view.item.parts) for view in views if view.item))
    boxes, kinds = torch.zeros(len(views), most, 2, 3), torch.full((len(views), most), -1)
    for row, view in enumerate(views):
        assert view.item is not None and view.boxes is not None
        boxes[row, : len(view.boxes)] = torch.from_numpy(view.boxes)
        for column, part in enumerate(view.item.parts):
            kinds[row, column] = names.index(part.name) if part.name in names else -1
    return boxes, kinds


def _loss(votes: Votes, margin: float, boxes: Tensor, kinds: Tensor) -> Tensor:
    centres, halves = boxes.mean(2), (boxes.diff(dim=2)[:, :, 0] / 2).clamp(min=THINNEST * 1.1)
    # Each seed takes the smallest box that it lies in.
    offsets = (votes.seeds[:, :, None] - centres[:, None]).abs()
    inside = (offsets <= halves[:, None] + margin).all(-1)
    inside &= kinds[:, None] >= 0
    owners = halves.prod(-1)[:, None].where(inside, torch.inf).argmin(-1)
    rows, seeds = inside.any(-1).nonzero(as_tuple=True)
    owners = owners[rows, seeds]
    kind, centre, half = (x[rows, owners] for x in (kinds, centres, halves))
    # A handle has a few seeds and a door has dozens, so large parts count less a seed.
    parts = rows * kinds.shape[1] + owners
    weights = parts.bincount()[parts] ** -0.5 if len(parts) else parts.float()

    said, wanted = votes.boxes[rows, seeds, kind], torch.stack([centre - half, centre + half], 1)
    agreement, said_half = overlap(said, wanted), said.diff(dim=1)[:, 0] / 2
    misses = (said.mean(1) - centre).abs() / (half + 0.02) + (said_half / half).log().abs()
    box_loss = (weights * (misses.mean(1) + 1 - agreement)).sum()

    targets, emphasis = torch.zeros_like(votes.logits), torch.full_like(votes.logits, 0.25)
    # The score says whether the seed's own box is good, so that the best boxes lead.
    targets[rows, seeds, kind] = 0.55 + 0.45 * (2 * agreement.detach()).clamp(max=1)
    emphasis[rows, seeds, kind] = weights
    score_loss = F.binary_cross_entropy_with_logits(
        votes.logits, targets, emphasis, reduction="sum"
    )
    return (score_loss + box_loss) / weights.sum().clamp(min=1)
