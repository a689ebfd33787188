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


def _chair() -> Pieces:
    posts = [_box((0.045, 0.045, 0.5), (x, 0.19, 0.7)) for x in (-0.19, 0.19)]
    rails = [_box((0.38, 0.025, 0.09), (0, 0.19, z)) for z in (0.68, 0.88)]
    return [*_top_on_legs(0.44, 0.44, 0.45), *posts, *rails]


def _table() -> Pieces:
    return _top_on_legs(1.4, 0.8, 0.74)


def _mug() -> Pieces:
    body = _turned([(0, 0), (0.04, 0), (0.04, 0.095), (0.036, 0.095), (0.036, 0.006), (0, 0.006)])
    place = translation_matrix((0.04, 0, 0.05)) @ rotation_matrix(np.pi / 2, (1, 0, 0))
    ring = creation.torus(0.028, 0.005, minor_sections=12, transform=place)
    outside = ring.triangles_center[:, 0] > 0.036
    return [body, trimesh.Trimesh(ring.vertices, ring.faces[outside])]


def _bottle() -> Pieces:
    return [_turned([(0, 0), (0.037, 0), (0.037, 0.18), (0.014, 0.23), (0.014, 0.3), (0, 0.3)])]


_EXAMPLES: dict[str, tuple[Callable[[], Pieces], tuple[int, int, int]]] = {
    "Chair": (_chair, (140, 92, 52)),
    "Table": (_table, (120, 78, 44)),
    "Mug": (_mug, (225, 200, 160)),
    "Bottle": (_bottle, (46, 125, 70)),
}
EXAMPLE_NAMES = list(_EXAMPLES)


def example(name: str) -> Upload:
    build, color = _EXAMPLES[name]
    mesh: Any = trimesh.util.concatenate(build())
    coloured = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=color)
    return Upload("example.ply", export_ply(coloured))
