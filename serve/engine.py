"""The one interface to a decoder. Engines return only tokens."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from .errors import ServerError


@dataclass(frozen=True)
class Sampling:
    max_tokens: int
    stop_id: int
    #: 0 is greedy.
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0


class Engine(Protocol):
    name: str
    #: The most tokens that a prompt and its reply may have together.
    context: int

    @property
    def alive(self) -> bool: ...

    def generate(
        self, ids: list[int], prefix: Tensor, sampling: Sampling
    ) -> AsyncGenerator[list[int]]:
        """Runs of new tokens, up to and including the stop token. Closing it cancels.

        `prefix` is [prefix_length, hidden_size], and takes the place of the point tokens in `ids`.
        Raises `EngineStoppedError` if the engine dies.
        """
        ...

    def close(self) -> None: ...


def open_engine(name: str, folder: Path, dtype: torch.dtype, settings: dict[str, Any]) -> Engine:
    """Start "local" or "vllm"; "auto" takes vLLM when it is installed and there is a GPU."""
    installed = find_spec("vllm") is not None
    engine: Any
    if name == "local" or (name == "auto" and not (installed and torch.cuda.is_available())):
        from .local.engine import LocalEngine as engine
        from .local.engine import LocalSettings as known
    elif installed:
        from vllm import AsyncEngineArgs as known

        from .vllm_engine import VllmEngine as engine
    else:
        raise ServerError('vLLM is not installed; add it with pip install ".[vllm]".')
    if unknown := sorted(settings.keys() - known.__dataclass_fields__.keys()):
        raise ServerError(f"This engine has no setting {unknown[0]}.")
    return engine(folder, dtype, **settings)
