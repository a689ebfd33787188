"""The paper's two stages: the next-token loss on conversations, plus an alignment loss."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from accelerate import Accelerator
from torch import Tensor

from ...model.modeling import ShapeChatModel
from ...model.prompt import PromptBuilder
from ..data.conversations import RecordConversations
from ..loop import Objective
from ..stages import RecordStage
from .alignment import TEMPERATURE, alignment_loss
from .language import conversation_prompt, language_losses


def supervised_objective(
    model: ShapeChatModel,
    tokenizer: Any,
    source: RecordConversations,
    stage: RecordStage,
    accelerator: Accelerator,
) -> Objective:
    prompts = PromptBuilder(tokenizer, model.config)
    temperature = stage.alignment_temperature or TEMPERATURE

    def objective(step: int, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        batch = source.batch(step, rng)
        with accelerator.autocast():
            projected = model.tower.projector(batch.features).float()
        # Gradients gather on this copy, so that the projectors' graph is walked only once.
        prefix = projected.detach().requires_grad_(projected.requires_grad)
        if stage.alignment_weight and prefix.requires_grad:
            loss = alignment_loss(model, prompts, prefix, batch, temperature, accelerator)
            yield "alignment", stage.alignment_weight * loss
        if stage.language_weight:
            samples = [
                conversation_prompt(prompts, c, stage.every_turn) for c in batch.conversations
            ]
            yield from language_losses(model, samples, prefix, stage, accelerator)
        if prefix.requires_grad:
            projected.backward(prefix.grad)

    return objective
