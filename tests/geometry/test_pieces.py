import numpy as np
import pytest
from shapechat.corpus.synthetic.meshes import generate_marked
from shapechat.geometry.parts.features import FEATURES, describe
from shapechat.geometry.parts.joints import Group, to_parts
from shapechat.geometry.parts.pieces import MOST_PIECES, enclosing, find_pieces, overlap, padded
from shapechat.shapes import load_cloud
from shapechat.shapes.modelling import Modeller, Paint
from shapechat.train.data.marked import owners

GREY = Paint((0.5, 0.5, 0.5))


def cloud_of(triangles):
    xyz = np.reshape(triangles, (-1, 3))
    mesh = {"xyz": xyz, "faces": np.arange(len(xyz)).reshape(-1, 3)}
    return load_cloud(mesh, 64, up="z", scene=True)


def best_fit(cloud, box):
    pieces = find_pieces(cloud.scene, cloud.rotation)
    wanted = padded(cloud.box_from_file_frame(box), pieces.size)
    return overlap(padded(pieces.boxes, pieces.size), wanted).max()


def drawn(draw, facets=24):
    draw(model := Modeller(facets))
    return np.concatenate([piece.triangles for piece in model.pieces])


def test_loose_triangles_are_welded_into_their_solids():
    def draw(m):
        m.box(1, 1, 1, GREY)
        m.box(0.4, (-0.55, -0.5), 0.4, GREY)

    triangles = drawn(draw)
    cloud = cloud_of(np.concatenate([triangles, triangles[:, ::-1]]))  # both sides of each
    pieces = find_pieces(cloud.scene, cloud.rotation)
    assert sorted(pieces.areas * cloud.radius**2) == pytest.approx([0.4, 6], rel=1e-4)


@pytest.mark.parametrize("winding", [1, -1])
def test_a_crease_sets_a_cap_off_from_its_bottle(winding):
    triangles = drawn(lambda m: m.lathe([0, 1, 1, 0.4, 0.4, 0], [0, 0, 3, 3, 3.6, 3.6], GREY))
    assert best_fit(cloud_of(triangles[:, ::winding]), [-0.4, -0.4, 3, 0.4, 0.4, 3.6]) > 0.99


def test_a_colour_sets_a_panel_off_from_its_wall():
    grid = [[(x, 0, z) for x in range(4)] for z in range(4)]
    xyz = drawn(lambda m: m.sheet(grid, GREY))
    inside = (abs(xyz.mean(1)[:, ::2] - 1.5) < 0.5).all(1).repeat(3)
    mesh = {"xyz": xyz.reshape(-1, 3), "faces": np.arange(len(inside)).reshape(-1, 3)}
    mesh["rgb"] = np.where(inside[:, None], [0.9, 0.1, 0.1], 0.5)
    assert best_fit(load_cloud(mesh, 64, up="z", scene=True), [1, 0, 1, 2, 0, 2]) > 0.99


def test_a_shattered_mesh_gives_a_bounded_number_of_pieces():
    rng = np.random.default_rng(0)
    cloud = cloud_of(rng.random((30_000, 1, 3)) + rng.normal(0, 0.01, (30_000, 3, 3)))
    features, _ = describe(find_pieces(cloud.scene, cloud.rotation))
    assert features.shape == (MOST_PIECES, FEATURES) and np.isfinite(features).all()


def test_stray_and_missing_corners_are_left_out():
    cloud = cloud_of(drawn(lambda m: m.box(1, 1, 1, GREY)))
    vertices = cloud.scene.vertices.copy()
    vertices[cloud.scene.faces[:2, 0]] = [[np.nan, 0, 0], [1e30, 0, 0]]
    pieces = find_pieces(cloud.scene._replace(vertices=vertices), cloud.rotation)
    assert pieces.areas.max() * cloud.radius**2 == pytest.approx(5, rel=1e-4)
    assert find_pieces(cloud.scene._replace(vertices=vertices * np.nan), cloud.rotation) is None


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_triangles_does_not_matter(seed):
    cloud = next(generate_marked(1, seed, ["dresser"])).cloud()
    scene, order = cloud.scene, np.random.default_rng(seed).permutation(len(cloud.scene.faces))
    shuffled = scene._replace(faces=scene.faces[order], material=scene.material[order])
    first, second = (find_pieces(each, cloud.rotation) for each in (scene, shuffled))
    large = first.boxes[first.cuts[:, 0] & (first.seen.sum(1) > 0.01)]
    fits = overlap(padded(large, first.size)[:, None], padded(second.boxes, first.size))
    assert len(large) and fits.max(1).min() > 0.99


def test_joints_follow_from_the_right_groups():
    agree, hinges = [], []
    for marked in generate_marked(60, 3, ["cabinet", "stove", "car", "toolbox", "door", "radio"]):
        cloud, names = marked.cloud(), [part.name for part in marked.parts]
        pieces = find_pieces(cloud.scene, cloud.rotation)
        boxes = np.reshape([cloud.box_from_file_frame(p.box) for p in marked.parts], (-1, 2, 3))
        owned = owners(pieces, boxes, names)
        kept = [i for i in range(len(names)) if (owned == i).any()]
        groups = [Group(names[i], np.flatnonzero(owned == i), 1) for i in kept]
        for index, said in zip(kept, to_parts(groups, pieces, cloud), strict=True):
            true = marked.parts[index].joint
            assert (said.joint is None) == (said.name in ("handle", "spout"))
            if true and said.joint:
                assert np.linalg.norm(said.joint.axis) == pytest.approx(1)
                cosine = abs(np.dot(true.axis, said.joint.axis))
                agree.append(true.type == said.joint.type and cosine > 0.97)
                if said.name == "door" and true.type == "revolute":
                    miss = np.cross(np.subtract(said.joint.origin, true.origin), true.axis)
                    hinges.append(np.linalg.norm(miss) < 0.1)
    assert len(agree) > 150 and np.mean(agree) > 0.93
    assert len(hinges) > 30 and np.mean(hinges) > 0.85


@pytest.mark.parametrize("turn", [0, 30, 90, 200])
def test_a_door_opens_outwards_about_the_edge_opposite_its_handle(turn):
    def draw(m):
        with m.at(5, 6, 7, rz=turn):
            m.box(1, (0, 0.6), (0, 1.4), GREY)
            m.box(0.9, (-0.03, 0), (0.1, 1.3), GREY)
            m.box((0.35, 0.38), (-0.07, -0.03), (0.6, 0.8), GREY)

    cloud = cloud_of(drawn(draw))
    pieces = find_pieces(cloud.scene, cloud.rotation)
    handle, door, _ = np.argsort(pieces.areas)[:, None]
    said, _ = to_parts([Group("door", door, 1), Group("handle", handle, 1)], pieces, cloud)
    cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    hinge = [5 - 0.45 * cos + 0.03 * sin, 6 - 0.45 * sin - 0.03 * cos, 7.7]
    assert said.joint.origin == pytest.approx(hinge, abs=1e-3)
    grip = cloud.to_file_frame(enclosing(pieces.boxes[handle]).mean(0) @ pieces.turn)
    assert np.cross(said.joint.axis, grip - hinge) @ [sin, -cos, 0] > 0
