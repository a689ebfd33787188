"""One step of a Llama, as fused operations that a backend supplies for its device.

A decoder in transformers spends half its time or more outside its matrix products. The residual
stream is float32 whatever the weights' type.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .backends.interface import Backend, Chunk, lay_out

_Linear = Callable[[Tensor], Tensor]


class _Layer(NamedTuple):
    attention_norm: Tensor
    qkv: _Linear
    attention_out: _Linear
    mlp_norm: Tensor
    gate_and_up: _Linear
    down: _Linear


class LlamaStep:
    @staticmethod
    def supports(decoder: Any) -> bool:
        return (decoder.config.model_type, decoder.config.hidden_act) == ("llama", "silu")

    def __init__(self, decoder: Any, backend: Backend) -> None:
        """Take over the decoder's weights, all but its input embeddings."""
        config, self._backend = decoder.config, backend
        self._size, self._epsilon = config.head_dim, config.rms_norm_eps
        self._rotary, self.cache_dtype = decoder.model.rotary_emb, backend.cache_dtype
        self._layers = [
            _Layer(
                layer.input_layernorm.weight.detach().float(),
                self._joined(*(getattr(layer.self_attn, f"{name}_proj") for name in "qkv")),
                self._joined(layer.self_attn.o_proj),
                layer.post_attention_layernorm.weight.detach().float(),
                self._joined(layer.mlp.gate_proj, layer.mlp.up_proj),
                self._joined(layer.mlp.down_proj),
            )
            for layer in decoder.model.layers
        ]
        self._norm = decoder.model.norm.weight.detach().float()
        self._head = self._joined(decoder.lm_head)
        self._run_layers = backend.recorded(self._forward)

    def _joined(self, *layers: nn.Linear) -> _Linear:
        """Layers that share an input, as one product. It takes their weights away to free them."""
        weights = [layer.weight.detach() for layer in layers]
        bias = None if layers[0].bias is None else torch.cat([x.bias.detach() for x in layers])
        for layer in layers:
            del layer.weight
        return self._backend.linear(torch.cat(weights) if weights[1:] else weights[0], bias)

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
