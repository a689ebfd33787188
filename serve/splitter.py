"""From tokens to reasoning and answer, while a reply is still being written."""

from typing import Any

from tokenizers.decoders import DecodeStream

from ..model.prompt import THINK_CLOSE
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
        reasoning, answer = (part.strip() for part in self._split(finish_reason))
        deltas = [
            Delta("reasoning", reasoning[len(self.reasoning) :]),
            Delta("answer", answer[len(self.answer) :]),
        ]
        self.reasoning, self.answer = reasoning, answer
        return [delta for delta in deltas if delta.text]

    @property
    def closing(self) -> str:
        """The text that would end the reasoning now; empty if it is already over, or ending."""
        if self._style == "tagged" and self._split(None)[0] == self._text:
            return f"\n{THINK_CLOSE}\n\n"
        return "\n\n" if self._style == "unmarked" and "\n\n" not in self._text else ""

    def _split(self, finish_reason: str | None) -> tuple[str, str]:
        if self._style == "none":
            return "", self._text
        if self._style == "unmarked":
            # The conclusion is the last paragraph, which is known only at the end.
            if finish_reason == "length":
                return self._text, ""
            earlier, _, last = self._text.rstrip().rpartition("\n\n")
            return earlier, last if finish_reason else ""
        reasoning, closed, answer = self._text.partition(THINK_CLOSE)
        if closed:
            return reasoning, answer
        if finish_reason == "stop":
            # The model ended without closing its reasoning, so its last line is its answer.
            return reasoning, reasoning.rstrip().rpartition("\n")[2]
        # Hold back what may be the start of the closing marker.
        head, bracket, tail = reasoning.rpartition("<")
        return (head if bracket and THINK_CLOSE.startswith(bracket + tail) else reasoning), ""
