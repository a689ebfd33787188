"""Lets stock `vllm serve` return tagged reasoning in its own field.

vLLM's parsers expect each marker to be one token, and in most small decoders it is several.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from vllm.entrypoints.generate.base.protocol import DeltaMessage
from vllm.reasoning import ReasoningParser

from ....common.reasoning import MARKUP
from ...splitter import ReplySplitter

#: More tokens than a marker and the whitespace around it can have.
_MARKER_TOKENS = 12
_OPENING, _, _CLOSING = MARKUP["tagged"]


class ThinkParser(ReasoningParser):
    """vLLM makes one for each request."""

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, **kwargs)
        effort = (kwargs.get("chat_template_kwargs") or {}).get("reasoning_effort")
        self._style = "none" if effort == "none" else "tagged"
        self._splitter = ReplySplitter(self._style)

    def is_reasoning_end(self, input_ids: Sequence[int]) -> bool:
        """Of a prompt: whether it leaves the reasoning unopened."""
        return not self._tail(input_ids, 0).endswith(_OPENING)

    def is_reasoning_end_streaming(
        self, input_ids: Sequence[int], delta_ids: Iterable[int]
    ) -> bool:
        """True once the marker and the blank line after it are out, where the answer starts."""
        return _CLOSING.lstrip() in self._tail(input_ids, len(list(delta_ids)))

    def extract_content_ids(self, input_ids: list[int]) -> list[int]:
        """Only tool parsers read these, and the model calls no tools."""
        return []

    def extract_reasoning(self, model_output: str, request: Any) -> tuple[str | None, str | None]:
        splitter = ReplySplitter(self._style)
        splitter.feed(model_output)
        return splitter.reasoning or None, splitter.answer or None

    def extract_reasoning_streaming(
        self, previous_text: str, current_text: str, delta_text: str, *token_ids: Any, **named: Any
    ) -> DeltaMessage | None:
        parts = {delta.part: delta.text for delta in self._splitter.feed(delta_text)}
        if not parts:
            return None
        return DeltaMessage(reasoning=parts.get("reasoning"), content=parts.get("answer"))

    def _tail(self, ids: Sequence[int], extra: int) -> str:
        return self.model_tokenizer.decode(list(ids[-_MARKER_TOKENS - extra :]))
