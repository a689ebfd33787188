"""The alignment loss between the projected shape and the decoder's embedding of its words."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..model.modeling import ShapeChatModel
from ..model.prompt import PromptBuilder
from .views import View, ViewSampler

_PADDING = "."
_TEMPERATURE = 0.1


class Alignment:
    """The paper names a contrastive loss but not its form. This one works token by token.

    The n-th global token is drawn to the decoder's input embedding of the n-th token of a phrase
    such as "tall brown chair", and away from every other token in such phrases. That puts the
    prefix where the decoder already reads words, and costs no pass through the decoder.
    """

    def __init__(self, model: ShapeChatModel, prompts: PromptBuilder, sampler: ViewSampler) -> None:
        tower = model.config.tower_config
        end = tower.prefix_length - tower.prompt_tokens
        self._span, self._length = slice(end - tower.queries, end), tower.queries
        spellings = {
            word: prompts.tokenizer.encode(f" {word}", add_special_tokens=False)
            for word in (*sampler.forms, *sampler.colors, *sampler.labels, _PADDING)
        }
        vocabulary = sorted({token for tokens in spellings.values() for token in tokens})
        self._spellings = {w: [vocabulary.index(t) for t in ids] for w, ids in spellings.items()}
        table = model.get_input_embeddings()
        embeddings = table(torch.tensor(vocabulary, device=model.device)).detach().float()
        # Decoders differ widely in the length of their embeddings.
        self._unit = embeddings.norm(dim=-1).mean()
        self._embeddings = embeddings / self._unit

    def __call__(self, prefix: Tensor, views: list[View]) -> Tensor:
        targets = torch.tensor(
            [self._phrase(view) for view in views], device=prefix.device
        ).flatten()
        tokens = prefix[:, self._span].flatten(0, 1).float() / self._unit
        distances = torch.cdist(tokens, self._embeddings).square()
        # The contrast alone would leave the tokens free to drift in length and direction.
        pull = distances.gather(1, targets[:, None]).mean()
        return F.cross_entropy(-distances / _TEMPERATURE, targets) + pull

    def _phrase(self, view: View) -> list[int]:
        words = [view.form, view.color, view.label, *[_PADDING] * self._length]
        return [token for word in words for token in self._spellings[word]][: self._length]
