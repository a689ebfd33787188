"""Colour scales, transfer curves and words."""

from collections.abc import Sequence

import numpy as np

GREY = 0.5
_PROBE = 4096
#: The colour word of an object without colour, and the accent of one with a single colour.
PLAIN = "plain"
_HUES = ("red", "orange", "yellow", "green", "blue", "purple", "pink")
_HUE_EDGES = [14, 42, 68, 170, 255, 295, 342]
COLORS = (*_HUES, "black", "white", "grey", "brown", "beige")
_ACCENT_SHARE = 0.18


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


def color_words(rgb: np.ndarray) -> tuple[str, str]:
    """The commonest basic colour among [N, 3] values from 0 to 1, and any that rivals it."""
    red, green, blue = rgb.T
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    hue = np.degrees(np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue)) % 360
    warm = (hue >= 10) & (hue < 50)
    neutral = chroma < np.maximum(0.18 * value, 0.06)
    words = np.select(
        [
            (value < 0.12) | (neutral & (value < 0.24)),
            neutral & (value > 0.8),
            neutral,
            warm & (value < 0.72),
            warm & (chroma < 0.5 * value),
        ],
        range(len(_HUES), len(COLORS)),
        np.digitize(hue, _HUE_EDGES) % len(_HUES),
    )
    shares = np.bincount(words, minlength=len(COLORS)) / len(words)
    first, second = np.argsort(-shares, kind="stable")[:2]
    return COLORS[first], COLORS[second] if shares[second] >= _ACCENT_SHARE else PLAIN


def outside(points: np.ndarray) -> np.ndarray:
    """The rows seen from above and from four sides. Hidden faces can outweigh a car's paint."""
    cells = np.rint(points[:, :3] * np.sqrt(len(points)) / 8).astype(np.int64)
    seen = []
    for axis, sign in (0, 1), (0, -1), (1, 1), (1, -1), (2, 1):
        order = np.argsort(-sign * points[:, axis])
        rays = np.delete(cells, axis, axis=1)[order] @ [1 << 20, 1]
        seen.append(order[np.unique(rays, return_index=True)[1]])
    return np.concatenate(seen)
