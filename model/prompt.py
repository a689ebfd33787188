"""The one prompt format that training, evaluation and serving share."""

import copy
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..common.reasoning import MARKUP, THINK_OPEN
from .briefing import Briefing, Glance
from .config import ModelError, ShapeChatConfig

_OPENING = MARKUP["tagged"][0]
#: Unmarked reasoning has no opening marker, so the question asks for it instead.
_UNMARKED_CUE = "\nReason step by step."
#: Stands in for each message while the chat template is rendered.
_SLOT = "\ue000"


class Exchange(NamedTuple):
    """A finished turn. Its reasoning is left out of later prompts."""

    question: str
    answer: str


class Prompt(NamedTuple):
    #: Holds `point_token_id` once for each token of the prefix.
    ids: list[int]
    #: Which of `ids` the assistant wrote, or is to write.
    is_reply: list[bool]


def size_words(size: Sequence[float]) -> tuple[str, ...]:
    """Each length to three figures, without an exponent unless it is extreme."""
    return tuple(f"{float(f'{length:.3g}'):g}" for length in size)


def plain_tokenizer(tokenizer: Any) -> Any:
    """For someone else's text, whose markers stay text. A copy, as threads would race a switch."""
    plain = copy.deepcopy(tokenizer.backend_tokenizer)
    plain.add_special_tokens([word for word in tokenizer.get_added_vocab() if "<" in word])
    plain.encode_special_tokens = True
    plain.no_truncation()
    plain.no_padding()
    return plain


class PromptBuilder:
    """Lays messages out in the decoder's own chat template.

    The template sees only stand-ins, and each message is tokenised apart as plain text. So a
    marker that a user types stays text, and a template cannot strip the reasoning from a reply.
    """

    def __init__(self, tokenizer: Any, config: ShapeChatConfig) -> None:
        if not tokenizer.chat_template:
            raise ModelError("The decoder's tokenizer has no chat template.")
        self.tokenizer, self._config = tokenizer, config
        self.stop_id: int = tokenizer.eos_token_id
        self._plain = plain_tokenizer(tokenizer)

    def build(
        self,
        history: Sequence[Exchange],
        question: str,
        *,
        reasoning: bool = True,
        system: str | None = None,
        size: Sequence[float] | None = None,
        briefing: Briefing | None = None,
        glance: Glance | None = None,
        reply: str | None = None,
    ) -> Prompt:
        """The prompt for the next reply; for training, followed by that `reply` and its end.

        A model is told what it was trained on: the object's `size`, as width, depth and height, or
        its `briefing` with any `glance` at this question.
        """
        config = self._config
        style = config.style if reasoning else "none"
        notes = f" {' x '.join(size_words(size))}" if config.states_size and size else ""
        if config.states_observation and briefing:
            notes = f"\n{briefing.notes(config.tower_config.sure_probability)}"
            question += briefing.aside(question, glance)
        if style == "unmarked":
            question += _UNMARKED_CUE
        messages = [
            config.system_prompt if system is None else system,
            *(text for turn in history for text in turn),
            question,
        ]
        *frames, opening = self._frames(len(history))
        prompt = Prompt([], [])
        for index, (frame, message) in enumerate(zip(frames, messages, strict=True)):
            _extend(prompt, self.markup(frame))
            if index == 1:
                before, after, separator = config.point_frame
                points = [config.point_token_id] * config.tower_config.prefix_length
                _extend(prompt, [*self.markup(before), *points, *self.markup(after)])
                message = notes + separator + message
            _extend(prompt, self.plain(message), is_reply=index > 0 and index % 2 == 0)
        # Some templates open the reasoning themselves. Here the style decides.
        _extend(prompt, self.markup(re.sub(rf"{THINK_OPEN}\s*$", "", opening)))
        if style == "tagged":
            _extend(prompt, self.markup(_OPENING))
        if reply is not None:
            ids = self.markup(reply.removeprefix(_OPENING))
            _extend(prompt, [*ids, self.stop_id], is_reply=True)
        return prompt

    def markup(self, text: str) -> list[int]:
        """Tokenise our own text, whose markers do count."""
        return self.tokenizer.encode(text, add_special_tokens=False)

    def _frames(self, exchanges: int) -> list[str]:
        """The template's own text before each message, and after the last."""
        roles = ["system", *["user", "assistant"] * exchanges, "user"]
        return self.tokenizer.apply_chat_template(
            [{"role": role, "content": _SLOT} for role in roles],
            tokenize=False,
            add_generation_prompt=True,
        ).split(_SLOT)

    def plain(self, text: str) -> list[int]:
        """Tokenise someone else's text, whose markers stay text."""
        return self._plain.encode(text, add_special_tokens=False).ids


def _extend(prompt: Prompt, ids: list[int], *, is_reply: bool = False) -> None:
    prompt.ids.extend(ids)
    prompt.is_reply.extend([is_reply] * len(ids))
