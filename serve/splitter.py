"""From tokens to reasoning and answer, while a reply is still being written."""

from typing import Any

from tokenizers.decoders import DecodeStream

from ..common.reasoning import MARKUP, split_reply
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

    def __init__(self, style: str) -> None:
        self._style, self._text = style, ""
        self.reasoning = self.answer = ""

    def feed(self, text: str, finish_reason: str | None = None) -> list[Delta]:
        self._text += text
        reasoning, answer = map(str.strip, split_reply(self._text, self._style, finish_reason))
        deltas = [
            Delta("reasoning", reasoning[len(self.reasoning) :]),
            Delta("answer", answer[len(self.answer) :]),
        ]
        self.reasoning, self.answer = reasoning, answer
        return [delta for delta in deltas if delta.text]

    @property
    def closing(self) -> str:
        """The text that would end the reasoning now; empty if it is already over, or ending."""
        if self._style == "tagged":
            going = split_reply(self._text, "tagged", None)[0] == self._text
        else:
            going = self._style == "unmarked" and "\n\n" not in self._text
        return MARKUP[self._style][2] if going else ""
