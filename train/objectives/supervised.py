"""The paper's two stages on a corpus's stored records, in one process or several."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from cachetools import LRUCache
from torch import Tensor

from ...corpus.shards import Entry
from ...model.encoder import Features
from ...model.modeling import ShapeChatModel
from ...model.prompt import PromptBuilder
from ...model.tower import model_input
from ...shapes import load_cloud
from ..data.features import join, reduced, take
from ..data.stream import Conversation, RecordStream
from ..loop import Objective
from ..parallel import gather_rows
from ..recipe import Recipe, Stage
from .language import conversation_prompt, language_losses

_CACHE_BYTES = 2**31
_TEMPERATURE = 0.07


def stored_objective(
    model: ShapeChatModel,
    tokenizer: Any,
    stream: RecordStream,
    recipe: Recipe,
    stage: Stage,
    accelerator: Accelerator,
) -> Objective:
    """The next-token loss, plus the contrastive loss between each shape and its conclusion."""
    tower, device = model.tower, accelerator.device
    prompts, share = (
        PromptBuilder(tokenizer, model.config),
        stage.batch // accelerator.num_processes,
    )
    own = slice(accelerator.process_index * share, (accelerator.process_index + 1) * share)
    # The encoder is frozen, so an object's features serve all of its records.
    cache: LRUCache[Entry, tuple[Features, list[float]]] = LRUCache(
        _CACHE_BYTES, lambda held: sum(x.nbytes for x in held[0] if x is not None)
    )

    @torch.no_grad()
    def encode(batch: list[Conversation]) -> list[tuple[Features, list[float]]]:
        found = {each.entry: cache.get(each.entry) for each in batch}
        new = list({each.entry: each for each in batch if found[each.entry] is None}.values())
        for start in range(0, len(new), stage.micro_batch):
            some = new[start : start + stage.micro_batch]
            arrays = (each.clouds.source(each.entry) for each in some)
            clouds = [load_cloud(source, tower.config.points) for source in arrays]
            points = torch.stack([model_input(cloud, tower.config) for cloud in clouds])
            with accelerator.autocast():
                features = reduced(tower, tower.perceive(points.to(device)).features)
            for row, (each, cloud) in enumerate(zip(some, clouds, strict=True)):
                held = take(features, [row], "cpu"), cloud.upright_size
                found[each.entry] = cache[each.entry] = held
        return [held for each in batch if (held := found[each.entry])]

    def objective(step: int, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        batch = [stream[step * stage.batch + n] for n in range(stage.batch)]
        reasons = (rng.random(stage.batch) >= recipe.direct_share)[own]
        features, sizes = zip(*encode(batch[own]), strict=True)
        with accelerator.autocast():
            projected = tower.projector(take(join(features), slice(None), device)).float()
        # Gradients gather on this copy, so that the projectors' graph is walked only once.
        prefix = projected.detach().requires_grad_()
        if stage.alignment_weight:
            shapes = prefix[:, list(tower.config.global_tokens)].mean(1)
            texts = torch.stack([_meaning(model, prompts, each) for each in batch[own]])
            loss = _contrast(
                gather_rows(shapes, accelerator), gather_rows(texts, accelerator), batch
            )
            # Every process has the whole loss, but the gradient of its own rows alone.
            loss = loss - loss.detach() * (1 - 1 / accelerator.num_processes)
            yield "alignment", stage.alignment_weight * loss
        if stage.language_weight:
            samples = [
                conversation_prompt(prompts, each.turns, recipe.style if reason else "none", size)
                for each, reason, size in zip(batch[own], reasons, sizes, strict=True)
            ]
            yield from language_losses(model, samples, prefix, stage, accelerator)
        projected.backward(prefix.grad)

    return objective


@torch.no_grad()
def _meaning(model: ShapeChatModel, prompts: PromptBuilder, conversation: Conversation) -> Tensor:
    ids = torch.tensor(prompts.plain(conversation.turns[0].conclusion), device=model.device)
    return model.get_input_embeddings()(ids).float().mean(0)


def _contrast(shapes: Tensor, texts: Tensor, batch: list[Conversation]) -> Tensor:
    """Symmetric InfoNCE, in which every text about an object is right for it."""
    logits = F.normalize(shapes, dim=1) @ F.normalize(texts - texts.mean(0), dim=1).T / _TEMPERATURE
    ids = np.array([each.entry.id for each in batch])
    right = F.normalize(logits.new_tensor(ids[:, None] == ids), p=1, dim=1)
    return (F.cross_entropy(logits, right) + F.cross_entropy(logits.T, right)) / 2
