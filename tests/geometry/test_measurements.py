import json
from dataclasses import asdict

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from shapechat.geometry.usual_sizes import doubt_units, usual_lengths
from shapechat.model.checkpoint import DEFAULT_MODEL

from . import solids
from .solids import FAMILIES, as_damaged, as_mesh, as_points, as_scan, make, measured, turned


def of(*meshes, **options):
    mesh = trimesh.util.concatenate(meshes)
    return measured({"xyz": mesh.vertices, "faces": mesh.faces}, **options)


def box(low, high, without=None):
    mesh = trimesh.creation.box(bounds=[low, high])
    if without is not None:
        mesh.update_faces(mesh.face_normals @ without < 0.5)
    return mesh


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("form", "tolerance"), [(as_mesh, 0.05), (as_damaged, 0.05), (as_points, 0.15), (as_scan, 0.15)]
)
def test_measurements_match_the_exact_ones(family, form, tolerance):
    rng = np.random.default_rng(0)
    known = make(family, rng)
    found, size = measured(form(known, rng)), known.mesh.extents
    assert found.size_m == pytest.approx(size, rel=tolerance / 3)
    for name in "volume_l", "capacity_l", "tipping_degrees":
        assert getattr(found, name) == pytest.approx(getattr(known, name), rel=tolerance)
    assert np.linalg.norm(found.center_of_mass - known.center) < tolerance / 5 * size.max()


@pytest.mark.parametrize("seed", range(8))
def test_the_tightest_box_and_the_volume_ignore_the_pose(seed):
    rng = np.random.default_rng(seed)
    sides = np.sort(10 ** rng.uniform(-1.3, 0, 3))[::-1]
    mesh = trimesh.creation.box(sides)
    mesh.vertices = Rotation.random(rng=rng).apply(mesh.vertices) + rng.normal(0, 100, 3)
    found = of(mesh)
    assert found.oriented_size_m == pytest.approx(sides, rel=0.005)
    assert found.volume_l == pytest.approx(1000 * sides.prod(), rel=0.05)


def test_positions_are_in_the_files_frame_and_the_rest_in_metres():
    mesh = box((10, 0, 20), (30, 40, 30))
    found = of(mesh, up="y", units="cm")
    assert found.size_m == [0.2, 0.1, 0.4] and found.volume_l == pytest.approx(8, rel=0.01)
    assert found.center_of_mass == pytest.approx([20, 20, 25], abs=0.1)
    assert found.tipping_degrees == pytest.approx(np.degrees(np.arctan(5 / 20)), abs=0.2)
    known = {name for name, value in asdict(of(mesh, up="y", units=None)).items() if value}
    assert known == {"center_of_mass", "tipping_degrees"}


def test_capacity_depends_on_how_it_stands():
    cup = solids.vessel([0.04, 0.04], [0, 0.1], 0.004)
    assert of(cup.mesh, up="-z").capacity_l == of(cup.mesh, up="x").capacity_l == 0
    spilt = np.pi * 0.036**3 * np.tan(np.radians(30)) * 1000
    tilted = of(cup.mesh, up=[0.5, 0, 0.75**0.5])
    assert tilted.capacity_l == pytest.approx(cup.capacity_l - spilt, rel=0.05)


def test_a_wall_far_thinner_than_a_cell_is_measured():
    can = solids.vessel([0.04, 0.04], [0, 0.1], 0.0003)
    found = of(can.mesh)
    assert (found.volume_l, found.capacity_l) == pytest.approx((can.volume_l, can.capacity_l), 0.05)


def test_a_single_sheet_holds_liquid_but_has_no_volume():
    profile = [(0, 0), (0.04, 0), (0.04, 0.1)]
    cup, tube = of(turned(profile)), of(turned(profile[1:]))
    assert cup.volume_l is None and cup.capacity_l == pytest.approx(0.5, rel=0.02)
    assert cup.center_of_mass[2] == pytest.approx(0.05 * 0.2 / 0.24, rel=0.02)
    assert not tube.capacity_l and tube.volume_l is None


