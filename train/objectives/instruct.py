"""The paper's two stages on text composed afresh from each object's label and look."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor
from tqdm import trange

from ...corpus.templates.compose import Attributes, Composer
from ...model.encoder import Features
from ...model.heads.parts import FOUND
from ...model.modeling import ShapeChatModel
from ...model.projector import Projector
from ...model.prompt import Prompt, PromptBuilder, size_words
from ..data.features import join, reduced, take
from ..data.pseudo_labels import blend, pseudo_label, random_attributes, seed_projector
from ..data.sampler import AugmentingSampler, stack_points
from ..loop import Objective
from ..recipe import Recipe, RecipeError, Stage
from .alignment import Alignment
from .language import conversation_prompt, language_losses

#: The logarithms of typical sizes in metres, twice, and in inches and millimetres.
_LOG_UNITS = [0, 0, 2, 4.5]


def instruction_objective(
    model: ShapeChatModel,
    tokenizer: Any,
    sampler: AugmentingSampler,
    recipe: Recipe,
    stage: Stage,
    accelerator: Accelerator,
) -> Objective:
    """The next-token loss on conversations about each object, plus the alignment loss."""
    tower, config, device = model.tower, model.config.tower_config, accelerator.device
    if (stage.warp_share or stage.blends or stage.seed_projector) and not (
        config.labels and config.encoder == "recon"
    ):
        raise RecipeError("warp_share, blends and seed_projector need a ReCon++ with a head.")
    labels = sorted({*config.labels, *(item.label for item in sampler.objects)})
    prompts = PromptBuilder(tokenizer, model.config)
    alignment = Alignment(model, prompts, labels)
    composer = Composer(labels, recipe.subset, model.config.states_size)

    def conversation(sight: Attributes, rng: np.random.Generator) -> Prompt:
        size = np.exp(rng.choice(_LOG_UNITS) + rng.normal(0, 1) + rng.normal(0, 0.6, 3)).tolist()
        turns = composer.conversation(replace(sight, size=size_words(size)), rng)
        style = recipe.style if rng.random() >= recipe.direct_share else "none"
        # Where nothing quotes it, the size is often left out to save its many tokens.
        quoted = any(size_words(size)[2] in record.conclusion for record in turns)
        stated = quoted or not stage.words_only or rng.random() < 0.3
        return conversation_prompt(prompts, turns, style, size if stated else None)

    def language(prefix: Tensor, sights: list[Attributes], rng: np.random.Generator) -> Iterator:
        samples = [conversation(sight, rng) for sight in sights]
        return language_losses(model, samples, prefix, stage, accelerator)

    def words_objective(_: int, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        sights = [
            random_attributes(i, labels, config.parts, rng)
            for i in sampler.choose(stage.batch, rng)
        ]
        yield from language(alignment.imitate(sights), sights, rng)

    if stage.words_only:
        return words_objective

    @torch.no_grad()
    def encode(rng: np.random.Generator) -> tuple[Features, list[Attributes]]:
        views = sampler.draw(stage.batch, rng, stage.warp_share)
        points = stack_points(views, device)
        with accelerator.autocast():
            features = tower.run_heads(points, tower.encode_view(points)).features
        sights = [
            Attributes(
                view.item.label if view.item else labels[0], view.appearance, sure=bool(view.item)
            )
            for view in views
        ]
        if stage.warp_share:
            sights = pseudo_label(tower, features.queries, sights)
        for index, found in enumerate([] if features.parts is None else features.parts >= FOUND):
            parts = tuple(name for name, there in zip(config.parts, found, strict=True) if there)
            sights[index] = replace(sights[index], parts=parts)
        return reduced(tower, features), sights

    batches = [
        encode(np.random.default_rng([recipe.seed, number, *stage.name.encode(), 0]))
        for number in trange(-(-stage.pool // stage.batch), desc="encoding", disable=not stage.pool)
    ]
    pooled = join([features for features, _ in batches]) if batches else None
    pooled_sights = [sight for _, sights in batches for sight in sights]
    if stage.seed_projector and pooled is not None:
        seed_projector(tower, pooled.queries)

    def objective(_: int, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        if pooled is None:
            features, sights = encode(rng)
        else:
            rows = rng.integers(len(pooled_sights), size=stage.batch).tolist()
            features = take(pooled, rows, device)
            sights = [pooled_sights[row] for row in rows]
        with accelerator.autocast():
            projected = tower.projector(features).float()
        # Gradients gather on this copy, so that the projectors' graph is walked only once.
        prefix = projected.detach().requires_grad_()
        if stage.alignment_weight:
            names, named = prefix[:, config.global_tokens.start], sights
            if stage.blends:
                naming = features.queries[:, : config.naming_queries]
                blends = blend(naming, (pooled or features).queries, stage.blends)
                named = sights + pseudo_label(tower, blends, sights * stage.blends)
                with accelerator.autocast():
                    assert tower.head is not None and isinstance(tower.projector, Projector)
                    confidence = tower.head.best(blends).values
                    more = tower.projector.global_stream(blends[:, :1], confidence)
                names = torch.cat([names, more[:, 0]])
            with accelerator.autocast():
                loss = alignment.naming_loss(names, named) + alignment(prefix, sights)
            yield "alignment", stage.alignment_weight * loss
        if stage.language_weight:
            yield from language(prefix, sights, rng)
        projected.backward(prefix.grad)

    return objective
