"""One step of a Llama on a CPU: oneDNN's matrix products on packed weights, and fused loops.

A small decoder in transformers spends half its time outside the products, and repacks each weight
for every one. The residual stream and the cache are float32 whatever the weights' type.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .cpu_ops import add_and_normalise, attention_for
from .step import Chunk, lay_out

_onednn: Any = torch.ops.mkldnn


class _Linear:
    """Layers that share an input, as one product. It takes their weights away to free them."""

    def __init__(self, *layers: nn.Linear) -> None:
        weight = torch.cat([layer.weight for layer in layers])
        self._dtype, self._weight = weight.dtype, _onednn._reorder_linear_weight(weight, 32)
        self._bias = None if layers[0].bias is None else torch.cat([x.bias for x in layers])
        for layer in layers:
            del layer.weight

    def __call__(self, rows: Tensor | np.ndarray) -> Tensor:
        rows = torch.as_tensor(rows, dtype=self._dtype)
        return _onednn._linear_pointwise.default(rows, self._weight, self._bias, "none", [], "")


def _floats(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().numpy()


def _padded(rows: np.ndarray) -> np.ndarray:
    """Add rows of zeros, up to one of a few counts.

    oneDNN compiles and keeps code for each count. It also sums a single row in another order, which
    would tie results to the batch.
    """
    multiple = max(2, 2 ** len(rows).bit_length() // 16)
    return np.pad(rows, [(0, -len(rows) % multiple), (0, 0)])


class _Layer(NamedTuple):
    attention_norm: np.ndarray
    qkv: _Linear
    attention_out: _Linear
    mlp_norm: np.ndarray
    gate_and_up: _Linear
    down: _Linear


class CpuStep:
    cache_dtype = torch.float32

    @staticmethod
    def supports(decoder: Any) -> bool:
        return (
            decoder.device.type == "cpu"
            and (decoder.config.model_type, decoder.config.hidden_act) == ("llama", "silu")
            and torch.backends.mkldnn.is_available()
            and (
                decoder.dtype == torch.float32
                or (decoder.dtype == torch.bfloat16 and _onednn._is_mkldnn_bf16_supported())
            )
        )

    def __init__(self, decoder: Any) -> None:
        """Take over the decoder's weights, all but its input embeddings."""
        config = decoder.config
        self._heads, self._size = config.num_attention_heads, config.head_dim
        self._epsilon, self._rotary = config.rms_norm_eps, decoder.model.rotary_emb
        self._attend = attention_for(self._size)
        self._layers = [
            _Layer(
                _floats(layer.input_layernorm.weight),
                _Linear(layer.self_attn.q_proj, layer.self_attn.k_proj, layer.self_attn.v_proj),
                _Linear(layer.self_attn.o_proj),
                _floats(layer.post_attention_layernorm.weight),
                _Linear(layer.mlp.gate_proj, layer.mlp.up_proj),
                _Linear(layer.mlp.down_proj),
            )
            for layer in decoder.model.layers
        ]
        self._norm, self._head = _floats(decoder.model.norm.weight), _Linear(decoder.lm_head)

    def __call__(self, chunks: list[Chunk]) -> Tensor:
        """The logits of every chunk's wanted tokens, in order."""
        inputs, positions, wanted = lay_out(chunks)
        update = _padded(_floats(inputs))
        rows = len(update)
        turns = _floats(torch.stack(self._rotary(torch.empty(0), positions[None]), dim=2)[0])
        ends = np.cumsum([len(chunk.inputs) for chunk in chunks]).tolist()
        spans = [
            (chunk.cache.numpy(), chunk.start, end - len(chunk.inputs), end)
            for chunk, end in zip(chunks, ends, strict=True)
        ]
        stream = np.zeros_like(update)
        attended = np.zeros((rows, self._heads, self._size), np.float32)
        for index, layer in enumerate(self._layers):
            normed = add_and_normalise(stream, update, layer.attention_norm, self._epsilon)
            qkv = _floats(layer.qkv(normed)).reshape(rows, -1, self._size)
            for cache, start, first, last in spans:
                self._attend(qkv, turns, cache, index, start, first, last, attended)
            update = _floats(layer.attention_out(attended.reshape(rows, -1)))
            normed = add_and_normalise(stream, update, layer.mlp_norm, self._epsilon)
            gate, up = layer.gate_and_up(normed).chunk(2, dim=1)
            update = _floats(layer.down(F.silu(gate).mul_(up)))
        normed = add_and_normalise(stream, update, self._norm, self._epsilon)
        return self._head(_padded(normed[wanted.numpy()]))[: len(wanted)]
