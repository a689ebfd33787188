"""Losses between the projected shape and the decoder's embedding of its words.

The paper names a contrastive loss but not its form, so a stage chooses one of these by name.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import combinations
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor

from ...corpus.appearance import TRAITS
from ...corpus.templates.compose import Attributes
from ...model.modeling import ShapeChatModel
from ...model.projector import Projector
from ...model.prompt import PromptBuilder
from ..data.conversations import Batch, LabelConversations
from ..data.pseudo_labels import blend, pseudo_label
from ..parallel import gather_rows
from ..stages import LabelStage, SupervisedStage
from .encoder import QUERY_TRAITS

_DOUBT_WORD, _DOUBT_WEIGHT = "maybe", 0.8
#: Each token of a name counts this much of the one before, so that their order shows.
_DECAY = 0.8


class Contrastive:
    """Symmetric InfoNCE between each shape's mean global token and its first conclusion."""

    def __init__(
        self,
        model: ShapeChatModel,
        prompts: PromptBuilder,
        _: Any,
        stage: SupervisedStage,
        accelerator: Accelerator,
    ) -> None:
        self._model, self._prompts, self._accelerator = model, prompts, accelerator
        self._temperature = stage.alignment_temperature or 0.07

    def __call__(self, prefix: Tensor, batch: Batch) -> Tensor:
        shapes = prefix[:, list(self._model.tower.config.global_tokens)].mean(1)
        texts = torch.stack([self._embed(each.turns[0].conclusion) for each in batch.conversations])
        shapes, texts = (gather_rows(rows, self._accelerator) for rows in (shapes, texts))
        logits = F.normalize(shapes, dim=1) @ F.normalize(texts - texts.mean(0), dim=1).T
        logits, subjects = logits / self._temperature, np.array(batch.subjects)
        right = F.normalize(logits.new_tensor(subjects[:, None] == subjects), p=1, dim=1)
        loss = (F.cross_entropy(logits, right) + F.cross_entropy(logits.T, right)) / 2
        # Every process has the whole loss, but the gradient of its own rows alone.
        return loss - loss.detach() * (1 - 1 / self._accelerator.num_processes)

    @torch.no_grad()
    def _embed(self, text: str) -> Tensor:
        ids = torch.tensor(self._prompts.plain(text), device=self._model.device)
        return self._model.get_input_embeddings()(ids).float().mean(0)


class WordEmbedder:
    """A few words as one token of the decoder's, measured from the `middle` of them all."""

    def __init__(self, model: ShapeChatModel, prompts: PromptBuilder) -> None:
        self._table = model.get_input_embeddings().get_parameter("weight").detach()
        self._prompts, self.middle = prompts, self._table.mean(0, dtype=torch.float32)

    def __call__(self, text: str, decay: float = _DECAY) -> Tensor:
        # After another word, since tokenizers differ in how they open a text.
        ids = self._prompts.markup(f"a {text}")[len(self._prompts.markup("a")) :]
        weights = F.normalize(decay ** torch.arange(len(ids), device=self.middle.device), dim=0)
        return weights @ (self._table[ids].float() - self.middle)

    def names(self, labels: list[str]) -> dict[tuple[str, bool], Tensor]:
        """By label, and whether it is sure."""
        doubt = _DOUBT_WEIGHT * self(_DOUBT_WORD)
        names = {(label, True): self(label) for label in labels}
        return names | {(label, False): names[label, True] + doubt for label in labels}


class _Slot(NamedTuple):
    """A token of the prefix, and everything that it can say."""

    position: int
    read: Callable[[Attributes], Hashable]
    rows: dict[Hashable, int]
    embeddings: Tensor

    def targets(self, attributes: Sequence[Attributes]) -> Tensor:
        return torch.tensor(
            [self.rows[self.read(s)] for s in attributes], device=self.embeddings.device
        )


