"""Keeping an answer to a JSON Schema, with llguidance, which loads when a schema first comes."""

import json
import math
import threading
from collections.abc import Mapping
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...shapes import ShapeError
from ...shapes.workers import shared_workers
from ..errors import RequestError
from ..turns import is_abandoned

if TYPE_CHECKING:
    from torch import Tensor

#: One line, as people write it. Given the freedom, a small decoder writes spaces without end.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_COMPILE_SECONDS = 5


class Grammar:
    """One answer's way through its schema. vLLM takes `schema`, and follows it by itself."""

    def __init__(self, schema: str, matcher: Any) -> None:
        self.schema, self._matcher = schema, matcher

    def mask(self, logits: "Tensor") -> "Tensor":
        """A row of logits, with minus infinity for each token that may not come next."""
        import torch

        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[: len(logits)]
        barred = np.pad(allowed == 0, (0, len(logits) - len(allowed)), constant_values=True)
        return logits.masked_fill(torch.from_numpy(barred).to(logits.device), -math.inf)

    def advance(self, token: int) -> None:
        self._matcher.consume_token(token)

    def check(self, answer: str) -> None:
        """Past its limits on the work for one token, llguidance allows only the end."""
        try:
            json.loads(answer)
        except (ValueError, RecursionError):
            raise RequestError("The schema is too complex to follow; simplify it.") from None


class Grammars:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer, self._lock = tokenizer, threading.Lock()

    def compile(self, schema: Mapping[str, Any]) -> Grammar:
        text = json.dumps({**schema, "x-guidance": _LAYOUT})
        _vet(text)
        from llguidance import LLMatcher

        with self._lock:
            vocabulary = self._vocabulary
        matcher = LLMatcher(vocabulary, LLMatcher.grammar_from_json_schema(text), log_level=0)
        _refuse(matcher.get_error())
        return Grammar(text, matcher)

    @cached_property
    def _vocabulary(self) -> Any:
        from llguidance.hf import from_tokenizer

        return from_tokenizer(self._tokenizer)


@lru_cache(maxsize=64)
def _vet(schema: str) -> None:
    """A schema is a stranger's input to native code, so a worker compiles it first."""
    try:
        _refuse(shared_workers().call("", partial(_fault, schema), _COMPILE_SECONDS, is_abandoned))
    except ShapeError:
        _refuse("it is too complex")


def _fault(schema: str) -> str:
    from llguidance import LLMatcher

    try:
        grammar = LLMatcher.grammar_from_json_schema(schema)
    except ValueError as error:
        return str(error)
    is_error, messages = LLMatcher.validate_grammar_with_warnings(grammar)
    return messages[0] if is_error else ""


def _refuse(fault: str) -> None:
    if fault:
        cause = fault.strip().splitlines()[0][:200].rstrip(".")
        raise RequestError(f"The schema cannot be used: {cause}.")
