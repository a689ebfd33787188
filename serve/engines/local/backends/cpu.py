"""A CPU's operations: oneDNN's matrix products on weights packed once, and compiled loops."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, cast

import numba
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import cpu_loops
from .interface import Chunk, take_weights

_onednn: Any = torch.ops.mkldnn


def _floats(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().numpy()


def match_threads() -> None:
    """Give the calling thread's compiled loops as many threads as torch uses."""
    threads, config = torch.get_num_threads(), cast(Any, numba.config)
    numba.set_num_threads(min(threads, config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:  # Starting numba's threads resets OpenMP's count.
        torch.set_num_threads(threads)


class CpuBackend:
    """See `Backend`."""

    cache_dtype = torch.float32

    @staticmethod
    def supports(decoder: Any) -> bool:
        return (
            decoder.device.type == "cpu"
            and torch.backends.mkldnn.is_available()
            and (
                decoder.dtype == torch.float32
                or (decoder.dtype == torch.bfloat16 and _onednn._is_mkldnn_bf16_supported())
            )
        )

    def __init__(self, decoder: Any) -> None:
        self._heads = decoder.config.num_attention_heads
        match_threads()

    def padding(self, rows: int) -> int:
        """oneDNN compiles and keeps code for each count.

        It also sums a single row in another order, which would tie results to the batch.
        """
        return -rows % max(2, 2 ** rows.bit_length() // 16)

    def recorded(self, forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return forward

    def linear(self, layers: Sequence[nn.Linear]) -> Callable[[Tensor], Tensor]:
        weights, bias = take_weights(layers)
        dtype, packed = weights[0].dtype, _onednn._reorder_linear_weight(torch.cat(weights), 32)
        product = _onednn._linear_pointwise.default
        return lambda rows: product(rows.to(dtype), packed, bias, "none", [], "")

    def add_and_normalise(
        self, stream: Tensor, update: Tensor, weight: Tensor, epsilon: float
    ) -> Tensor:
        arrays = stream.numpy(), _floats(update), weight.numpy()
        return torch.from_numpy(cpu_loops.add_and_normalise(*arrays, epsilon))

    def gate(self, gate_and_up: Tensor) -> Tensor:
        gate, up = gate_and_up.chunk(2, dim=1)
        return F.silu(gate).mul_(up)

    def plan(self, chunks: list[Chunk], rows: int) -> list[tuple[np.ndarray, int, int, int]]:
        match_threads()
        ends = accumulate(len(chunk.inputs) for chunk in chunks)
        return [
            (chunk.cache.numpy(), chunk.start, end - len(chunk.inputs), end)
            for chunk, end in zip(chunks, ends, strict=True)
        ]

    def attend(self, qkv: Tensor, turns: Tensor, plan: Any, layer: int) -> Tensor:
        (rows, _, size), arrays = qkv.shape, (_floats(qkv), turns.numpy())
        attend, out = cpu_loops.attention_for(size), np.zeros((rows, self._heads, size), np.float32)
        for cache, start, first, last in plan:
            attend(*arrays, cache, layer, start, first, last, out)
        return torch.from_numpy(out)
