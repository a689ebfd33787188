"""The alignment loss between the projected shape and the decoder's embedding of its words."""

from collections.abc import Callable, Hashable, Sequence
from itertools import combinations
from operator import attrgetter
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...corpus.appearance import TRAITS
from ...corpus.templates.compose import Attributes
from ...model.modeling import ShapeChatModel
from ...model.prompt import PromptBuilder
from .encoder import QUERY_TRAITS

_TEMPERATURE = 0.1
_DOUBT_WORD, _DOUBT_WEIGHT = "maybe", 0.8
#: Each token of a name counts this much of the one before, so that their order shows.
_DECAY = 0.8


class _Slot(NamedTuple):
    """A token of the prefix, and everything that it can say."""

    position: int
    read: Callable[[Attributes], Hashable]
    rows: dict[Hashable, int]
    embeddings: Tensor

    def targets(self, sights: Sequence[Attributes]) -> Tensor:
        return torch.tensor(
            [self.rows[self.read(s)] for s in sights], device=self.embeddings.device
        )


class Alignment:
    """The paper names a contrastive loss but not its form. This one works token by token.

    A token is drawn to the decoder's input embedding of one word, such as the label or the colour,
    and away from the other words of that kind. That puts the prefix where the decoder already
    reads words, and costs no pass through the decoder.
    """

    def __init__(self, model: ShapeChatModel, prompts: PromptBuilder, labels: list[str]) -> None:
        config = model.config.tower_config
        table = model.get_input_embeddings().get_parameter("weight").detach()
        middle = table.mean(0, dtype=torch.float32)

        def embed(text: str, decay: float = _DECAY) -> Tensor:
            # After another word, since tokenizers differ in how they open a text.
            ids = prompts.markup(f"a {text}")[len(prompts.markup("a")) :]
            weights = F.normalize(decay ** torch.arange(len(ids), device=middle.device), dim=0)
            return weights @ (table[ids].float() - middle)

        def slot(position: int, read: Callable[[Attributes], Hashable], words: dict) -> _Slot:
            rows = {word: row for row, word in enumerate(words)}
            return _Slot(position, read, rows, middle + torch.stack(list(words.values())))

        def trait(position: int, name: str) -> _Slot:
            return slot(
                position, attrgetter(f"appearance.{name}"), {w: embed(w) for w in TRAITS[name]}
            )

        doubt, (first, *others) = _DOUBT_WEIGHT * embed(_DOUBT_WORD), config.global_tokens
        names = {(label, True): embed(label) for label in labels}
        names |= {(label, False): names[label, True] + doubt for label in labels}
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

    def __call__(self, prefix: Tensor, sights: Sequence[Attributes]) -> Tensor:
        """The loss for [B, prefix_length, hidden_size] prefixes, without their naming token."""
        losses = [self._loss(slot, prefix[:, slot.position], sights) for slot in self._slots[1:]]
        return sum(losses, prefix.new_zeros(())) / max(len(losses), 1)

    def naming_loss(self, tokens: Tensor, sights: Sequence[Attributes]) -> Tensor:
        """The loss for the first global token alone, [B, hidden_size]."""
        return self._loss(self._slots[0], tokens, sights)

    def imitate(self, sights: Sequence[Attributes]) -> Tensor:
        """The prefixes that aligned projectors would give, with errors like theirs."""
        prefix = self._unit.new_zeros(len(sights), *self._shape)
        for slot in self._slots:
            right = slot.embeddings[slot.targets(sights)]
            wrong = slot.embeddings[torch.randint(len(slot.rows), (len(sights),))]
            prefix[:, slot.position] = right.lerp(wrong, 0.4 * torch.rand_like(right[:, :1]) ** 2)
        spread = 0.2 * self._unit * torch.rand_like(prefix[..., :1]) / self._shape[1] ** 0.5
        return prefix + spread * torch.randn_like(prefix)

    def _loss(self, slot: _Slot, tokens: Tensor, sights: Sequence[Attributes]) -> Tensor:
        tokens, words, targets = tokens.float(), slot.embeddings, slot.targets(sights)
        # Measured from the words' middle, which keeps the small differences within 16 bits.
        tokens, words = ((x - words.mean(0)) / self._unit for x in (tokens, words))
        closeness = 2 * (tokens @ words.T).float() - words.square().sum(1)
        # The contrast alone would leave the tokens free to drift in length and direction.
        pull = (tokens - words[targets]).square().sum(1).mean()
        return F.cross_entropy(closeness / _TEMPERATURE, targets) + pull
