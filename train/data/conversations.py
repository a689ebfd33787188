"""A step's conversations with their objects' features, from stored records or from labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from cachetools import LRUCache
from tqdm import trange

from ...corpus.records import Record
from ...corpus.templates.compose import Attributes, Composer
from ...model.encoder import Features
from ...model.modeling import ShapeChatModel
from ...model.prompt import size_words
from ...model.tower import PointTower, model_input
from ...shapes import load_cloud
from ..recipe import Recipe
from ..stages import LabelStage, RecordStage
from .features import join, reduced, take
from .pseudo_labels import pseudo_label, random_attributes, seed_projector
from .sampler import AugmentingSampler, stack_points
from .stream import RecordStream, StoredConversation

_CACHE_BYTES = 2**31
#: The logarithms of typical sizes in metres, twice, and in inches and millimetres.
_LOG_UNITS = [0, 0, 2, 4.5]


class Conversation(NamedTuple):
    turns: list[Record]
    style: str
    size: Sequence[float] | None


class Batch(NamedTuple):
    """This process's share of a step."""

    #: None where the decoder is given words in their place.
    features: Features | None
    conversations: list[Conversation]
    #: What each conversation of the whole step is about. Texts on one subject are right for it.
    subjects: list[str]
    attributes: Sequence[Attributes] = ()


class RecordConversations:
    def __init__(
        self,
        tower: PointTower,
        stream: RecordStream,
        recipe: Recipe,
        stage: RecordStage,
        accelerator: Accelerator,
    ) -> None:
        self._tower, self._stream, self._recipe = tower, stream, recipe
        self._stage, self._accelerator = stage, accelerator
        # The encoder is frozen, so an object's features serve all of its records.
        self._cache: LRUCache[tuple[str, str], tuple[Features, list[float]]] = LRUCache(
            _CACHE_BYTES, lambda held: sum(x.nbytes for x in held[0] if x is not None)
        )

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        count, accelerator = self._stage.batch, self._accelerator
        share = count // accelerator.num_processes
        own = slice(accelerator.process_index * share, (accelerator.process_index + 1) * share)
        drawn = [self._stream[step * count + n] for n in range(count)]
        reasons = (rng.random(count) >= self._recipe.direct_share)[own]
        features, sizes = zip(*self._encode(drawn[own]), strict=True)
        conversations = [
            Conversation(each.turns, self._recipe.style if reason else "none", size)
            for each, reason, size in zip(drawn[own], reasons, sizes, strict=True)
        ]
        features = take(join(features), slice(None), accelerator.device)
        return Batch(features, conversations, [each.item.id for each in drawn])

    @torch.no_grad()
    def _encode(self, drawn: list[StoredConversation]) -> list[tuple[Features, list[float]]]:
        tower, keys = self._tower, [(each.item.shard, each.item.id) for each in drawn]
        found = {key: self._cache[key] for key in keys if key in self._cache}
        new = list({k: each for k, each in zip(keys, drawn, strict=True) if k not in found}.items())
        for start in range(0, len(new), self._stage.micro_batch):
            some = dict(new[start : start + self._stage.micro_batch])
            sources = (each.clouds.load(each.item).source for each in some.values())
            clouds = [load_cloud(source, tower.config.points) for source in sources]
            points = torch.stack([model_input(cloud, tower.config) for cloud in clouds])
            with self._accelerator.autocast():
                features = reduced(
                    tower, tower.perceive(points.to(self._accelerator.device)).features
                )
            for row, (key, cloud) in enumerate(zip(some, clouds, strict=True)):
                found[key] = self._cache[key] = take(features, [row], "cpu"), cloud.upright_size
        return [found[key] for key in keys]


class LabelConversations:
    def __init__(
        self,
        model: ShapeChatModel,
        sampler: AugmentingSampler,
        recipe: Recipe,
        stage: LabelStage,
        accelerator: Accelerator,
    ) -> None:
        self._tower, self._sampler, self._recipe = model.tower, sampler, recipe
        self._stage, self._accelerator = stage, accelerator
        self.labels = sorted({*model.tower.config.labels, *(str(o.label) for o in sampler.objects)})
        self._composer = Composer(self.labels, recipe.subset, model.config.states_size)
        count = 0 if stage.words_only else -(-stage.pool // stage.batch)
        batches = [
            self._encode(np.random.default_rng([recipe.seed, number, *stage.name.encode(), 0]))
            for number in trange(count, desc="encoding", disable=not count)
        ]
        self.pool = join([features for features, _ in batches]) if batches else None
        self._pooled = [each for _, attributes in batches for each in attributes]
        if stage.seed_projector and self.pool is not None:
            seed_projector(model.tower, self.pool.queries)

    def batch(self, _: int, rng: np.random.Generator) -> Batch:
        stage, features = self._stage, None
        if stage.words_only:
            items, parts = self._sampler.choose(stage.batch, rng), self._tower.config.parts
            attributes = [random_attributes(item, self.labels, parts, rng) for item in items]
        elif self.pool is None:
            features, attributes = self._encode(rng)
        else:
            rows = rng.integers(len(self._pooled), size=stage.batch).tolist()
            features = take(self.pool, rows, self._accelerator.device)
            attributes = [self._pooled[row] for row in rows]
        is_read = stage.language_weight or stage.alignment == "contrastive"
        conversations = [self._compose(each, rng) for each in attributes] if is_read else []
        return Batch(features, conversations, [each.label for each in attributes], attributes)

    def _compose(self, attributes: Attributes, rng: np.random.Generator) -> Conversation:
        size = np.exp(rng.choice(_LOG_UNITS) + rng.normal(0, 1) + rng.normal(0, 0.6, 3)).tolist()
        turns = self._composer.conversation(replace(attributes, size=size_words(size)), rng)
        style = self._recipe.style if rng.random() >= self._recipe.direct_share else "none"
        # Where nothing quotes it, the size is often left out to save its many tokens.
        quoted = any(size_words(size)[2] in record.conclusion for record in turns)
        stated = quoted or not self._stage.words_only or rng.random() < 0.3
        return Conversation(turns, style, size if stated else None)

    @torch.no_grad()
    def _encode(self, rng: np.random.Generator) -> tuple[Features, list[Attributes]]:
        tower, config = self._tower, self._tower.config
        views = self._sampler.draw(self._stage.batch, rng, self._stage.warp_share)
        points = stack_points(views, self._accelerator.device)
        with self._accelerator.autocast():
            features = tower.run_heads(points, tower.encode_view(points)).features
        attributes = [
            Attributes(
                str(v.item.label if v.item else self.labels[0]), v.appearance, sure=bool(v.item)
            )
            for v in views
        ]
        if self._stage.warp_share:
            attributes = pseudo_label(tower, features.queries, attributes)
        for row, found in enumerate([] if features.parts is None else features.parts):
            parts = tuple(compress(config.parts, found >= config.part_threshold))
            attributes[row] = replace(attributes[row], parts=parts)
        return reduced(tower, features), attributes


ConversationSource = RecordConversations | LabelConversations
