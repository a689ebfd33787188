"""The solids that USD gives by their measures, as triangles."""

from collections.abc import Callable
from typing import Any

import numpy as np

SOLIDS = ("Cube", "Sphere", "Cylinder", "Cylinder_1", "Cone", "Capsule", "Capsule_1", "Plane")
_SECTIONS = 32


def solid(kind: str, get: Callable[[str], Any]) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces. `get` gives an attribute's value, or None."""
    from trimesh import creation

    if kind == "Cube":
        box = creation.box([get("size")] * 3)
        return np.array(box.vertices), np.array(box.faces)
    if kind == "Plane":
        sides = [get("width"), get("length")][:: -1 if get("axis") == "Y" else 1]
        corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * [*sides, 0] / 2
        corners = corners[:, [1, 0, 2]] if get("axis") == "X" else corners
        return _along(get("axis"), corners), np.array([[0, 1, 2], [0, 2, 3]])
    low, high = (
        get(f"radius{end}") if kind.endswith("_1") else get("radius") for end in ("Bottom", "Top")
    )
    half = 0 if kind == "Sphere" else get("height") / 2
    outline = np.array([[0, -half], [low, -half], [0 if kind == "Cone" else high, half], [0, half]])
    if kind.startswith(("Sphere", "Capsule")):
        angles = np.linspace(0, np.pi / 2, _SECTIONS // 4 + 1)
        arc = np.column_stack([np.sin(angles), np.cos(angles)])
        outline = np.vstack([(arc * low + [0, half]) * [1, -1], arc[::-1] * high + [0, half]])
    # Made at unit size, since triangles below a fixed area are dropped.
    reach = np.abs(outline).max() or 1.0
    turned = creation.revolve(outline / reach, sections=_SECTIONS)
    return _along(get("axis") or "Z", np.array(turned.vertices) * reach), np.array(turned.faces)


def _along(axis: str, vertices: np.ndarray) -> np.ndarray:
    return np.roll(vertices, "ZXY".index(axis), axis=1)
