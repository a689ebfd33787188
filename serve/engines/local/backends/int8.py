"""A CPU's operations with the weights in 8 bits, packed once and then mapped from the disk."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from .....model.export import cached_copy
from .....model.modeling import ShapeChatModel
from ..llama_step import LlamaStep
from . import int8_loops
from .cpu import CpuBackend
from .interface import take_weights

_PARTS = "panels", "steps", "zeros"
#: Part of the cache's key. It changes with the layout of the packed weights.
_LAYOUT = 1
#: Rounding in the head decides many close calls, so this many best logits are computed again.
_RESCORED = 8


def suits_int8(text_config: Any) -> bool:
    return (
        LlamaStep.supports(text_config)
        and torch.cpu._is_avx2_supported()
        and not (text_config.hidden_size % 4 or text_config.intermediate_size % 4)
    )


class Int8Backend(CpuBackend):
    """See `Backend`. It is asked for the products in the order in which they were packed."""

    def __init__(self, model: ShapeChatModel, folder: Path) -> None:
        """`model` came from `folder`. Its LoRA matrices need not have been merged."""
        super().__init__(model.language_model)

        def write(out: Path) -> None:
            model.merge()
            tensors = {"head": model.language_model.lm_head.weight.detach()}
            for index, layers in enumerate(LlamaStep.products(model.language_model)):
                weight = torch.cat([layer.weight for layer in layers]).float()
                weight = F.pad(weight, (0, 0, 0, -len(weight) % int8_loops.PANEL))
                for part, array in zip(_PARTS, int8_loops.pack(weight.numpy()), strict=True):
                    tensors[f"{index}.{part}"] = torch.from_numpy(array)
            save_file(tensors, out / "model.safetensors")

        packed = cached_copy(folder, "int8", _LAYOUT, write)
        self._file, self._count = safe_open(packed / "model.safetensors", "pt"), 0
        self._head = model.language_model.lm_head

    def padding(self, rows: int) -> int:
        return 0

    def linear(self, layers: Sequence[nn.Linear]) -> Callable[[Tensor], Tensor]:
        packed = [self._file.get_tensor(f"{self._count}.{part}").numpy() for part in _PARTS]
        width, (_, bias) = sum(layer.out_features for layer in layers), take_weights(layers)
        exact = self._file.get_tensor("head") if layers[0] is self._head else None
        self._count += 1

        def product(rows: Tensor) -> Tensor:
            out = torch.from_numpy(int8_loops.multiply(rows.numpy(), *packed)[:, :width])
            if exact is not None:
                best = out.topk(min(_RESCORED, width)).indices
                out.scatter_(1, best, (exact[best].float() * rows[:, None]).sum(2))
            return out if bias is None else out + bias

        return product
