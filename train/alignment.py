"""The alignment loss between the projected shape and the decoder's embedding of its words."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..model.modeling import ShapeChatModel
from ..model.prompt import PromptBuilder
from .views import View, ViewSampler

#: What fills a phrase up to its length, by whether its label is sure.
_ENDINGS = {True: ".", False: "?"}
_TEMPERATURE = 0.1


class Alignment:
    """The paper names a contrastive loss but not its form. This one works token by token.

    The n-th global token is drawn to the decoder's input embedding of the n-th token of a phrase
    such as "tall brown chair", and away from every other token in such phrases. That puts the
    prefix where the decoder already reads words, and costs no pass through the decoder.
    """

    def __init__(self, model: ShapeChatModel, prompts: PromptBuilder, sampler: ViewSampler) -> None:
        # After another word, since tokenizers differ in how they open a text.
        spellings = {
            word: prompts.markup(f"a {word}")[len(prompts.markup("a")) :]
            for word in (*sampler.forms, *sampler.colors, *sampler.labels, *_ENDINGS.values())
        }
        vocabulary = sorted({token for tokens in spellings.values() for token in tokens})
        self._spellings = {w: [vocabulary.index(t) for t in ids] for w, ids in spellings.items()}
        table = model.get_input_embeddings()
        embeddings = table(torch.tensor(vocabulary, device=model.device)).detach().float()
        # Decoders differ widely in the length of their embeddings.
        self._unit = embeddings.norm(dim=-1).mean()
        self._embeddings = embeddings / self._unit

    def __call__(self, tokens: Tensor, views: list[View]) -> Tensor:
        """The loss for each view's projected global tokens, [B, tokens, hidden_size]."""
        phrases = [self._phrase(view, tokens.shape[1]) for view in views]
        targets = torch.tensor(phrases, device=tokens.device).flatten()
        tokens, words = tokens.flatten(0, 1).float() / self._unit, self._embeddings
        distances = (
            tokens.square().sum(1, keepdim=True) - 2 * (tokens @ words.T) + words.square().sum(1)
        )
        # The contrast alone would leave the tokens free to drift in length and direction.
        pull = distances.gather(1, targets[:, None]).mean()
        return F.cross_entropy(-distances / _TEMPERATURE, targets) + pull

    def _phrase(self, view: View, length: int) -> list[int]:
        words = [view.form, view.color, view.label, *[_ENDINGS[view.sure]] * length]
        return [token for word in words for token in self._spellings[word]][:length]
