"""The one interface to a decoder. Engines return only tokens."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from .grammar import Grammar


@dataclass(frozen=True)
class Sampling:
    max_tokens: int
    stop_id: int
    #: 0 is greedy.
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    #: What the new tokens must follow. It serves one call.
    grammar: Grammar | None = None


class Engine(Protocol):
    name: str
    #: That of the decoder's weights.
    dtype: torch.dtype
    #: The most tokens that a prompt and its reply may have together.
    context: int

    @property
    def alive(self) -> bool: ...

    @property
    def stalled_seconds(self) -> float:
        """How long it has had work without getting any further."""
        ...

    def generate(
        self, ids: list[int], prefix: Tensor, sampling: Sampling
    ) -> AsyncGenerator[list[int]]:
        """Runs of new tokens, up to and including the stop token. Closing it cancels.

        `prefix` is [prefix_length, hidden_size], and takes the place of the point tokens in `ids`.
        Raises `EngineStoppedError` if the engine dies.
        """
        ...

    def close(self) -> None: ...
