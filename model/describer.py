"""What the vision-language model is asked: once about an object, then about each question."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .briefing import Glance
from .heads.vision_language import VisionLanguageModel

_DESCRIBE = "Describe this object in one sentence."
_HAS_TEXT = "Is there any text printed on it? Answer yes or no."
_READ = "What does the writing on it say?"
#: Asked to read a blank object, it makes words up. So it reads unless it denies them this surely.
_SURELY_BLANK = 0.8
_SENTENCE_TOKENS, GLANCE_TOKENS = 24, 8
#: With this, the probability of a reply's first token says better how often it is right.
BRIEFLY = "\nGive a very brief answer."


class Sight(NamedTuple):
    #: The view, as the vision-language model's decoder reads it.
    tokens: Tensor
    description: str
    printed: str


class Describer:
    def __init__(self, name: str, device: torch.device, dtype: torch.dtype) -> None:
        self.model = VisionLanguageModel(name, device, dtype)

    def see(self, view: np.ndarray) -> Sight:
        tokens, printed = self.model.embed_view(view), ""
        description, has_text = self.model.ask([(tokens, [_DESCRIBE, _HAS_TEXT])], _SENTENCE_TOKENS)
        if not (has_text.text.startswith("No") and has_text.probability >= _SURELY_BLANK):
            printed = self.model.ask([(tokens, [_READ])], _SENTENCE_TOKENS)[0].text
        return Sight(tokens.cpu(), description.text, printed)

    def glance(self, sight: Sight, questions: Sequence[str]) -> list[Glance]:
        return self.model.ask([(sight.tokens, [q + BRIEFLY for q in questions])], GLANCE_TOKENS)
