"""Giving a model its view head, which holds embeddings of words."""

import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from ..model.checkpoint import locate, pin, read_tensors, resolve_dtype
from ..model.config import ViewConfig
from ..model.heads.image_text import ImageTextModel
from ..model.heads.views import ViewHead
from ..model.modeling import ShapeChatModel
from ..model.prompt import PromptBuilder
from .objectives.alignment import WordEmbedder
from .stages import ViewsStage


def add_view_head(
    model: ShapeChatModel, tokenizer: Any, stage: ViewsStage, device: torch.device
) -> None:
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
        tells_name=stage.tells_name,
    )
    embed = WordEmbedder(model, PromptBuilder(tokenizer, model.config))
    names, head = embed.names(labels), ViewHead(config, len(labels), len(embed.middle))
    tokens = [names[label, sure] + embed.middle for label in labels for sure in (False, True)]
    head.word_embeddings = embeddings
    head.word_tokens.data = torch.stack(tokens).unflatten(0, (-1, 2))
    model.tower.view_head, model.tower.config.view_head = head, asdict(config)
