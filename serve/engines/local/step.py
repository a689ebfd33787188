"""One step of any transformers decoder, over chunks of several sequences laid end to end."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AttentionInterface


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


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, **settings: Any
) -> tuple[Tensor, None]:
    outputs, row = [], 0
    for cache, start, inputs, _ in settings["chunks"]:
        rows, end = slice(row, row + len(inputs)), start + len(inputs)
        keys, values = cache[module.layer_idx, :, None, :, :end]
        keys[:, :, start:], values[:, :, start:] = key[:, :, rows], value[:, :, rows]
        visible = None
        if (window := settings.get("sliding_window")) or len(inputs) > 1:
            visible = query.new_ones(len(inputs), end, dtype=torch.bool).tril(start)
            visible = visible.triu(start - (window or end) + 1)
        outputs.append(
            F.scaled_dot_product_attention(
                query[:, :, rows], keys, values, visible, scale=settings["scaling"], enable_gqa=True
            )
        )
        row = rows.stop
    return torch.cat(outputs, dim=2).transpose(1, 2), None


AttentionInterface.register("shapechat_pieces", _attend)


class TransformersStep:
    """Runs on any device. It has not run on a GPU."""

    def __init__(self, decoder: Any) -> None:
        decoder.set_attn_implementation("shapechat_pieces")
        self._decoder = decoder
        self.cache_dtype: torch.dtype = decoder.dtype

    def __call__(self, chunks: list[Chunk]) -> Tensor:
        """The logits of every chunk's wanted tokens, in order."""
        inputs, positions, wanted = lay_out(chunks)
        output = self._decoder(
            inputs_embeds=inputs[None],
            position_ids=positions[None],
            logits_to_keep=wanted,
            use_cache=False,
            chunks=chunks,
        )
        return output.logits[0]