class WordTokens:
    """Works token by token.

    A token is drawn to the decoder's input embedding of one word, such as the label or the colour,
    and away from the other words of that kind. That puts the prefix where the decoder already
    reads words, and costs no pass through the decoder.
    """

    def __init__(
        self,
        model: ShapeChatModel,
        prompts: PromptBuilder,
        source: LabelConversations,
        stage: LabelStage,
        accelerator: Accelerator,
    ) -> None:
        self._tower, self._pool, self._stage = model.tower, source.pool, stage
        config, labels, self._autocast = model.tower.config, source.labels, accelerator.autocast
        embed = WordEmbedder(model, prompts)
        middle = embed.middle

        def slot(position: int, read: Callable[[Attributes], Hashable], words: dict) -> _Slot:
            rows = {word: row for row, word in enumerate(words)}
            return _Slot(position, read, rows, middle + torch.stack(list(words.values())))

        def trait(position: int, name: str) -> _Slot:
            return slot(
                position, attrgetter(f"appearance.{name}"), {w: embed(w) for w in TRAITS[name]}
            )

        (first, *others), names = config.global_tokens, embed.names(labels)
        self._slots = [slot(first, attrgetter("label", "sure"), names)]
        self._slots += map(trait, others, QUERY_TRAITS)
        if config.encoder == "recon":
            self._slots.append(trait(0, "balance"))
        if config.parts:
            sets = (s for n in range(len(config.parts) + 1) for s in combinations(config.parts, n))
            bags = {parts: embed(" ".join(parts) or "solid", decay=1.0) for parts in sets}
            local = config.stream_tokens + config.prompt_tokens
            self._slots.append(slot(local, attrgetter("parts"), bags))
        self._shape = config.prefix_length, len(middle)
        # Decoders differ widely in the length of their embeddings.
        self._unit = self._slots[0].embeddings[: len(labels)].norm(dim=-1).mean()

    def __call__(self, prefix: Tensor, batch: Batch) -> Tensor:
        tower, (naming, *others), count = self._tower, self._slots, self._stage.blends
        names, named = prefix[:, naming.position], list(batch.attributes)
        if count and batch.features is not None:
            own = batch.features.queries[:, : tower.config.naming_queries]
            blends = blend(own, (self._pool or batch.features).queries, count)
            named += pseudo_label(tower, blends, named * count)
            with self._autocast():
                assert tower.head is not None and isinstance(tower.projector, Projector)
                more = tower.projector.global_stream(blends[:, :1], tower.head.best(blends).values)
            names = torch.cat([names, more[:, 0]])
        with self._autocast():
            loss = self._loss(naming, names, named)
            losses = [self._loss(s, prefix[:, s.position], batch.attributes) for s in others]
            return loss + sum(losses, prefix.new_zeros(())) / max(len(losses), 1)

    def imitate(self, attributes: Sequence[Attributes]) -> Tensor:
        """The prefixes that aligned projectors would give, with errors like theirs."""
        prefix = self._unit.new_zeros(len(attributes), *self._shape)
        for slot in self._slots:
            right = slot.embeddings[slot.targets(attributes)]
            wrong = slot.embeddings[torch.randint(len(slot.rows), (len(attributes),))]
            prefix[:, slot.position] = right.lerp(wrong, 0.4 * torch.rand_like(right[:, :1]) ** 2)
        spread = 0.2 * self._unit * torch.rand_like(prefix[..., :1]) / self._shape[1] ** 0.5
        return prefix + spread * torch.randn_like(prefix)

    def _loss(self, slot: _Slot, tokens: Tensor, attributes: Sequence[Attributes]) -> Tensor:
        tokens, words, targets = tokens.float(), slot.embeddings, slot.targets(attributes)
        # Measured from the words' middle, which keeps the small differences within 16 bits.
        tokens, words = ((x - words.mean(0)) / self._unit for x in (tokens, words))
        closeness = 2 * (tokens @ words.T).float() - words.square().sum(1)
        # The contrast alone would leave the tokens free to drift in length and direction.
        pull = (tokens - words[targets]).square().sum(1).mean()
        return (
            F.cross_entropy(closeness / (self._stage.alignment_temperature or 0.1), targets) + pull
        )


ALIGNMENTS: dict[str, Any] = {"contrastive": Contrastive, "word-token": WordTokens}
