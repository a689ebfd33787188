"""Recognising one shape in two files, whatever its format, colour, position, turn or scale."""

from collections.abc import Iterator

import numpy as np

from ..shapes.geometry import Mesh, Points
from ..shapes.sampling.areas import place

#: Allows for coordinates that were written with five significant digits.
_TOLERANCE = 1e-4
_BLOCK = 1 << 16


def signature(shape: Mesh | Points) -> np.ndarray:
    """Three scale-free numbers, from all of the surface or cloud and not from a sample of it."""
    total, first = 0.0, np.zeros(3)
    for xyz, weights in _weighted_points(shape):
        total, first = total + weights.sum(), first + weights @ xyz
    second, fourth = np.zeros((3, 3)), 0.0
    for xyz, weights in _weighted_points(shape):
        offsets = xyz - first / total
        second += (offsets.T * weights) @ offsets / total
        fourth += weights @ np.square(offsets).sum(1) ** 2 / total
    spread = np.trace(second)
    least, _, greatest = np.linalg.eigvalsh(second / spread)
    # A mesh's fourth moment would depend on how its faces were cut into triangles.
    fullness = total / spread if isinstance(shape, Mesh) else fourth / spread**2
    return np.array([np.log(fullness), greatest, least])


def twins(signatures: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pairs of rows that link up each set of equal signatures."""
    order = np.argsort(signatures[:, 0])
    ranked = signatures[order]
    starts = np.searchsorted(ranked[:, 0], ranked[:, 0] - _TOLERANCE)
    for index, start in enumerate(starts.tolist()):
        gaps = np.abs(ranked[start:index] - ranked[index]).max(axis=1)
        if len(gaps) and gaps.min() <= _TOLERANCE:
            yield int(order[index]), int(order[start + gaps.argmin()])


def _weighted_points(shape: Mesh | Points) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for xyz, weights in _midpoints(shape) if isinstance(shape, Mesh) else _points(shape):
        finite = np.isfinite(xyz).all(axis=1) & np.isfinite(weights)
        yield xyz[finite], weights[finite]


def _points(cloud: Points) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for start in range(0, len(cloud.xyz[0]), _BLOCK):
        xyz = np.column_stack([column[start : start + _BLOCK] for column in cloud.xyz])
        yield xyz * cloud.scale, np.ones(len(xyz))


def _midpoints(mesh: Mesh) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The middles of a triangle's edges, weighted by its area, have its second moments exactly."""
    for primitive in mesh.primitives:
        for start in range(0, len(primitive.positions.index), _BLOCK):
            local = primitive.positions.values[primitive.positions.index[start : start + _BLOCK]]
            for placement in primitive.placements:
                corners = place(placement, local.astype(np.float64))
                edges = np.roll(corners, 1, axis=1) - corners
                areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
                yield (corners + edges / 2).reshape(-1, 3), areas.repeat(3) / 3
