"""Procedural modelling in triangles. Z is up, the front faces -Y, angles are degrees."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

#: A range, or a width centred on zero.
Span = float | tuple[float, float]
Point = Sequence[float]

SIDES = (-1, 1)
CORNERS = tuple(product(SIDES, SIDES))

_CUBE = np.array(list(product((0, 1), repeat=3)), float)
_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
#: The top comes last.
_BOX = _CUBE[[t for a, b, c, d in _FACES for t in ((a, b, c), (a, c, d))]]


class Paint(NamedTuple):
    rgb: tuple[float, float, float]
    #: Whether it carries printed bands and blotches.
    printed: bool = False


@dataclass
class Piece:
    #: [T, 3, 3]
    triangles: np.ndarray
    paint: Paint
    #: An index into `Modeller.parts`, or -1 for the body.
    part: int


def ends(span: Span) -> tuple[float, float]:
    return span if isinstance(span, tuple) else (-span / 2, span / 2)


def around(centre: float, width: float) -> tuple[float, float]:
    return centre - width / 2, centre + width / 2


def steps(low: float, high: float, count: int) -> list[float]:
    return [low + (high - low) * i / max(count - 1, 1) for i in range(count)]


def cells(span: Span, count: int, gap: float = 0) -> list[tuple[float, float]]:
    edges = steps(*ends(span), count + 1)
    return [(edges[i] + gap, edges[i + 1] - gap) for i in range(count)]


def arc(rx: float, rz: float, start: float, stop: float, x: float = 0, z: float = 0) -> list[Point]:
    """An elliptical path in the XZ plane."""
    angles = map(math.radians, steps(start, stop, 11))
    return [(x + rx * math.cos(a), 0, z + rz * math.sin(a)) for a in angles]


def _rotation(*degrees: float) -> np.ndarray:
    return Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()


def _squared(values: np.ndarray, power: float) -> np.ndarray:
    return np.sign(values) * np.abs(values.round(9)) ** power


class Modeller:
    def __init__(self, facets: int) -> None:
        """`facets` is the number of sides of a round shape."""
        self.pieces: list[Piece] = []
        #: The name and joint of each part.
        self.parts: list[tuple[str, str]] = []
        self._part, self._facets = -1, facets

    @contextmanager
    def part(self, name: str, joint: str = "fixed") -> Iterator[None]:
        outer, self._part = self._part, len(self.parts)
        self.parts.append((name, joint))
        yield
        self._part = outer

    @contextmanager
    def at(
        self,
        x: float = 0,
        y: float = 0,
        z: float = 0,
        *,
        rx: float = 0,
        ry: float = 0,
        rz: float = 0,
        scale: Point = (1, 1, 1),
    ) -> Iterator[None]:
        """Scales, rotates about X, Y then Z, and moves what is drawn inside."""
        first = len(self.pieces)
        yield
        matrix = (_rotation(rx, ry, rz) * scale).T
        for piece in self.pieces[first:]:
            piece.triangles = piece.triangles @ matrix + (x, y, z)

    def turn(self, rx: float = 0, ry: float = 0, rz: float = 0) -> None:
        """Rotates everything drawn so far."""
        matrix = _rotation(rx, ry, rz).T
        for piece in self.pieces:
            piece.triangles = piece.triangles @ matrix

    def box(self, x: Span, y: Span, z: Span, paint: Paint) -> None:
        self._fit(_BOX, x, y, z, paint)

    def tray(self, x: Span, y: Span, z: Span, wall: float, paint: Paint) -> None:
        """A box without a top. A wall of 0 is a single sheet."""
        self._fit(_BOX[:10], x, y, z, paint)
        if wall:
            (a, b), (c, d), (e, f) = ends(x), ends(y), ends(z)
            self._fit(_BOX[:10], (a + wall, b - wall), (c + wall, d - wall), (e + wall, f), paint)

    def frame(self, x: Span, y: Span, z: Span, bar: float, paint: Paint, sill: bool = True) -> None:
        """Bars around an opening that faces the front."""
        (a, b), (e, f) = ends(x), ends(z)
        self.box((a, a + bar), y, z, paint)
        self.box((b - bar, b), y, z, paint)
        self.box((a + bar, b - bar), y, (f - bar, f), paint)
        if sill:
            self.box((a + bar, b - bar), y, (e, e + bar), paint)

    def soft(self, x: Span, y: Span, z: Span, paint: Paint, power: float = 0.3) -> None:
        """A superellipsoid: a box at power 0, an ellipsoid at 1."""
        if not power:
            return self.box(x, y, z, paint)
        angles = np.linspace(-np.pi / 2, np.pi / 2, 9 if power < 0.9 else 13)
        grid = self._rings(
            _squared(np.cos(angles), power), _squared(np.sin(angles), power), 16, power
        )
        self._fit(self._triangles(grid) / 2 + 0.5, x, y, z, paint)

    def lathe(self, radii: ArrayLike, heights: ArrayLike, paint: Paint, power: float = 1) -> None:
        """A profile swept about Z. A lower power squares the cross-section."""
        self.sheet(self._rings(radii, heights, self._facets if power == 1 else 16, power), paint)

    def disc(self, radius: float, z: Span, paint: Paint, power: float = 1) -> None:
        low, high = ends(z)
        self.lathe([0, radius, radius, 0], [low, low, high, high], paint, power)

    def shell(
        self,
        radii: Sequence[float],
        heights: Sequence[float],
        wall: float,
        paint: Paint,
        power: float = 1,
    ) -> None:
        """An open vessel with a floor. A wall of 0 is a single sheet."""
        r, z = [0, *radii], [heights[0], *heights]
        if wall:
            r, z = (
                r + [max(v - wall, 0) for v in r[::-1]],
                z + [max(v, z[0] + wall) for v in z[::-1]],
            )
        self.lathe(r, z, paint, power)

    def tube(self, path: Sequence[Point], radius: float | Sequence[float], paint: Paint) -> None:
        centres = np.array(path, float)
        padded = np.concatenate([centres[:1], centres, centres[-1:]])
        along = padded[2:] - padded[:-2]
        along /= np.linalg.norm(along, axis=1, keepdims=True)
        axis = np.eye(3)[np.abs(along).max(0).argmin()]
        side = axis - along * (along @ axis)[:, None]
        side /= np.linalg.norm(side, axis=1, keepdims=True) + 1e-12
        up = along[:, [1, 2, 0]] * side[:, [2, 0, 1]] - along[:, [2, 0, 1]] * side[:, [1, 2, 0]]
        angles = np.arange(9)[:, None] * np.pi / 4
        rings = side[:, None] * np.cos(angles) + up[:, None] * np.sin(angles)
        grid = np.repeat(padded[:, None], 9, axis=1)
        grid[1:-1] += rings * np.reshape(radius, (-1, 1, 1))
        self.sheet(grid, paint)

    def prism(self, outline: Sequence[Point], y: Span, paint: Paint) -> None:
        """An (x, z) outline, all of it visible from its mean, extruded along Y."""
        rim = np.array([(x, 0, z) for x, z in [*outline, outline[0]]], float)
        hub = np.broadcast_to(rim[:-1].mean(0), rim.shape)
        grid = np.stack([hub, rim, rim, hub])
        grid[:2, :, 1], grid[2:, :, 1] = ends(y)
        self.sheet(grid, paint)

    def sheet(self, grid: ArrayLike, paint: Paint) -> None:
        """A surface through a [rows, columns, 3] grid."""
        self.pieces.append(Piece(self._triangles(np.asarray(grid, float)), paint, self._part))

    def _fit(self, unit: np.ndarray, x: Span, y: Span, z: Span, paint: Paint) -> None:
        low, high = np.array([ends(x), ends(y), ends(z)]).T
        self.pieces.append(Piece(low + unit * (high - low), paint, self._part))

    @staticmethod
    def _rings(radii: ArrayLike, heights: ArrayLike, facets: int, power: float) -> np.ndarray:
        angles = np.arange(facets + 1) * 2 * np.pi / facets
        grid = np.empty((np.size(radii), facets + 1, 3))
        grid[..., 0] = np.outer(np.asarray(radii), _squared(np.cos(angles), power))
        grid[..., 1] = np.outer(np.asarray(radii), _squared(np.sin(angles), power))
        grid[..., 2] = np.reshape(heights, (-1, 1))
        return grid

    @staticmethod
    def _triangles(grid: np.ndarray) -> np.ndarray:
        a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
        return np.concatenate([a, b, c, a, c, d], axis=-1).reshape(-1, 3, 3)
