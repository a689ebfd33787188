"""Polygons keep their outline and their holes."""

import numpy as np
import pytest
from shapechat.shapes.readers.sweep import sweep

from .samples import SQUARE, check, dae, load, rows, zipped


def area(ring):
    return (
        abs((ring[:, 0] * np.roll(ring[:, 1], -1) - ring[:, 1] * np.roll(ring[:, 0], -1)).sum()) / 2
    )


def star(radii, centre=(0, 0)):
    angles = 2 * np.pi * np.arange(len(radii)) / len(radii)
    return np.column_stack([np.cos(angles), np.sin(angles)]) * np.c_[radii] + centre


def covered(flat, triangles):
    return sum(area(flat[triangle]) for triangle in triangles)


@pytest.mark.parametrize("seed", range(20))
def test_the_sweep_covers_random_outlines_with_holes(seed):
    rng = np.random.default_rng(seed)
    rings = [star(rng.uniform(4, 9, rng.integers(20, 200)))]
    rings += [star(rng.uniform(0.1, 0.9, 12), (x, 0)) for x in (-2, 0, 2)[: seed % 4]]
    rings = [ring[:: rng.choice([1, -1])] for ring in rings]
    flat = np.vstack(rings)
    triangles = sweep(flat, np.cumsum(list(map(len, rings))))
    assert len(triangles) == len(flat) + 2 * len(rings) - 4
    assert covered(flat, triangles) == pytest.approx(area(rings[0]) - sum(map(area, rings[1:])))


def test_the_sweep_takes_grids_and_keyholes_and_declines_a_knot():
    steps = (
        np.repeat(np.arange(41), 2)[1:-1],
        np.repeat(np.random.default_rng(0).integers(1, 4, 40), 2),
    )
    skyline = np.vstack([np.column_stack(steps), [[40, 0], [0, 0]]]).astype(float)
    outer, inner = star(np.full(30, 3.0)), star(np.ones(30))[::-1]
    keyhole = np.vstack([outer, outer[:1], inner[-1:], inner])
    for flat in (skyline, keyhole):
        assert covered(flat, sweep(flat, np.array([len(flat)]))) == pytest.approx(area(flat))
    assert sweep(np.random.default_rng(0).random((50, 2)), np.array([50])) is None


def test_a_concave_polygon_of_many_corners():
    flat = star(np.tile([1, 0.5], 1000))
    text = rows(np.pad(flat, [(0, 0), (0, 1)]), prefix="v ") + rows(
        [np.arange(2000) + 1], prefix="f "
    )
    cloud = load("a.obj", text)
    assert (
        np.linalg.norm(cloud.to_file_frame(cloud.points[:, :3]), axis=1) < 0.5
    ).mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("start", range(4))
def test_a_dart(start):
    dart = np.roll([[0, 0, 0], [2, 1, 0], [0, 2, 0], [1, 1, 0]], start, axis=0)
    cloud = load("a.obj", rows(dart, prefix="v ") + "f 1 2 3 4\n")
    x, y, _ = cloud.to_file_frame(cloud.points[:, :3]).T
    assert (x > 1 - abs(y - 1) - 1e-5).all()


def test_a_collada_polygon_keeps_its_hole():
    text = dae(vertices=np.vstack([3 * SQUARE, SQUARE + np.array([1, 1, 0])]))
    start, end = text.index("<polylist"), text.index("</mesh>")
    wall = """<polygons count="1" material="paint"><input semantic="VERTEX" source="#v" offset="0"/>
    <ph><p>0 1 2 3</p><h>7 6 5 4</h></ph></polygons>"""
    check(cloud := load("a.dae", text[:start] + wall + text[end:]), [3, 3, 0])
    reach = np.abs(cloud.to_file_frame(cloud.points[:, :3])[:, :2] - 1.5).max(axis=1)
    assert reach.min() > 0.499 and (reach < 1).mean() == pytest.approx(3 / 8, abs=0.04)


def test_3mf_beams():
    model = """<model xmlns:b="urn:beams"><resources><object id="1"><mesh><vertices>
    <vertex x="0" y="0" z="0"/><vertex x="0" y="0" z="9"/></vertices><b:beamlattice radius="1">
    <b:beams><b:beam v1="0" v2="1" r2="2"/></b:beams></b:beamlattice></mesh></object></resources>
    <build><item objectid="1"/></build></model>"""
    check(load("a.3mf", zipped({"3D/3dmodel.model": model})), [4, 4, 9], None)