def test_faces_left_out_where_nobody_looks_do_not_empty_it():
    body = box((0, 0, 0), (1, 1, 1), without=(0, 0, -1))
    assert of(body).volume_l == pytest.approx(1000, rel=0.01)
    carcass, top = box((0, 0, 0), (1, 1, 1), (0, 0, 1)), box((0, 0, 1.05), (1, 1, 1.15))
    found = of(carcass, top)
    assert found.volume_l == pytest.approx(1100, rel=0.02) and found.capacity_l == 0


def test_a_sealed_hollow_is_neither_material_nor_capacity():
    outer, inner = box((0, 0, 0), (1, 1, 1)), box((0.1,) * 3, (0.9,) * 3)
    assert of(outer, inner).volume_l == pytest.approx(1000, rel=0.01)
    inner.invert()
    found = of(outer, inner)
    assert found.volume_l == pytest.approx(488, rel=0.02) and found.capacity_l == 0


def test_what_rolls_or_overhangs_tips_at_once_and_what_lies_flat_does_not():
    assert of(trimesh.creation.icosphere(4)).tipping_degrees < 3
    assert of(box((0, 0, 0), (1, 1, 1)), box((0, 0, 1), (5, 1, 2))).tipping_degrees == 0
    assert of(box((0, 0, 0), (0.2, 0.08, 0.005))).tipping_degrees > 85


@pytest.mark.parametrize("family", [solids.block, solids.cone, solids.cup, solids.chair])
def test_one_side_of_an_object_shows_only_its_size(family):
    rng = np.random.default_rng(1)
    known = make(family, rng)
    xyz, faces = trimesh.sample.sample_surface(known.skin or known.mesh, 60_000, seed=0)
    seen = xyz[(known.skin or known.mesh).face_normals[faces] @ (1, 0.4, 0.3) > 0]
    found = measured(seen[seen[:, 0] > known.center[0]] if family is solids.cup else seen)
    assert found.size_m and found.volume_l is found.capacity_l is found.tipping_degrees is None


def test_a_scan_without_its_underside_is_closed_by_the_table():
    rng = np.random.default_rng(0)
    xyz = as_scan(solids.union([[(0, 0, 0), (0.1, 0.1, 0.2)]]), rng)
    assert measured(xyz[xyz[:, 2] > 0.002]).volume_l == pytest.approx(2, rel=0.05)
    ball = rng.normal(size=(40_000, 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    assert measured(ball[ball[:, 2] > 0]).volume_l is None


def test_points_that_fill_a_space_keep_their_size():
    found = measured(np.random.default_rng(0).random((30_000, 3)))
    assert found.size_m == pytest.approx([1, 1, 1], rel=0.01) and found.volume_l is None


def test_stray_points_and_faces_are_left_out():
    rng = np.random.default_rng(0)
    xyz = as_points(solids.union([[(0, 0, 0), (1, 1, 1)]]), rng)
    found = measured(np.vstack([xyz, rng.uniform(-0.5, 1.5, (60, 3))]))
    assert found.size_m == pytest.approx([1, 1, 1], rel=0.08)
    assert of(box((0, 0, 0), (1, 1, 1)), box((99,) * 3, (99.01,) * 3)).size_m == [1, 1, 1]


@pytest.mark.parametrize(
    "source",
    [
        np.eye(3),
        np.eye(3)[:2],
        np.repeat(np.eye(3), 400, axis=0),
        np.outer(np.arange(900), [1, 2, 3]),
        np.indices((40, 40, 1)).reshape(3, -1).T,
        {"xyz": np.eye(3), "faces": [[0, 1, 2]]},
        {"xyz": np.eye(3, k=-1), "faces": [[0, 1, 2]]},
    ],
)
def test_what_encloses_nothing_has_a_size_and_no_volume(source):
    found = measured(source)
    json.dumps(asdict(found), allow_nan=False)
    assert max(found.size_m) > 0 and found.volume_l is None


def test_usual_sizes_name_the_models_kinds_and_suggest_units():
    config = json.loads((DEFAULT_MODEL / "config.json").read_text())
    kinds = set(config["tower_config"]["view_head"]["kinds"])
    assert len(kinds & usual_lengths().keys()) > 0.9 * len(kinds)
    assert doubt_units("mug", 0.12, 1) is doubt_units("rock", 1e4, 1) is None
    assert "try mm" in doubt_units("mug", 120, 1) and "try m:" in doubt_units("car", 0.004, 0.001)
    assert "no scale" in doubt_units("car", 0.1, 1)
