"""Grasps on generated shapes, checked against dense samples of their surfaces."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from shapechat.geometry import gripper
from shapechat.geometry.grasping.tree import build_tree, sweep
from shapechat.geometry.grasps import find_grasps
from shapechat.geometry.results import Part
from shapechat.shapes import Upload, load_cloud
from trimesh.creation import box, cylinder, icosphere, revolve, torus

HANDLE = Part("handle", [0.047, -0.006, 0.02, 0.091, 0.006, 0.08], 0.9)


def bowl(wall=0.003):
    angles = np.linspace(0, 1.4, 12)
    arc = np.column_stack([np.sin(angles), -np.cos(angles)])
    profile = np.vstack([0.08 * arc, (0.08 - wall) * arc[::-1]]) if wall else 0.08 * arc
    return revolve(profile, sections=48)


def mug():
    """The handle is a whole ring, and so pierces the wall."""
    profile = [[0, 0], [0.045, 0], [0.045, 0.1], [0.041, 0.1], [0.041, 0.005], [0, 0.005]]
    ring = torus(0.025, 0.005).apply_transform(trimesh.geometry.align_vectors([0, 0, 1], [0, 1, 0]))
    return revolve(profile, sections=48) + ring.apply_translation([0.06, 0, 0.05])


def heap(seed):
    """Boxes and rods that pass through one another."""
    rng, pieces = np.random.default_rng(seed), []
    for number in range(5):
        size = rng.uniform([0.01, 0.01, 0.05], [0.05, 0.05, 0.15])
        piece = box(size) if number % 2 else cylinder(size[0] / 2, size[2])
        piece.vertices = Rotation.random(rng=rng).apply(piece.vertices) + rng.normal(0, 0.025, 3)
        pieces.append(piece)
    return trimesh.util.concatenate(pieces)


def loaded(mesh, units="m", up="z"):
    upload = Upload("shape.ply", mesh.export(file_type="ply"))
    return load_cloud(upload, 1024, up=up, units=units, scene=True)


def grasps_of(mesh, handles=(), opening=0.08):
    return find_grasps(loaded(mesh), None, handles, opening)


def samples(mesh, count=60_000):
    return trimesh.sample.sample_surface(mesh, count, seed=0)[0]


def assert_sound(mesh, grasps, opening=0.08, tolerance=0.0025):
    """Contacts lie on the surface, and the gripper meets neither the object nor the support."""
    points, hand = samples(mesh), gripper.Gripper(opening)
    nearest, floor = KDTree(points), mesh.bounds[0, 2]
    assert grasps
    assert [g.score for g in grasps] == sorted((g.score for g in grasps), reverse=True)
    for grasp in grasps:
        contacts = np.array(grasp.contacts)
        center, axis = contacts.mean(axis=0), (contacts[1] - contacts[0]) / grasp.width_m
        assert 0 < grasp.score <= 1 and 0 < grasp.width_m < opening
        assert nearest.query(contacts)[0].max() < tolerance
        frame = gripper.frames(axis, np.array(grasp.approach))
        np.testing.assert_allclose(frame @ frame.T, np.eye(3), atol=2e-3)
        tip, half = hand.tip(frame, grasp.width_m, center[2] - floor), hand.gap(grasp.width_m) / 2
        assert tip > -1e-4
        x, y, z = frame @ (points - center).T
        for inner, outer, thickness, end in (
            (half, half + gripper.FINGER_THICKNESS, gripper.FINGER_WIDTH, tip),
            (0, hand.palm_width / 2, gripper.PALM_THICKNESS, tip - gripper.FINGER_LENGTH),
        ):
            swept = (abs(x) >= inner) & (abs(x) < outer) & (abs(y) < thickness / 2) & (z < end)
            assert not swept.any()
            lowest = center[2] + end * frame[2, 2] - abs(frame[:2, 2]) @ [outer, thickness / 2]
            assert lowest > floor


SHAPES = {
    "box": lambda: box([0.05, 0.12, 0.09]),
    "ball": lambda: icosphere(3, 0.03),
    "ruler": lambda: box([0.2, 0.025, 0.002]),
    "bowl": bowl,
    "bowl of one sheet": lambda: bowl(0),
    "mug": mug,
    **{f"heap {seed}": lambda seed=seed: heap(seed) for seed in range(6)},
}


@pytest.mark.parametrize("name", SHAPES)
def test_grasps_touch_the_surface_are_clear_and_differ(name):
    mesh = SHAPES[name]()
    assert_sound(mesh, grasps := grasps_of(mesh))
    for a, b in combinations(grasps, 2):
        assert np.linalg.norm(np.subtract(a.contacts, b.contacts), axis=1).max() > 2e-4
    assert grasps == grasps_of(mesh)


@pytest.mark.parametrize("name", ["box", "bowl", "mug"])
def test_a_scan_is_grasped_too(name):
    mesh = SHAPES[name]()
    points = samples(mesh, 30_000) + np.random.default_rng(0).normal(0, 3e-4, (30_000, 3))
    cloud = load_cloud(points, 1024, up="z", units="m", scene=True)
    assert_sound(mesh, find_grasps(cloud, None, []), tolerance=0.003)


def test_a_bar_is_taken_across_and_over_its_center_of_mass():
    cloud = loaded(box([0.3, 0.03, 0.03]))
    for x in -0.08, 0.05:
        best = find_grasps(cloud, [x, 0, 0], [])[0]
        assert best.width_m == pytest.approx(0.03, abs=3e-4)
        assert np.mean(best.contacts, axis=0)[0] == pytest.approx(x, abs=0.01)
        assert best.approach[2] < -0.99


def test_a_wide_bowl_is_taken_by_its_rim():
    mesh = bowl()
    for grasp in grasps_of(mesh):
        assert grasp.width_m < 0.005
        assert np.array(grasp.contacts)[:, 2].min() > mesh.bounds[1, 2] - 0.04


def test_a_handle_comes_first():
    low, high = np.reshape(HANDLE.box, (2, 3))
    plain, handled = (np.mean(grasps_of(mug(), h)[0].contacts, axis=0) for h in ([], [HANDLE]))
    assert (low <= handled).all() and (handled <= high).all()
    assert plain[0] < low[0]
    assert_sound(mug(), grasps_of(mug(), [HANDLE]))


def test_a_small_handle_is_found_on_a_large_cabinet():
    bar = cylinder(0.006, 0.12).apply_translation([0.54, 0.2, 0.3])
    grasps = grasps_of(box([1, 1, 2]) + bar, [Part("handle", bar.bounds.ravel().tolist())])
    assert grasps[0].width_m == pytest.approx(0.012, abs=5e-4)


@pytest.mark.parametrize(
    "mesh",
    [
        box([0.1, 0.1, 0.1]),
        icosphere(3, 0.06),
        box([0.2, 0.2, 0.004]),
        box([0.2, 0.2, 0.2]) + box([0.03, 0.03, 0.03]),
        trimesh.creation.cone(0.1, 0.06),
    ],
    ids=["cube", "ball", "tile on the ground", "a piece hidden inside", "shallow cone"],
)
def test_nothing_fits(mesh):
    assert grasps_of(mesh) == []


def test_the_opening_decides_what_fits():
    cube = box([0.1, 0.1, 0.1])
    assert_sound(cube, grasps_of(cube, opening=0.12), opening=0.12)
    assert grasps_of(box([0.05, 0.05, 0.05]), opening=0.04) == []
    for opening in 0, -1, np.nan, np.inf:
        with pytest.raises(ValueError, match="opening"):
            grasps_of(cube, opening=opening)


def test_winding_and_inner_faces_do_not_matter():
    mesh = box([0.05, 0.12, 0.09]).subdivide() + box([0.03, 0.1, 0.05])
    flipped = np.random.default_rng(0).random(len(mesh.faces)) < 0.5
    mesh.faces = np.where(flipped[:, None], mesh.faces[:, ::-1], mesh.faces)
    assert {round(grasp.width_m, 3) for grasp in grasps_of(mesh)} == {0.05}


def test_results_are_in_the_files_frame_and_units():
    mesh, turn, shift = mug(), Rotation.from_euler("x", -90, degrees=True), [500, -40, 7]
    moved = trimesh.Trimesh(turn.apply(mesh.vertices) * 1000 + shift, mesh.faces)
    grasps = [
        replace(
            grasp,
            contacts=turn.inv().apply(np.subtract(grasp.contacts, shift)) / 1000,
            approach=turn.inv().apply(grasp.approach),
        )
        for grasp in find_grasps(loaded(moved, "mm", "y"), None, [])
    ]
    assert_sound(mesh, grasps)


def test_none_without_units_or_with_too_few_points():
    assert find_grasps(loaded(mug(), units=None), None, []) == []
    sparse = load_cloud(samples(box([0.3, 0.3, 0.3]), 500), 256, units="m", scene=True)
    assert find_grasps(sparse, None, []) == []
    assert find_grasps(load_cloud(np.eye(3) / 100, 8, units="m", scene=True), None, []) == []


@pytest.mark.parametrize("seed", range(4))
def test_a_sweep_finds_the_nearest_surface_in_its_box(seed):
    mesh, rng = heap(seed), np.random.default_rng(seed)
    tree = build_tree(mesh.vertices, mesh.faces.astype(np.int32), np.array([[-1] * 3, [1] * 3]))
    frames, origins = Rotation.random(40, rng=rng).as_matrix(), rng.normal(0, 0.03, (40, 3))
    half, points = np.array([0.04, 0.01, 0.02]), samples(mesh)
    depths = sweep(tree, origins, frames, np.array([-half, half]))[0]
    assert np.isfinite(depths).any() and np.isinf(depths).any()
    for depth, frame, origin in zip(depths, frames, origins, strict=True):
        local = (points - origin) @ frame.T
        exact, loose = (
            local[(abs(local) <= half + slack).all(axis=1), 0].min(initial=np.inf)
            for slack in (0, 0.003)
        )
        assert loose - 0.003 <= depth <= exact + 2e-4
