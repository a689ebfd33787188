"""Words for what a cloud looks like, measured from its points."""

import numpy as np
from numpy.typing import NDArray

#: The colour word of an object without colour.
PLAIN = "plain"
FORMS = ("tall", "long", "flat", "thin", "wide", "compact")

_HUES = ["red", "orange", "yellow", "green", "blue", "purple", "pink", "red"]
_HUE_EDGES = [14, 42, 68, 170, 255, 295, 342]


def color_word(rgb: NDArray[np.float32]) -> str:
    """The commonest basic colour among [N, 3] values from 0 to 1."""
    red, green, blue = rgb.T
    value = rgb.max(1)
    chroma = value - rgb.min(1)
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
        ["black", "white", "grey", "brown", "beige"],
        np.array(_HUES)[np.digitize(hue, _HUE_EDGES)],
    )
    names, counts = np.unique(words, return_counts=True)
    return str(names[counts.argmax()])


def form_word(xyz: NDArray[np.float32]) -> str:
    """The proportions of a Z-up cloud, whichever way it faces."""
    floor = xyz[:, :2] - xyz[:, :2].mean(0)
    depth, length = np.sort(np.ptp(floor @ np.linalg.eigh(floor.T @ floor)[1], axis=0))
    height = np.ptp(xyz[:, 2])
    if height > 1.5 * length:
        return "tall"
    if length > 2 * max(depth, height):
        return "long"
    if height < 0.35 * depth:
        return "flat"
    if depth < 0.3 * height:
        return "thin"
    return "wide" if length > 1.4 * height else "compact"
