"""What a step is given, and what it asks of a device."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn


class Chunk(NamedTuple):
    """The next tokens of one sequence."""

    #: [layers, 2, key heads, capacity, head size]: keys, then values.
    cache: Tensor
    #: The position of the first token. The cache is valid up to here, and is written from here.
    start: int
    #: [tokens, hidden_size]
    inputs: Tensor
    #: How many of the last tokens need logits.
    wanted: int


def lay_out(chunks: list[Chunk]) -> tuple[Tensor, Tensor, Tensor]:
    """All the inputs, their positions, and the rows that need logits."""
    positions: list[int] = []
    wanted: list[int] = []
    for chunk in chunks:
        positions += range(chunk.start, chunk.start + len(chunk.inputs))
        wanted += range(len(positions) - chunk.wanted, len(positions))
    inputs = torch.cat([chunk.inputs for chunk in chunks])
    return inputs, *(inputs.new_tensor(x, dtype=torch.long) for x in (positions, wanted))  # pyright: ignore[reportReturnType]


def take_weights(layers: Sequence[nn.Linear]) -> tuple[list[Tensor], Tensor | None]:
    """The layers' weights, which they lose so that they can be freed, and their joined bias."""
    weights = [layer.weight.detach() for layer in layers]
    bias = None if layers[0].bias is None else torch.cat([x.bias.detach() for x in layers])
    for layer in layers:
        del getattr(layer, "base_layer", layer).weight
    return weights, bias


class Backend(Protocol):
    """The operations of one decoder's layers, on rows that are tokens."""

    cache_dtype: torch.dtype

    def padding(self, rows: int) -> int:
        """How many rows of zeros to add, so that few shapes ever occur."""
        ...

    def recorded(self, forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
        """`forward`, which takes rows first, in the form that runs fastest."""
        ...

    def linear(self, layers: Sequence[nn.Linear]) -> Callable[[Tensor], Tensor]:
        """Layers that share an input, as one product."""
        ...

    def add_and_normalise(
        self, stream: Tensor, update: Tensor, weight: Tensor, epsilon: float
    ) -> Tensor:
        """Add `update` to the residual `stream` in place, and return the RMS norm of the sum."""
        ...

    def gate(self, gate_and_up: Tensor) -> Tensor:
        """SiLU of each row's first half, times its second."""
        ...

    def plan(self, chunks: list[Chunk], rows: int) -> Any:
        """Where each row's sequence keeps its cache, as `attend` takes it."""
        ...

    def attend(self, qkv: Tensor, turns: Tensor, plan: Any, layer: int) -> Tensor:
        """Rotate, cache and attend, giving [rows, heads, size].

        `qkv` is [rows, query + key + value heads, size], and `turns` is [rows, cos and sin, size].
        """
        ...
