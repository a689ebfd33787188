"""LoRA matrices on the decoder, through peft, which is imported only if a model has them."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

#: Part of the name of every LoRA tensor.
LORA_MARK = ".lora_"


def add_lora(decoder: nn.Module, settings: dict[str, Any]) -> None:
    from peft import LoraConfig, inject_adapter_in_model

    inject_adapter_in_model(LoraConfig(**{"target_modules": "all-linear", **settings}), decoder)
    # Small updates vanish in 16 bits, so the matrices are float32 whatever the decoder is.
    for name, parameter in decoder.named_parameters():
        if LORA_MARK in name:
            parameter.data = parameter.data.float()


def fuse_lora(decoder: nn.Module) -> None:
    """Add each update in one product. peft copies the input, then scales and adds in two passes."""
    layers: list[Any] = list(decoder.modules())
    for layer in layers:
        is_linear = isinstance(getattr(layer, "base_layer", None), nn.Linear)
        if is_linear and not layer.lora_variant and not any(layer.lora_bias.values()):
            layer.forward = partial(_fused_forward, layer)


def _fused_forward(layer: Any, inputs: Tensor) -> Tensor:
    (name,), rows = layer.active_adapters, inputs.flatten(0, -2)
    low = layer.lora_A[name](layer.lora_dropout[name](rows))
    up, scale = layer.lora_B[name].weight.T, layer.scaling[name]
    return torch.addmm(layer.base_layer(rows), low, up, alpha=scale).unflatten(0, inputs.shape[:-1])


def merge_lora(decoder: nn.Module) -> None:
    """Fold the matrices into their layers, which leaves a plain decoder."""
    from peft.tuners.lora import LoraLayer

    for name, layer in list(decoder.named_modules()):
        if isinstance(layer, LoraLayer):
            layer.merge()
            decoder.set_submodule(name, layer.get_base_layer())
    del decoder.peft_config
