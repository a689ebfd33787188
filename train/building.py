"""The model that a stage starts from, with only that stage's weights left to train."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig

from ..model.checkpoint import (
    fill,
    load_tokenizer,
    locate,
    pin,
    read_config,
    read_encoder_config,
    read_tensors,
    tokenizer_with_point,
)
from ..model.config import TowerConfig
from ..model.heads.text_encoder import TextEncoder
from ..model.lora import LORA_MARK, add_lora, fuse_lora
from ..model.modeling import ShapeChatModel, new_model
from .int8 import can_use_int8, use_int8
from .objectives.language import PACKED
from .recipe import Recipe
from .stages import RecipeError, RecordStage, Stage

_HEAD_SETTINGS = (
    "text_encoder",
    "embedding_width",
    "labels",
    "temperature",
    "finds_up",
    "parts",
    "piece_head",
    "reads_confidence",
)


def first_configs(recipe: Recipe) -> tuple[Any, TowerConfig]:
    """The decoder's and the tower's, without reading any weights."""
    if recipe.start:
        config = read_config(locate(recipe.start))
        return config.text_config, config.tower_config
    given = read_encoder_config(locate(recipe.encoder)).to_dict() if recipe.encoder else {}
    # A views stage makes the view head afresh.
    for setting in ("view_head", *(() if recipe.keep_heads else _HEAD_SETTINGS)):
        given.pop(setting, None)
    return AutoConfig.from_pretrained(locate(recipe.decoder)), TowerConfig(**given | recipe.tower)


def stage_model(recipe: Recipe, stage: Stage, previous: Path | None) -> tuple[ShapeChatModel, Any]:
    """The model, on the CPU, and its tokenizer. Every process gets the same weights."""
    torch.manual_seed(recipe.seed)
    # A decoder whose own weights are trained needs them in float32.
    dtype = torch.float32 if stage.train in ("layers", "all") else getattr(torch, recipe.precision)
    if previous is None and recipe.decoder:
        model = _new_model(recipe, recipe.decoder)
        model.language_model.to(dtype)
        tokenizer = tokenizer_with_point(locate(recipe.decoder))
    else:
        folder = previous or locate(recipe.start)
        model = ShapeChatModel.from_pretrained(folder, dtype=dtype, merge=False)
        tokenizer = load_tokenizer(folder)
    config = model.config
    config.style = recipe.style
    config.base_decoder = config.base_decoder and pin(config.base_decoder)
    if model.tower.config.view_head and stage.train == "encoder":
        # Its rows are those of the old labels.
        model.tower.view_head = model.tower.config.view_head = None
    elif model.tower.config.view_head and isinstance(stage, RecordStage):
        # The decoder is about to learn from the projector's own naming token.
        model.tower.config.view_head |= {"tells_name": False}
    model.eval().requires_grad_(False)
    if isinstance(stage, RecordStage):
        _unfreeze(model, stage)
    return model, tokenizer


def _new_model(recipe: Recipe, decoder: str) -> ShapeChatModel:
    _, tower = first_configs(recipe)
    tower.text_encoder = tower.text_encoder and pin(tower.text_encoder)
    if tower.text_encoder and not tower.embedding_width:
        tower.embedding_width = TextEncoder(tower.text_encoder).width
    model = new_model(
        decoder, tower, states_size=recipe.states_size, states_observation=recipe.states_observation
    )
    for name, module in model.tower.named_children() if recipe.encoder else ():
        if name == "encoder" or (recipe.keep_heads and name != "projector"):
            fill(module, read_tensors(locate(recipe.encoder), f"tower.{name}."))
    return model


def _unfreeze(model: ShapeChatModel, stage: RecordStage) -> None:
    decoder, config = model.language_model, model.config
    model.tower.projector.requires_grad_(stage.projector_rate > 0)
    if stage.train == "lora":
        if not (stage.lora or config.lora):
            raise RecipeError(f"Stage {stage.name} keeps LoRA matrices, but the model has none.")
        if stage.lora and config.lora != stage.lora:
            model.merge()
            add_lora(decoder, stage.lora)
            config.lora = stage.lora
        for name, parameter in decoder.named_parameters():
            parameter.requires_grad_(LORA_MARK in name)
    elif stage.train in ("layers", "all"):
        model.merge()
        config.base_decoder = None
        layers = decoder.model.layers
        for part in [layers[index] for index in stage.layers] or [decoder]:
            part.requires_grad_(True)
    if stage.int8 and stage.language_weight and can_use_int8(decoder):
        use_int8(decoder.model.layers)
    fuse_lora(decoder)
    decoder.set_attn_implementation(PACKED)
    if stage.gradient_checkpointing:
        decoder.gradient_checkpointing_enable({"use_reentrant": False})
        decoder.train()
