"""LoRA matrices on the decoder, through peft, which is imported only if a model has them."""

from typing import Any

from torch import nn

#: Part of the name of every LoRA tensor.
LORA_MARK = ".lora_"


def add_lora(decoder: nn.Module, settings: dict[str, Any]) -> None:
    from peft import LoraConfig, inject_adapter_in_model

    inject_adapter_in_model(LoraConfig(**{"target_modules": "all-linear", **settings}), decoder)
    # Small updates vanish in 16 bits, so the matrices are float32 whatever the decoder is.
    for name, parameter in decoder.named_parameters():
        if LORA_MARK in name:
            parameter.data = parameter.data.float()


def trust_autocast(decoder: nn.Module) -> None:
    """Stop peft from copying each layer's input to float32, which autocast would only undo."""
    for layer in decoder.modules():
        if hasattr(layer, "cast_input_dtype_enabled"):
            layer.cast_input_dtype_enabled = False  # pyright: ignore[reportArgumentType]


def merge_lora(decoder: nn.Module) -> None:
    """Fold the matrices into their layers, which leaves a plain decoder."""
    from peft.tuners.lora import LoraLayer

    for name, layer in list(decoder.named_modules()):
        if isinstance(layer, LoraLayer):
            layer.merge()
            decoder.set_submodule(name, layer.get_base_layer())
    del decoder.peft_config
