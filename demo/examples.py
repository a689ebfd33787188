"""Example objects, built from boxes, cylinders and surfaces of revolution. Z is up, in metres."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import trimesh
from trimesh import creation
from trimesh.exchange.ply import export_ply
from trimesh.transformations import rotation_matrix, translation_matrix

from ..shapes import Upload

Pieces = list[trimesh.Trimesh]


def _box(size: Sequence[float], centre: Sequence[float]) -> trimesh.Trimesh:
    return creation.box(size, translation_matrix(centre))


def _top_on_legs(length: float, depth: float, height: float) -> Pieces:
    corners = product((0.03 - length / 2, length / 2 - 0.03), (0.03 - depth / 2, depth / 2 - 0.03))
    legs = [_box((0.045, 0.045, height), (x, y, height / 2)) for x, y in corners]
    return [_box((length, depth, 0.04), (0, 0, height)), *legs]


def _turned(profile: Sequence[tuple[float, float]]) -> trimesh.Trimesh:
    return creation.revolve(np.array(profile), sections=48)


def _painted(color: tuple[int, int, int], *pieces: trimesh.Trimesh) -> Pieces:
    return [trimesh.Trimesh(piece.vertices, piece.faces, vertex_colors=color) for piece in pieces]


def _loop(radius: float, thickness: float, x: float, z: float, beyond: float) -> trimesh.Trimesh:
    """A handle: what lies past x = `beyond` of an upright ring centred on `x` and `z`."""
    place = translation_matrix((x, 0, z)) @ rotation_matrix(np.pi / 2, (1, 0, 0))
    ring = creation.torus(radius, thickness, minor_sections=12, transform=place)
    return trimesh.Trimesh(ring.vertices, ring.faces[ring.triangles_center[:, 0] > beyond])


def _bar_handle(y: float, z: float) -> Pieces:
    """On a front at `y`, facing -Y."""
    along = np.array((0.1, 0, 0))
    centre, out = np.array((0, y, z)), np.array((0, -0.035, 0))
    posts = [(end, end + out) for end in (centre - along, centre + along)]
    grip = (centre + out - 1.3 * along, centre + out + 1.3 * along)
    return [creation.cylinder(0.009, segment=ends, sections=12) for ends in (*posts, grip)]


def _dresser() -> Pieces:
    sides = (-1, 1)
    feet = [_box((0.05, 0.05, 0.08), (0.39 * x, 0.17 * y, 0.04)) for x, y in product(sides, sides)]
    frame = [_box((0.88, 0.44, 0.8), (0, 0, 0.48)), _box((0.93, 0.49, 0.03), (0, -0.01, 0.895))]
    heights = 0.22, 0.48, 0.74
    drawers = [_box((0.82, 0.02, 0.23), (0, -0.23, z)) for z in heights]
    handles = [piece for z in heights for piece in _bar_handle(-0.24, z)]
    return [
        *_painted((122, 82, 48), *feet, *frame),
        *_painted((176, 128, 82), *drawers),
        *_painted((60, 60, 64), *handles),
    ]


def _chair() -> Pieces:
    posts = [_box((0.045, 0.045, 0.5), (x, 0.19, 0.7)) for x in (-0.19, 0.19)]
    rails = [_box((0.38, 0.025, 0.09), (0, 0.19, z)) for z in (0.68, 0.88)]
    return _painted((140, 92, 52), *_top_on_legs(0.44, 0.44, 0.45), *posts, *rails)


def _table() -> Pieces:
    return _painted((120, 78, 44), *_top_on_legs(1.4, 0.8, 0.74))


def _mug() -> Pieces:
    body = _turned([(0, 0), (0.04, 0), (0.04, 0.095), (0.036, 0.095), (0.036, 0.006), (0, 0.006)])
    return _painted((225, 200, 160), body, _loop(0.028, 0.005, 0.04, 0.05, beyond=0.036))


def _bottle() -> Pieces:
    profile = [(0, 0), (0.037, 0), (0.037, 0.18), (0.014, 0.23), (0.014, 0.3), (0, 0.3)]
    return _painted((46, 125, 70), _turned(profile))


def _teapot() -> Pieces:
    belly = [(0.08 * np.cos(a), 0.055 + 0.068 * np.sin(a)) for a in np.linspace(-0.94, 1, 12)]
    lid = _turned([(0, 0.112), (0.047, 0.112), (0.047, 0.117), (0.028, 0.126), (0, 0.13)])
    knob = creation.icosphere(2, 0.011).apply_translation((0, 0, 0.139))
    spout = _turned([(0.021, 0), (0.012, 0.055), (0.008, 0.1), (0.006, 0.1), (0.006, 0.05)])
    spout.apply_transform(translation_matrix((-0.063, 0, 0.04)) @ rotation_matrix(-0.8, (0, 1, 0)))
    handle = _loop(0.038, 0.006, 0.088, 0.06, beyond=0.066)
    return [
        *_painted((70, 110, 160), _turned([(0, 0), *belly]), spout, handle, knob),
        *_painted((120, 155, 195), lid),
    ]


def _lamp() -> Pieces:
    stand = [(0, 0), (0.085, 0), (0.085, 0.015), (0.012, 0.035), (0.009, 0.38), (0, 0.38)]
    shade = [(0.15, 0.27), (0.085, 0.46), (0.082, 0.46), (0.147, 0.27), (0.15, 0.27)]
    return [*_painted((70, 62, 56), _turned(stand)), *_painted((235, 205, 140), _turned(shade))]


_EXAMPLES: dict[str, Callable[[], Pieces]] = {
    "Dresser": _dresser,
    "Chair": _chair,
    "Table": _table,
    "Lamp": _lamp,
    "Teapot": _teapot,
    "Mug": _mug,
    "Bottle": _bottle,
}
EXAMPLE_NAMES = list(_EXAMPLES)


def example(name: str) -> Upload:
    mesh: Any = trimesh.util.concatenate(_EXAMPLES[name]())
    return Upload(f"{name.lower()}.ply", export_ply(mesh))
