"""Colour scales and transfer curves."""

from collections.abc import Sequence

import numpy as np

GREY = 0.5
_PROBE = 4096


def full_scale(channels: Sequence[np.ndarray]) -> int:
    """The value that stands for full brightness, settled once for all the channels of a file."""
    if all(channel.dtype == np.uint8 for channel in channels):
        return 255
    if any((_finite(channel[:_PROBE]) > 256).any() for channel in channels):
        return 65535
    peak = max(_finite(channel).max(initial=0) for channel in channels)
    if peak > 256:
        return 65535
    # Filtering and tone mapping leave unit colours a little above 1.
    return 255 if peak >= 2 else 1


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)] if values.dtype.kind == "f" else values


def to_unit(values: np.ndarray, scale: float) -> np.ndarray:
    return np.nan_to_num(values.astype(np.float32) / scale, nan=GREY).clip(0, 1)


def unit_colors(values: np.ndarray) -> np.ndarray:
    """Colours [n, 3] on an unstated scale, from 0 to 1."""
    return to_unit(values, full_scale([values]))


def unpack_rgb(packed: np.ndarray) -> list[np.ndarray]:
    """Split PCL's 0x00RRGGBB, which is stored in the bits of an integer or of a float32."""
    by_value = packed.dtype.kind != "f"
    if not by_value and (packed == np.rint(packed)).all():
        # Some writers store the integer's value in the float, and not its bits. PCL's own example
        # is one float throughout, and means its bits.
        varied = packed.min() >= 0 and packed.min() < packed.max() < 2**24
        by_value = varied or (packed.min() >= 0xFF000000 and packed.max() < 2**32)
    bits = packed.astype(np.int64) if by_value else packed.astype(np.float32).view(np.uint32)
    return [(bits >> shift).astype(np.uint8) for shift in (16, 8, 0)]


def to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = linear.clip(0, 1)
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def to_linear(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
