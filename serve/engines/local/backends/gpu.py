"""A GPU's operations: cuBLAS's matrix products, Triton kernels, and CUDA graphs for short steps."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from triton import cdiv, next_power_of_2

from .....model.graphs import Graphed
from . import gpu_kernels
from .interface import Chunk, take_weights

#: A longer step keeps the GPU busy while Python launches its kernels.
_MOST_GRAPHED_ROWS = 128
_GATE_BLOCK = 1024
#: Attention's sizes, which fit the 99 KiB of shared memory that a consumer GPU gives a block.
_KEY_BYTES, _LONG_TILE, _WARPS, _STAGES = 2**14, 64, 4, 3


class GpuBackend:
    """See `Backend`. Its kernels have run in Triton's interpreter, and never on a GPU."""

    def __init__(self, decoder: Any) -> None:
        config, self._device = decoder.config, decoder.device
        self._heads, self._key_heads = config.num_attention_heads, config.num_key_value_heads
        self.cache_dtype: torch.dtype = decoder.dtype

    def padding(self, rows: int) -> int:
        return max(next_power_of_2(rows), 8) - rows if rows <= _MOST_GRAPHED_ROWS else 0

    def recorded(self, forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
        graphed = Graphed(forward)

        def run(rows: Tensor, *rest: Tensor) -> Tensor:
            is_short = rows.is_cuda and len(rows) <= _MOST_GRAPHED_ROWS
            return (graphed if is_short else forward)(rows, *rest)

        return run

    def linear(self, layers: Sequence[nn.Linear]) -> Callable[[Tensor], Tensor]:
        weights, bias = take_weights(layers)
        weight = torch.cat(weights) if weights[1:] else weights[0]  # which may be tied
        return partial(F.linear, weight=weight, bias=bias)

    def add_and_normalise(
        self, stream: Tensor, update: Tensor, weight: Tensor, epsilon: float
    ) -> Tensor:
        (rows, width), out = stream.shape, torch.empty_like(update)
        kernel: Any = gpu_kernels.add_and_normalise[(rows,)]
        kernel(stream, update, weight, out, epsilon, width, next_power_of_2(width), num_warps=8)
        return out

    def gate(self, gate_and_up: Tensor) -> Tensor:
        rows, width = len(gate_and_up), gate_and_up.shape[1] // 2
        out = gate_and_up.new_empty(rows, width)
        kernel: Any = gpu_kernels.gate[(rows, cdiv(width, _GATE_BLOCK))]
        kernel(gate_and_up, out, width, _GATE_BLOCK)
        return out

    def plan(self, chunks: list[Chunk], rows: int) -> tuple[Tensor, Tensor]:
        """The `places` and `tiles` of `gpu_kernels`."""
        places, tiles, row = np.zeros((rows, 3), np.int64), [], 0
        most = self._tile_rows(rows) // (self._heads // self._key_heads)
        for cache, start, inputs, _ in chunks:
            count = len(inputs)
            places[row : row + count] = cache.data_ptr(), cache.shape[-2], start - row
            tiles += [(row + i, min(most, count - i)) for i in range(0, count, most)]
            row += count
        places[:, 2] += np.arange(rows)
        # Those with the most keys start first. A graph needs the same number every time.
        tiles.sort(key=lambda tile: -places[tile[0], 2])
        tiles += [(0, 0)] * (rows - len(tiles)) * (rows <= _MOST_GRAPHED_ROWS)
        return torch.tensor(places, device=self._device), torch.tensor(tiles, device=self._device)

    def attend(
        self,
        qkv: Tensor,
        turns: Tensor | None,
        plan: Any,
        layer: int,
        scale: float | None = None,
        window: int | None = None,
    ) -> Tensor:
        """Without `turns`, the queries and keys are taken as rotated already."""
        (rows, _, size), (places, tiles) = qkv.shape, plan
        sizes = {"HEADS": self._heads, "KEY_HEADS": self._key_heads, "SIZE": size}
        sizes["PADDED"] = max(next_power_of_2(size), 16)
        rotate: Any = gpu_kernels.rotate_and_cache[(rows, cdiv(qkv.shape[1], 16))]
        rotate(qkv, turns, places, layer, **sizes, BLOCK=16)
        out, tile_rows = qkv.new_empty(rows, self._heads, size), self._tile_rows(rows)
        keys = min(max(_KEY_BYTES // (sizes["PADDED"] * qkv.element_size()), 16), 128)
        attend: Any = gpu_kernels.attend[(self._key_heads * len(tiles),)]
        attend(
            *(qkv, places, tiles, out, layer, scale or size**-0.5, window),
            **sizes,
            ROWS=tile_rows,
            KEYS=keys,
            num_warps=_WARPS,
            num_stages=_STAGES if qkv.element_size() == 2 else 1,
        )
        return out

    def _tile_rows(self, rows: int) -> int:
        """Pairs of a token and a query head that one program attends for."""
        least = next_power_of_2(self._heads // self._key_heads)
        return max(least, 16 if rows <= _MOST_GRAPHED_ROWS else _LONG_TILE)
