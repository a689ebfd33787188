"""A beam lattice, as a closed prism for each beam."""

import numpy as np

from ...geometry import Corners
from ...limits import MAX_TRIANGLES, check
from ..safe_xml import Node
from .properties import table

_SIDES = 8
_RING, _NEXT = np.arange(_SIDES), np.roll(np.arange(_SIDES), -1)
_CAP = np.column_stack([0 * _RING[2:], _RING[1:-1], _RING[2:]])
_FACES = np.vstack(
    [
        np.column_stack([_RING, _NEXT, _NEXT + _SIDES]),
        np.column_stack([_RING, _NEXT + _SIDES, _RING + _SIDES]),
        _CAP[:, ::-1],
        _CAP + _SIDES,
    ]
)


def prisms(lattice: Node, vertices: np.ndarray) -> Corners:
    beams = lattice.findall("{*}beams/{*}beam")
    check(len(beams) * len(_FACES), MAX_TRIANGLES, "triangles in its beams")
    ends = vertices[table(beams, ("v1", "v2"), int)]
    usual = lattice.get("radius", "0")
    radii = [(beam.get("r1", usual), beam.get("r2", beam.get("r1", usual))) for beam in beams]
    along = ends[:, 1] - ends[:, 0]
    lengths = np.linalg.norm(along, axis=1, keepdims=True)
    across = np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    angles = 2 * np.pi * _RING[:, None] / _SIDES
    circle = (
        np.cos(angles) * across[:, None]
        + np.sin(angles) * np.cross(along / lengths, across)[:, None]
    )
    rings = ends[:, :, None] + np.array(radii, float).reshape(-1, 2, 1, 1) * circle[:, None]
    rings = rings[lengths[:, 0] > max(float(lattice.get("minlength", "0")), 0)]
    faces = _FACES + 2 * _SIDES * np.arange(len(rings))[:, None, None]
    return Corners(rings.reshape(-1, 3), faces.reshape(-1, 3))
