"""From tokens to reasoning and answer, while a reply is still being written."""

from collections.abc import Sequence
from typing import Any

from tokenizers.decoders import DecodeStream

from ..common.reasoning import MARKUP, THINK_CLOSE, split_reply
from .messages import Delta


class Detokenizer:
    """Gives the text that each next token adds, which is empty partway through a character."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer.backend_tokenizer
        self._stream = DecodeStream(skip_special_tokens=True)

    def __call__(self, token: int) -> str:
        try:
            return self._stream.step(self._tokenizer, token) or ""
        except Exception:  # the library's only type, raised when byte tokens are not valid UTF-8
            self._stream = DecodeStream(skip_special_tokens=True)
            return "\N{REPLACEMENT CHARACTER}" + self(token)


class ReplySplitter:
    """Text is released only once its part is certain, so nothing sent is ever taken back."""

    def __init__(self, style: str, stops: Sequence[str] = ()) -> None:
        self._style, self._stops, self._text = style, stops, ""
        self.reasoning = self.answer = ""
        #: Whether the answer has reached one of `stops`.
        self.stopped = False

    def feed(self, text: str, finish_reason: str | None = None) -> list[Delta]:
        self._text += text
        reasoning, answer = split_reply(self._text, self._style, finish_reason)
        if self._style == "none":
            reasoning = self.reasoning
        return self._release(reasoning, self._until_stop(answer.lstrip(), bool(finish_reason)))

    @property
    def is_reasoning(self) -> bool:
        return self._style != "none" and self._end not in self._text

    def close(self) -> tuple[str, list[Delta]]:
        """End the reasoning here, so that all that is fed from now on is the answer.

        Gives what the text still lacks of its closing markup, and the last of the reasoning.
        """
        closing = MARKUP[self._style][2]
        reasoning, end, rest = self._text.partition(self._end)
        if end:
            lacking = closing[closing.index(end) + len(end) :].removeprefix(rest)
        else:
            begun = max(_overlap(reasoning, closing), _overlap(reasoning, self._end), key=len)
            lacking = closing[closing.index(begun) + len(begun) :]
            reasoning = reasoning.removesuffix(begun)
        self._style, self._text = "none", ""
        return lacking, self._release(reasoning, "")

    @property
    def _end(self) -> str:
        return THINK_CLOSE if self._style == "tagged" else MARKUP["unmarked"][2]

    def _until_stop(self, answer: str, is_whole: bool) -> str:
        if places := [place for stop in self._stops if (place := answer.find(stop)) >= 0]:
            self.stopped = True
            return answer[: min(places)]
        held = (_overlap(answer, stop) for stop in self._stops if not is_whole)
        return answer.removesuffix(max(held, key=len, default=""))

    def _release(self, reasoning: str, answer: str) -> list[Delta]:
        reasoning, answer = reasoning.strip(), answer.strip()
        deltas = [
            Delta("reasoning", reasoning[len(self.reasoning) :]),
            Delta("answer", answer[len(self.answer) :]),
        ]
        self.reasoning, self.answer = reasoning, answer
        return [delta for delta in deltas if delta.text]


def _overlap(text: str, marker: str) -> str:
    """The longest start of `marker` that `text` ends with."""
    return next(marker[:n] for n in range(len(marker), -1, -1) if text.endswith(marker[:n]))
