"""Contrastive pretraining of the encoder against a frozen text encoder."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor

from ..model.text_encoder import TextEncoder
from ..model.tower import PointTower
from .loop import Objective
from .recipe import RecipeError, Stage
from .views import ViewSampler, stack_points

_WEIGHTS = {"label": 1.0, "color": 0.3, "form": 0.3}


def pretraining_objective(
    tower: PointTower, sampler: ViewSampler, stage: Stage, accelerator: Accelerator
) -> Objective:
    """Draw every global query towards the texts for the object's label, colour and form.

    The negatives are all the other texts of each kind rather than the rest of the batch, which
    would often hold the same label twice.
    """
    head, device = tower.head, accelerator.device
    if head is None:
        raise RecipeError("Pretraining the encoder needs tower.text_encoder.")
    encode = TextEncoder(head.text_encoder)
    words = {"label": sampler.labels, "color": sampler.colors, "form": sampler.forms}
    texts = {facet: encode(names).to(device) for facet, names in words.items()}
    tower.encoder.config.labels, head.label_embeddings = sampler.labels, texts["label"].clone()
    tower.encoder.train().requires_grad_(True)
    head.requires_grad_(True)

    def objective(rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        views = sampler.draw(stage.batch, rng)
        with accelerator.autocast():
            queries = tower.encoder(stack_points(views, device)).queries
        embeddings = head(queries.float())
        loss = torch.zeros((), device=device)
        for facet, names in words.items():
            right = torch.tensor([names.index(getattr(view, facet)) for view in views])
            logits = head.logits(embeddings, texts[facet])
            targets = right.to(device).repeat_interleave(logits.shape[1])
            loss += _WEIGHTS[facet] * F.cross_entropy(
                logits.flatten(0, 1), targets, label_smoothing=0.05
            )
        yield "contrastive", loss

    return objective
