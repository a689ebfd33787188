"""The one interface to a decoder. Engines return only tokens."""

from collections.abc import AsyncGenerator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from .messages import ServerError


class Engine(Protocol):
    #: The most tokens that a prompt and its reply may have together.
    context: int

    def generate(
        self, ids: list[int], prefix: Tensor, max_tokens: int, stop_id: int
    ) -> AsyncGenerator[int]:
        """Decode greedily, up to and including `stop_id`. Closing the generator cancels it.

        `prefix` is [prefix_length, hidden_size], and takes the place of the point tokens in `ids`.
        """
        ...

    def close(self) -> None: ...


def open_engine(
    name: str, folder: Path, dtype: torch.dtype, vllm_settings: dict[str, Any]
) -> Engine:
    """Start "local" or "vllm"; "auto" takes vLLM when it is installed and there is a GPU."""
    installed = find_spec("vllm") is not None
    if name == "local" or (name == "auto" and not (installed and torch.cuda.is_available())):
        from .local_engine import LocalEngine

        return LocalEngine(folder, dtype)
    if not installed:
        raise ServerError('vLLM is not installed; add it with pip install ".[vllm]".')
    from .vllm_engine import VllmEngine

    return VllmEngine(folder, dtype, **vllm_settings)
