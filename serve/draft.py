"""A reply as it is written: where its reasoning is closed, and where it ends."""

from collections.abc import Sequence
from itertools import groupby

from ..common.reasoning import MARKUP
from ..model.prompt import PromptBuilder
from .messages import Delta, Options
from .splitter import Detokenizer, ReplySplitter

#: Reasoning leaves half of the tokens to the answer, or this many if that is fewer.
_ANSWER_TOKENS = 128


class Draft:
    """It looks at one token at a time, so a reply does not depend on how an engine groups them."""

    def __init__(self, prompts: PromptBuilder, style: str, options: Options, limit: int) -> None:
        style = style if options.reasons else "none"
        self._prompts, self._limit = prompts, limit
        self._splitter = ReplySplitter(style, options.stop)
        self._detokenize = Detokenizer(prompts.tokenizer)
        self._has_schema = options.schema is not None
        kept = limit // 2 if self._has_schema else min(limit // 2, _ANSWER_TOKENS)
        closing = len(prompts.markup(MARKUP[style][2])) if style in MARKUP else 0
        self._cap = options.max_reasoning_tokens or limit - kept - closing
        self.ids: list[int] = []
        self.finish_reason = ""
        #: Until the answer is known to have begun.
        self.is_reasoning = style != "none"

    @property
    def room(self) -> int:
        return self._limit - len(self.ids)

    @property
    def reasoning(self) -> str:
        return self._splitter.reasoning

    @property
    def answer(self) -> str:
        return self._splitter.answer

    def take(self, tokens: Sequence[int]) -> tuple[list[Delta], bool]:
        """The text that they add, and whether the engine must stop, or go on from `ids` anew."""
        deltas, is_interrupted = [], False
        for token in tokens:
            is_last = token == self._prompts.stop_id
            # A schema binds only the answer, so the reply may not end before that.
            if not (is_last and self._has_schema and self.is_reasoning):
                self.ids.append(token)
                deltas += self._splitter.feed(self._detokenize(token))
            if is_interrupted := self._must_close(is_last):
                lacking, last = self._splitter.close()
                self.ids += self._prompts.markup(lacking)[: self.room]
                self._detokenize = Detokenizer(self._prompts.tokenizer)
                deltas, self.is_reasoning, is_last = deltas + last, False, False
            if is_last or self._splitter.stopped or not self.room:
                is_cut = self._splitter.is_reasoning and not is_last
                deltas += self._splitter.feed("", "length" if is_cut else "stop")
                self.finish_reason = "stop" if is_last or self._splitter.stopped else "length"
                is_interrupted = True
            if is_interrupted:
                break
        parts = groupby(deltas, lambda delta: delta.part)
        return [Delta(part, "".join(d.text for d in run)) for part, run in parts], is_interrupted

    def _must_close(self, is_last: bool) -> bool:
        if not self.is_reasoning:
            return False
        if is_last or not self._splitter.is_reasoning:
            return self._has_schema
        return len(self.ids) >= self._cap
