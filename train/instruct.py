"""The paper's two stages: the projectors alone, then the projectors and the decoder."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..corpus.compose import Composer
from ..model.lora import LORA_MARK, add_lora
from ..model.modeling import ShapeChatModel
from ..model.projector import Projector
from ..model.prompt import Exchange, Prompt, PromptBuilder
from .alignment import Alignment
from .guesses import blend, relabel
from .loop import Objective
from .recipe import Recipe, RecipeError, Stage
from .views import View, ViewSampler, stack_points


def instruction_objective(
    model: ShapeChatModel,
    tokenizer: Any,
    sampler: ViewSampler,
    recipe: Recipe,
    stage: Stage,
    accelerator: Accelerator,
) -> Objective:
    """The next-token loss on conversations about each object, plus the alignment loss."""
    tower = model.tower
    if (stage.warp_share or stage.blends) and (
        model.config.tower_config.labels != sampler.labels
        or not isinstance(tower.projector, Projector)
    ):
        raise RecipeError(
            "warp_share and blends need a ReCon++ pretrained on this corpus's labels."
        )
    _unfreeze(model, stage)
    prompts = PromptBuilder(tokenizer, model.config)
    alignment = Alignment(model, prompts, sampler)
    composer = Composer(sampler.labels)

    def conversation(view: View, rng: np.random.Generator) -> Prompt:
        *earlier, last = composer.conversation(
            view.label, view.color, view.form, rng, sure=view.sure
        )
        reasoning = rng.random() >= recipe.direct_share
        return prompts.build(
            [Exchange(record.question, record.conclusion) for record in earlier],
            last.question,
            reasoning=reasoning,
            reply=last.text(recipe.style if reasoning else "none"),
        )

    def objective(rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        views = sampler.draw(stage.batch, rng, stage.warp_share)
        with accelerator.autocast():
            features = tower.encoder(stack_points(views, accelerator.device))
            projected = tower.projector(features).float()
        if stage.warp_share:
            views = relabel(tower, features.queries, views)
        # Gradients gather on this copy, so that the projectors' graph is walked only once.
        prefix = projected.detach().requires_grad_()
        if stage.alignment_weight:
            tokens, aligned = prefix[:, list(model.config.tower_config.global_tokens)], views
            if stage.blends:
                blends = blend(features.queries, stage.blends)
                aligned = views + relabel(tower, blends, views * stage.blends)
                with accelerator.autocast():
                    more = tower.projector.queries(blends)  # pyright: ignore[reportCallIssue]
                tokens = torch.cat([tokens, more[:, : tokens.shape[1]]])
            with accelerator.autocast():
                loss = alignment(tokens, aligned)
            yield "alignment", stage.alignment_weight * loss
        if stage.language_weight:
            samples = [conversation(view, rng) for view in views]
            weight = stage.language_weight / sum(sum(sample.is_reply) for sample in samples)
            # Micro-batches of similar lengths need little padding.
            order = torch.tensor([len(sample.ids) for sample in samples]).argsort(stable=True)
            for rows in order.split(stage.micro_batch):
                with accelerator.autocast():
                    loss = reply_loss(model, [samples[row] for row in rows], prefix[rows])
                yield "language", weight * loss
        projected.backward(prefix.grad)

    return objective


def reply_loss(model: ShapeChatModel, samples: list[Prompt], prefix: Tensor) -> Tensor:
    """Cross-entropy summed over the replies' tokens, which alone get logits."""
    # Padding follows the text, where causal attention already hides it.
    ids, is_reply = (
        pad_sequence([torch.tensor(row) for row in rows], batch_first=True).to(prefix.device)
        for rows in zip(*samples, strict=True)
    )
    inputs = model.embed(ids, prefix)[:, :-1]
    hidden = model.language_model.model(inputs_embeds=inputs, use_cache=False).last_hidden_state
    logits = model.get_output_embeddings()(hidden[is_reply[:, 1:]])
    return F.cross_entropy(logits.float(), ids[is_reply], reduction="sum")


def _unfreeze(model: ShapeChatModel, stage: Stage) -> None:
    decoder, config = model.language_model, model.config
    model.tower.projector.requires_grad_(True)
    if stage.train == "lora":
        if config.lora != stage.lora:
            model.merge()
            add_lora(decoder, stage.lora)
            config.lora = stage.lora
        for name, parameter in decoder.named_parameters():
            parameter.requires_grad_(LORA_MARK in name)
    elif stage.train in ("layers", "all"):
        model.merge()
        config.base_decoder = None
        layers = decoder.model.layers
        if any(not -len(layers) <= index < len(layers) for index in stage.layers):
            raise RecipeError(f"Stage {stage.name} names a layer past the decoder's {len(layers)}.")
        for part in [layers[index] for index in stage.layers] or [decoder]:
            part.requires_grad_(True)
