"""The paper's two stages: the next-token loss on conversations, plus an alignment loss."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from accelerate import Accelerator
from torch import Tensor

from ...model.modeling import ShapeChatModel
from ...model.prompt import PromptBuilder
from ..data.conversations import ConversationSource
from ..loop import Objective
from ..stages import SupervisedStage
from .alignment import ALIGNMENTS
from .language import conversation_prompt, language_losses


def supervised_objective(
    model: ShapeChatModel,
    tokenizer: Any,
    source: ConversationSource,
    stage: SupervisedStage,
    accelerator: Accelerator,
) -> Objective:
    prompts = PromptBuilder(tokenizer, model.config)
    alignment = ALIGNMENTS[stage.alignment](model, prompts, source, stage, accelerator)

    def objective(step: int, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        batch = source.batch(step, rng)
        samples = [conversation_prompt(prompts, *each) for each in batch.conversations]
        if batch.features is None:
            words = alignment.imitate(batch.attributes)
            yield from language_losses(model, samples, words, stage, accelerator)
            return
        with accelerator.autocast():
            projected = model.tower.projector(batch.features).float()
        # Gradients gather on this copy, so that the projectors' graph is walked only once.
        prefix = projected.detach().requires_grad_()
        if stage.alignment_weight:
            yield "alignment", stage.alignment_weight * alignment(prefix, batch)
        if stage.language_weight:
            yield from language_losses(model, samples, prefix, stage, accelerator)
        projected.backward(prefix.grad)

    return objective
