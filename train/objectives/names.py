"""Tuning the view head's word tokens, for the labels that the frozen decoder misreads."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor
from tqdm import trange

from ...corpus.templates.compose import Composer
from ...model.lora import fuse_lora
from ...model.modeling import ShapeChatModel
from ...model.prompt import Prompt, PromptBuilder
from ..data.conversations import LabelConversations
from ..data.sampler import AugmentingSampler
from ..loop import Objective
from ..recipe import Recipe
from ..stages import LabelStage, ViewsStage
from .language import PACKED, conversation_prompt, language_losses, reply_loss

#: A label is misread if its reply has a loss above this, which is a probability of about 0.7.
_MISREAD = 0.35
_CONTEXTS = 64


def names_objective(
    model: ShapeChatModel,
    tokenizer: Any,
    sampler: AugmentingSampler,
    recipe: Recipe,
    stage: ViewsStage,
    accelerator: Accelerator,
) -> Objective:
    head, config, prompts = (
        model.tower.view_head,
        model.tower.config,
        PromptBuilder(tokenizer, model.config),
    )
    assert head is not None
    fuse_lora(model.language_model)
    model.language_model.set_attn_implementation(PACKED)
    inner = LabelStage(
        stage.name, "lora", batch=_CONTEXTS, learning_rate=0, steps=1, micro_batch=stage.batch
    )
    rng, composer = np.random.default_rng(recipe.seed), Composer(config.labels)
    objects = LabelConversations(model, sampler, recipe, inner, accelerator).batch(0, rng)
    with torch.no_grad(), accelerator.autocast():
        contexts = model.tower.projector(objects.features).float()

    def sample(
        label: int, sure: int, style: str, rng: np.random.Generator
    ) -> tuple[Prompt, Tensor]:
        """The name among the other tokens of some object's prefix."""
        row = int(rng.integers(len(contexts)))
        attributes = replace(objects.attributes[row], label=config.labels[label], sure=bool(sure))
        record, prefix = composer.reply(attributes, "What is this?"), contexts[row].clone()
        # A doubtful reply goes on to describe the object, which is not this token's work.
        record = record if sure else replace(record, conclusion=record.conclusion.split(",")[0])
        prefix[config.global_tokens.start] = head.word_tokens[label, sure]
        prompt = conversation_prompt(prompts, [record], style, rng.uniform(0.1, 2, 3).tolist())
        return Prompt(prompt.ids[:-1], prompt.is_reply[:-1]), prefix

    misread = []
    for label in trange(len(config.labels), desc="reading"):
        for sure in 0, 1:
            with torch.no_grad(), accelerator.autocast():
                prompt, prefix = sample(label, sure, "none", rng)
                # A confident wrong name does most harm, so any slip has the sure form tuned too.
                if reply_loss(model, [prompt], prefix[None]) > _MISREAD:
                    misread += [(label, form) for form in range(sure, 2)]
                    break
    misread = misread or [(0, 1)]
    head.word_tokens.requires_grad_(True)

    def objective(step: int, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        chosen = (misread[(step * stage.batch + n) % len(misread)] for n in range(stage.batch))
        styles = rng.choice([recipe.style, "none"], stage.batch, p=[0.25, 0.75]).tolist()
        drawn = [sample(i, sure, s, rng) for (i, sure), s in zip(chosen, styles, strict=True)]
        prefixes = torch.stack([prefix for _, prefix in drawn])
        return language_losses(model, [prompt for prompt, _ in drawn], prefixes, inner, accelerator)

    return objective
