"""One step of a Llama, as fused operations that a backend supplies for its device.

A decoder in transformers spends half its time or more outside its matrix products. The residual
stream is float32 whatever the weights' type.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .backends.interface import Backend, Chunk, lay_out

_Linear = Callable[[Tensor], Tensor]


class _Layer(NamedTuple):
    attention_norm: Tensor
    mlp_norm: Tensor
    qkv: _Linear
    attention_out: _Linear
    gate_and_up: _Linear
    down: _Linear


class LlamaStep:
    @staticmethod
    def supports(config: Any) -> bool:
        return config.model_type == "llama" and config.hidden_act == "silu"

    @staticmethod
    def products(decoder: Any) -> Iterator[list[nn.Linear]]:
        """The linear layers that share an input, in the order in which they run."""
        for layer in decoder.model.layers:
            attention, mlp = layer.self_attn, layer.mlp
            yield [attention.q_proj, attention.k_proj, attention.v_proj]
            yield from ([attention.o_proj], [mlp.gate_proj, mlp.up_proj], [mlp.down_proj])
        yield [decoder.lm_head]

    def __init__(self, decoder: Any, backend: Backend) -> None:
        """Take over the decoder's weights, all but its input embeddings."""
        config, self._backend = decoder.config, backend
        self._size, self._epsilon = config.head_dim, config.rms_norm_eps
        self._rotary, self.cache_dtype = decoder.model.rotary_emb, backend.cache_dtype
        products = map(backend.linear, self.products(decoder))
        self._layers = [
            _Layer(
                layer.input_layernorm.weight.detach().float(),
                layer.post_attention_layernorm.weight.detach().float(),
                *islice(products, 4),
            )
            for layer in decoder.model.layers
        ]
        self._norm, self._head = decoder.model.norm.weight.detach().float(), next(products)
        self._run_layers = backend.recorded(self._forward)

    def __call__(self, chunks: list[Chunk]) -> Tensor:
        """The logits of every chunk's wanted tokens, in order."""
        inputs, positions, wanted = lay_out(chunks)
        inputs = self._padded(inputs)
        # The angles take the type and device of the first argument.
        turns = torch.stack(self._rotary(self._norm, positions[None]), dim=2)[0]
        plan = self._backend.plan(chunks, len(inputs))
        normed = self._run_layers(inputs, self._padded(turns), plan)
        return self._head(self._padded(normed[wanted]))[: len(wanted)]

    def _padded(self, rows: Tensor) -> Tensor:
        return F.pad(rows, [0, 0] * (rows.ndim - 1) + [0, self._backend.padding(len(rows))])

    def _forward(self, update: Tensor, turns: Tensor, plan: Any) -> Tensor:
        backend, stream = self._backend, torch.zeros_like(update, dtype=torch.float32)
        for index, layer in enumerate(self._layers):
            normed = backend.add_and_normalise(stream, update, layer.attention_norm, self._epsilon)
            qkv = layer.qkv(normed).unflatten(1, (-1, self._size))
            update = layer.attention_out(backend.attend(qkv, turns, plan, index).flatten(1))
            normed = backend.add_and_normalise(stream, update, layer.mlp_norm, self._epsilon)
            update = layer.down(backend.gate(layer.gate_and_up(normed)))
        return backend.add_and_normalise(stream, update, self._norm, self._epsilon)
