"""Contrastive pretraining of the encoder against frozen text and image models."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor

from ...corpus.appearance import TRAITS
from ...model.heads.text_encoder import TextEncoder
from ...model.tower import UP_CHOICES, PointTower
from ..data.labelled import LabelledObjects
from ..data.sampler import AugmentingSampler, stack_points
from ..loop import Objective
from ..stages import EncoderStage

#: The traits that the global queries after the first stand for, in order.
QUERY_TRAITS = ("color", "accent", "form", "base", "top")


def pretraining_objective(
    tower: PointTower,
    sampler: AugmentingSampler,
    dataset: LabelledObjects,
    stage: EncoderStage,
    accelerator: Accelerator,
) -> Objective:
    """Draw the naming queries to the text of the label, and one query to that of each trait.

    The negatives are all the other texts of each kind rather than the rest of the batch, which
    would often hold the same label twice.
    """
    head, device = tower.head, accelerator.device
    assert head is not None
    labels, teacher = dataset.labels, dataset.teacher_features(accelerator)
    encode = TextEncoder(head.text_encoder)
    traits = {name: encode(TRAITS[name]).to(device) for name in QUERY_TRAITS}
    tower.config.labels, head.label_embeddings = labels, encode(labels).to(device)
    for module in filter(None, (tower.encoder, head, tower.up_head)):
        module.train().requires_grad_(True)
    # A cloud that is no object is taught to favour no label.
    targets = F.pad(torch.eye(len(labels)), (0, 0, 0, 1), value=1 / len(labels)).to(device)
    row_of: dict[str | None, int] = {label: row for row, label in enumerate(labels)}

    def choice(logits: Tensor, words: tuple[str, ...], right: list[str]) -> Tensor:
        indices = torch.tensor([words.index(word) for word in right], device=device)
        return F.cross_entropy(logits.float(), indices)

    def objective(_: int, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        views = sampler.draw(stage.batch, rng)
        with accelerator.autocast():
            features = tower.encode_view(stack_points(views, device))
        queries = features.queries.float()
        right = targets[[row_of[view.item.label] if view.item else -1 for view in views]]
        logits = head.logits(head.naming(queries), head.label_embeddings)
        loss = F.cross_entropy(logits, right, label_smoothing=stage.label_smoothing)
        for (name, texts), embeddings in zip(
            traits.items(), head(queries).unbind(1)[1:], strict=False
        ):
            words = [getattr(view.appearance, name) for view in views]
            loss += stage.trait_weight * choice(head.logits(embeddings, texts), TRAITS[name], words)
        if tower.up_head is not None:
            logits = tower.up_head(queries.mean(1))
            loss += stage.up_weight * choice(logits, UP_CHOICES, [view.up for view in views])
        ids = {n: view.item.id for n, view in enumerate(views) if view.item}
        if len(taught := [n for n in ids if ids[n] in teacher]) > 1:
            seen = torch.stack([teacher[ids[n]] for n in taught]).to(device)
            loss += _relation_loss(queries[taught, 0], seen, stage.teacher_temperature)
        yield "contrastive", loss

    return objective


def _relation_loss(own: Tensor, taught: Tensor, temperature: float) -> Tensor:
    """Objects that look alike to the image model should look alike to the encoder."""
    others = ~torch.eye(len(own), dtype=torch.bool, device=own.device)
    own, taught = (
        ((unit @ unit.T)[others].view(len(own), -1) / temperature).log_softmax(-1)
        for unit in (F.normalize(own - own.mean(0), dim=1, eps=own.shape[1] ** 0.5 / 2), taught)
    )
    return F.kl_div(own, taught, log_target=True, reduction="batchmean")
