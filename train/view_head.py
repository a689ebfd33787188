"""Giving a model its view head, which holds embeddings of words."""

import tomllib
from dataclasses import asdict
from pathlib import Path

import torch

from ..model.checkpoint import locate, pin, read_tensors, resolve_dtype
from ..model.config import ViewConfig
from ..model.heads.image_text import ImageTextModel
from ..model.heads.views import ViewHead
from ..model.modeling import ShapeChatModel
from .stages import RecipeError, ViewsStage


def add_view_head(model: ShapeChatModel, stage: ViewsStage, device: torch.device) -> None:
    table = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))
    labels, images = (
        model.tower.config.labels,
        ImageTextModel(stage.image_model, device, resolve_dtype("auto", device)),
    )
    kinds = list(dict.fromkeys([*labels, *table["kinds"]]))
    finer = [(kind, words.split(", ")) for kind, words in table["finer"].items() if kind in kinds]
    texts = [table["glosses"].get(kind, kind) for kind in kinds] + table["rejects"]
    texts += [word for _, words in finer for word in words]
    texts += [text for group in table["attributes"].values() for text in group.values()]
    embeddings = images.embed_words(texts, table["templates"]).clone()
    config = ViewConfig(
        model=pin(stage.image_model),
        width=embeddings.shape[1],
        scale=read_tensors(locate(stage.image_model), "logit_scale")[""].exp().item(),
        templates=table["templates"],
        kinds=kinds,
        rejects=table["rejects"],
        finer=finer,
        attributes=[(group, list(words)) for group, words in table["attributes"].items()],
        spacings=stage.spacings,
        view_weights=stage.view_weights,
        point_weights=stage.point_weights,
        describer=stage.describer and pin(stage.describer),
        has_word_tokens=False,
    )
    tower = model.tower.config
    if tower.view_tokens and tower.view_width != config.width:
        raise RecipeError(f"{stage.image_model} needs tower.view_width = {config.width}.")
    head = ViewHead(config, len(labels), model.config.text_config.hidden_size)
    head.word_embeddings = embeddings
    model.tower.view_head, tower.view_head = head, asdict(config)
