"""A step's conversations, each with its object's features and what the decoder is told of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from accelerate import Accelerator

from ...corpus.records import Record
from ...model.briefing import Briefing, Glance
from ...model.encoder import Features
from ..recipe import Recipe
from ..stages import RecordStage
from .features import join, take
from .perceiver import Perceived, Perceiver
from .stream import RecordStream, StoredConversation


class Conversation(NamedTuple):
    turns: list[Record]
    style: str
    size: Sequence[float] | None
    briefing: Briefing | None = None
    #: At the last question.
    glance: Glance | None = None


class Batch(NamedTuple):
    """This process's share of a step."""

    features: Features
    conversations: list[Conversation]
    #: What each conversation of the whole step is about. Texts on one subject are right for it.
    subjects: list[str]


class RecordConversations:
    def __init__(
        self,
        perceiver: Perceiver,
        stream: RecordStream,
        recipe: Recipe,
        stage: RecordStage,
        accelerator: Accelerator,
    ) -> None:
        self._perceiver, self._stream, self._recipe = perceiver, stream, recipe
        self._stage, self._accelerator = stage, accelerator

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        count, accelerator = self._stage.batch, self._accelerator
        share = count // accelerator.num_processes
        own = slice(accelerator.process_index * share, (accelerator.process_index + 1) * share)
        drawn = [self._stream[step * count + n] for n in range(count)]
        reasons = (rng.random(count) >= self._recipe.direct_share)[own]
        has_parts = (rng.random(count) >= self._recipe.part_dropout)[own]
        objects = self._perceiver.perceive(drawn[own], self._stage.micro_batch)
        conversations = list(map(self._told, drawn[own], objects, reasons, has_parts))
        features = take(join([each.features for each in objects]), slice(None), accelerator.device)
        return Batch(features, conversations, [each.item.id for each in drawn])

    def _told(
        self, stored: StoredConversation, seen: Perceived, reasons: bool, has_parts: bool
    ) -> Conversation:
        briefing, style = seen.briefing, self._recipe.style if reasons else "none"
        if briefing and not has_parts and stored.subset != "parts":
            briefing = replace(briefing, parts=())
        glance = seen.glances.get(stored.turns[-1].question)
        return Conversation(stored.turns, style, seen.size, briefing, glance)
