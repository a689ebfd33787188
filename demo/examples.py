"""Example objects, modelled in metres."""

from typing import Any

import numpy as np
import trimesh
from trimesh.exchange.ply import export_ply
from trimesh.triangles import to_kwargs

from ..shapes import Upload
from ..shapes.modelling import CORNERS, SIDES, Modeller, Paint, Span, arc, around


def _paint(red: int, green: int, blue: int) -> Paint:
    return Paint((red / 255, green / 255, blue / 255))


def _top_on_legs(m: Modeller, length: float, depth: float, height: float, paint: Paint) -> None:
    m.box(length, depth, around(height, 0.04), paint)
    for i, j in CORNERS:
        x, y = i * (length / 2 - 0.03), j * (depth / 2 - 0.03)
        m.box(around(x, 0.045), around(y, 0.045), (0, height), paint)


def _carcass(m: Modeller) -> None:
    frame = _paint(122, 82, 48)
    for i, j in CORNERS:
        m.box(around(0.39 * i, 0.05), around(0.17 * j, 0.05), (0, 0.08), frame)
    m.box(0.88, 0.44, (0.08, 0.88), frame)
    m.box(0.93, around(-0.01, 0.49), (0.88, 0.91), frame)


def _front(m: Modeller, x: Span, z: Span) -> None:
    m.box(x, (-0.24, -0.22), z, _paint(176, 128, 82))


def _bar_handle(m: Modeller, x: float, z: float, reach: float, *, upright: bool = False) -> None:
    metal = _paint(60, 60, 64)
    with m.at(x=x, z=z, ry=90 * upright):
        m.tube([(-1.3 * reach, -0.275, 0), (1.3 * reach, -0.275, 0)], 0.009, metal)
        for i in SIDES:
            m.tube([(reach * i, -0.24, 0), (reach * i, -0.275, 0)], 0.009, metal)


def _cabinet(m: Modeller) -> None:
    _carcass(m)
    for i in SIDES:
        _front(m, around(0.21 * i, 0.405), around(0.38, 0.55))
        _bar_handle(m, 0.06 * i, 0.48, 0.06, upright=True)
        _front(m, around(0.21 * i, 0.405), around(0.765, 0.18))
        _bar_handle(m, 0.21 * i, 0.765, 0.06)


def _dresser(m: Modeller) -> None:
    _carcass(m)
    for z in 0.22, 0.48, 0.74:
        _front(m, 0.82, around(z, 0.23))
        _bar_handle(m, 0, z, 0.1)


def _chair(m: Modeller) -> None:
    _top_on_legs(m, 0.44, 0.44, 0.45, wood := _paint(140, 92, 52))
    for x, z in (-0.19, 0.68), (0.19, 0.88):
        m.box(around(x, 0.045), around(0.19, 0.045), (0.45, 0.95), wood)
        m.box(0.38, around(0.19, 0.025), around(z, 0.09), wood)


def _table(m: Modeller) -> None:
    _top_on_legs(m, 1.4, 0.8, 0.74, _paint(120, 78, 44))


def _mug(m: Modeller) -> None:
    glaze = _paint(200, 48, 44)
    m.lathe([0, 0.04, 0.04, 0.036, 0.036, 0], [0, 0, 0.095, 0.095, 0.006, 0.006], glaze)
    m.tube(arc(0.028, 0.028, -96, 96, 0.04, 0.05), 0.005, glaze)


def _bottle(m: Modeller) -> None:
    m.lathe([0, 0.037, 0.037, 0.014, 0.014, 0], [0, 0, 0.18, 0.23, 0.3, 0.3], _paint(46, 125, 70))


def _teapot(m: Modeller) -> None:
    glaze, lid, belly = _paint(70, 110, 160), _paint(120, 155, 195), np.linspace(-0.94, 1, 12)
    m.lathe([0, *0.08 * np.cos(belly)], [0, *0.055 + 0.068 * np.sin(belly)], glaze)
    m.lathe([0, 0.047, 0.047, 0.028, 0], [0.112, 0.112, 0.117, 0.126, 0.13], lid)
    m.soft(0.022, 0.022, (0.128, 0.15), glaze, power=1)
    m.tube(arc(0.038, 0.038, -125, 125, 0.088, 0.06), 0.006, glaze)
    with m.at(x=-0.063, z=0.04, ry=-46):
        m.lathe([0.021, 0.012, 0.008, 0.006, 0.006], [0, 0.055, 0.1, 0.1, 0.05], glaze)


def _lamp(m: Modeller) -> None:
    stand, shade = _paint(70, 62, 56), _paint(235, 205, 140)
    m.lathe([0, 0.085, 0.085, 0.012, 0.009, 0], [0, 0, 0.015, 0.035, 0.38, 0.38], stand)
    m.lathe([0.15, 0.085, 0.082, 0.147, 0.15], [0.27, 0.46, 0.46, 0.27, 0.27], shade)


_EXAMPLES = {
    "Cabinet": _cabinet,
    "Dresser": _dresser,
    "Chair": _chair,
    "Table": _table,
    "Lamp": _lamp,
    "Teapot": _teapot,
    "Mug": _mug,
    "Bottle": _bottle,
}
EXAMPLE_NAMES, EXAMPLE_UNITS = list(_EXAMPLES), "m"


def example(name: str) -> Upload:
    _EXAMPLES[name](model := Modeller(facets=48))
    pieces = model.pieces
    meshes = [trimesh.Trimesh(**to_kwargs(p.triangles), vertex_colors=p.paint.rgb) for p in pieces]
    mesh: Any = trimesh.util.concatenate(meshes)
    mesh.update_faces(mesh.nondegenerate_faces())
    return Upload(f"{name.lower()}.ply", export_ply(mesh))
