"""Words for what a cloud looks like, measured from its points."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from ..shapes.colors import COLORS, PLAIN, color_words, outside

_SUPPORTS = {2: "two", 3: "three", 4: "four"}

Array = NDArray[np.float32]


class Appearance(NamedTuple):
    """One word for each trait."""

    color: str
    accent: str
    form: str
    base: str
    top: str
    balance: str


#: The words that each trait can take.
TRAITS = {
    "color": (*COLORS, PLAIN),
    "accent": (*COLORS, PLAIN),
    "form": ("tall", "long", "flat", "thin", "wide", "compact"),
    "base": ("broad", "narrow", *_SUPPORTS.values(), "several"),
    "top": ("open", "level", "pointed", "uneven"),
    "balance": ("steady", "unstable"),
}


def measure_appearance(points: Array, has_color: bool) -> Appearance:
    """The traits of a Z-up [N, 6] cloud, whichever way it faces."""
    xyz = _squared_up(points[:, :3])
    colors = color_words(points[outside(points), 3:]) if has_color else (PLAIN, PLAIN)
    return Appearance(*colors, form_word(xyz), _base_word(xyz), _top_word(xyz), _balance_word(xyz))


def form_word(xyz: Array) -> str:
    """The proportions of a Z-up cloud, whichever way it faces."""
    *floor, height = np.ptp(_squared_up(xyz), axis=0)
    depth, length = sorted(floor)
    if height > 1.5 * length:
        return "tall"
    if length > 2 * max(depth, height):
        return "long"
    if height < 0.35 * depth:
        return "flat"
    if depth < 0.3 * height:
        return "thin"
    return "wide" if length > 1.4 * height else "compact"


def _squared_up(xyz: Array) -> Array:
    """Turned about Z to its smallest footprint, with its least corner at the origin."""
    turned = np.exp(1j * np.radians(np.arange(0, 90, 7.5)))[:, None] * (xyz[:, 0] + 1j * xyz[:, 1])
    floor = turned[(np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)).argmin()]
    xyz = np.column_stack([floor.real, floor.imag, xyz[:, 2]]).astype(np.float32)
    return xyz - xyz.min(0)


def _in_unit_cube(xyz: Array) -> Array:
    return xyz / xyz.max(0).clip(1e-6)


def _base_word(xyz: Array) -> str:
    """How many separate supports reach the ground, or how wide the only one is."""
    unit = _in_unit_cube(xyz)
    for level in 0.14, 0.07:
        feet = unit[unit[:, 2] < level, :2][:256]
        linked = np.linalg.norm(feet[:, None] - feet, axis=-1) < 0.2
        sizes = np.bincount(connected_components(linked, directed=False)[1])
        if (count := int((sizes >= max(2, sizes.max() / 6)).sum())) > 1:
            return _SUPPORTS.get(count, "several")
    return "narrow" if np.ptp(unit[unit[:, 2] < 0.07, :2], axis=0).prod() < 0.25 else "broad"


def _top_word(xyz: Array) -> str:
    """From a map of heights seen from above."""
    unit = _in_unit_cube(xyz)
    if np.ptp(unit[unit[:, 2] > 0.9, :2], axis=0).max() < 0.45:
        return "pointed"
    heights = np.zeros((7, 7))
    np.maximum.at(heights, tuple((unit[:, :2].T * 6.999).astype(int)), unit[:, 2])
    rim = min(
        side.max() for side in (heights[:3, 3], heights[4:, 3], heights[3, :3], heights[3, 4:])
    )
    if rim > 0.75 and heights[3, 3] < rim - 0.3:
        return "open"
    return "level" if (heights > 0.92).mean() > 0.55 else "uneven"


def _balance_word(xyz: Array) -> str:
    """Whether a shell of this shape would right itself from a tilt of 15 degrees."""
    centre, feet = xyz.mean(0), xyz[xyz[:, 2] <= 0.06 * xyz[:, 2].max(), :2]
    margin = min(*(centre[:2] - feet.min(0)), *(feet.max(0) - centre[:2]))
    return "steady" if margin > np.tan(np.radians(15)) * centre[2] else "unstable"
