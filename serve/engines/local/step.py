"""One step of any transformers decoder, over chunks of several sequences laid end to end."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface

from ....kernels.ops import runs_triton
from .backends.cpu import CpuBackend
from .backends.interface import Chunk, lay_out
from .llama_step import LlamaStep

#: cuDNN's attention plans afresh for every length.
WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, **settings: Any
) -> tuple[Tensor, None]:
    if gpu := settings["gpu"]:
        qkv = torch.cat([x[0].transpose(0, 1) for x in (query, key, value)], dim=1)
        given = settings["scaling"], settings.get("sliding_window")
        return gpu.attend(qkv, None, settings["plan"], module.layer_idx, *given)[None], None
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
    """Without a `GpuBackend`, it attends to one sequence at a time."""

    def __init__(self, decoder: Any, gpu: Any = None) -> None:
        decoder.set_attn_implementation("shapechat_pieces")
        self._decoder, self._gpu = decoder, gpu
        self.cache_dtype: torch.dtype = decoder.dtype

    def __call__(self, chunks: list[Chunk]) -> Tensor:
        """The logits of every chunk's wanted tokens, in order."""
        inputs, positions, wanted = lay_out(chunks)
        with sdpa_kernel(WITHOUT_CUDNN):
            output = self._decoder(
                inputs_embeds=inputs[None],
                position_ids=positions[None],
                logits_to_keep=wanted,
                use_cache=False,
                chunks=chunks,
                gpu=self._gpu,
                plan=self._gpu and self._gpu.plan(chunks, len(inputs)),
            )
        return output.logits[0]


def choose_step(decoder: Any) -> LlamaStep | TransformersStep:
    gpu = None
    if runs_triton(decoder.device):
        from .backends.gpu import GpuBackend

        gpu = GpuBackend(decoder)
    backend = gpu or (CpuBackend(decoder) if CpuBackend.supports(decoder) else None)
    if backend and LlamaStep.supports(decoder.config):
        return LlamaStep(decoder, backend)
    return TransformersStep(decoder, gpu)
