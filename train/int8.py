"""Frozen linear layers as 8-bit products, forwards and backwards: twice as fast on a CPU."""

from typing import Any

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

#: A few channels are far larger than the rest. Turning both factors by a Hadamard matrix shares
#: them out, and leaves the product as it is.
_BLOCK = 64
_TURN = torch.tensor(hadamard(_BLOCK) / _BLOCK**0.5)


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Turned int8 rows, and each one's scale."""
    with torch.autocast("cpu", enabled=False):
        rows = (rows.reshape(-1, _BLOCK) @ _TURN.to(rows.dtype)).view(rows.shape)
    scales = rows.amax(1, keepdim=True).maximum(-rows.amin(1, keepdim=True)).clamp_(min=1e-30) / 126
    return rows.div_(scales).round_().to(torch.int8), scales


class _Matrix:
    def __init__(self, weight: Tensor) -> None:
        """`weight` is [outputs, inputs]."""
        values, scales = _quantised(weight.float())
        self._packed = torch.ops.onednn.qlinear_prepack(values.contiguous(), None)
        self._scales, self._zeros = scales[:, 0], torch.zeros(len(scales), dtype=torch.long)

    def __call__(self, inputs: Tensor) -> Tensor:
        values, scales = _quantised(inputs.flatten(0, -2).bfloat16())
        product = torch.ops.onednn.qlinear_pointwise(
            values.view(torch.uint8).bitwise_xor_(128).contiguous(),
            *(1.0, 128, self._packed, self._scales, self._zeros, None),
            *(1.0, 0, torch.bfloat16, "none", [], ""),
        )
        return product.mul_(scales).unflatten(0, inputs.shape[:-1])


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, layer: "_Int8Forward") -> Tensor:
        ctx.layer = layer
        return layer.matrix(inputs)

    @staticmethod
    def backward(ctx: Any, *slope: Any) -> tuple[Tensor, None]:
        layer = ctx.layer
        layer.transposed = layer.transposed or _Matrix(layer.weight.T)
        return layer.transposed(slope[0]), None


class _Int8Forward:
    def __init__(self, weight: Tensor) -> None:
        self.weight, self.matrix = weight, _Matrix(weight)
        #: Made when first needed, which is never for a layer under all that is trained.
        self.transposed: _Matrix | None = None

    def __call__(self, inputs: Tensor) -> Any:
        return _Product.apply(inputs, self)


def can_use_int8(decoder: Any) -> bool:
    """Without VNNI, which every CPU with bfloat16 instructions has, 8-bit sums would saturate."""
    is_native = not torch.cuda.is_available() and torch.cpu._is_avx512_bf16_supported()
    return is_native and decoder.dtype == torch.bfloat16


def use_int8(layers: nn.Module) -> None:
    """The weights stay as they are, so the model is saved and served in full precision."""
    for layer in layers.modules():
        if not isinstance(layer, nn.Linear) or layer.weight.requires_grad:
            continue
        if layer.bias is None and not any(side % _BLOCK for side in layer.weight.shape):
            layer.forward = _Int8Forward(layer.weight.detach())  # pyright: ignore[reportAttributeAccessIssue]
