"""The packaged piece head, told nothing of the object's kind unless a test says so."""

from collections import Counter

import numpy as np
import pytest
import torch
import trimesh
from shapechat.corpus.synthetic.meshes import generate_marked
from shapechat.geometry.parts.features import describe
from shapechat.geometry.parts.joints import to_parts
from shapechat.geometry.parts.pieces import find_pieces
from shapechat.model.checkpoint import DEFAULT_MODEL, load_tower, read_config
from shapechat.model.config import TowerConfig
from shapechat.model.heads.pieces import PieceBatch
from shapechat.model.observer import Evidence, Observer
from shapechat.model.tower import PointTower
from shapechat.shapes import load_cloud
from shapechat.shapes.frames import TO_Z_UP


@pytest.fixture(scope="module")
def head():
    return load_tower(DEFAULT_MODEL, read_config(DEFAULT_MODEL)).piece_head.requires_grad_(False)


@pytest.fixture(scope="module")
def parts(head, tiny_tower):
    tower = PointTower(TowerConfig(**tiny_tower | {"text_encoder": None}), 8)
    tower.piece_head = head
    observer = Observer(tower, torch.device("cpu"), torch.float32)

    def find(source, up="z"):
        cloud = load_cloud(source, 256, up=up, scene=True)
        return observer.parts(cloud, Evidence(torch.zeros(0), None), None)

    return find


def arrays(mesh):
    return {"xyz": np.array(mesh.vertices), "faces": np.array(mesh.faces)}


@pytest.mark.parametrize("up", ["z", "y", "-x"])
def test_a_dresser_has_three_drawers_in_the_files_frame(parts, meshes, up):
    mesh, turn, shift = arrays(trimesh.load(meshes / "dresser.ply")), TO_Z_UP[up], [50, -7000, 300]
    mesh["xyz"] = mesh["xyz"] @ turn * 1000 + shift
    mesh["faces"] = np.random.default_rng(0).permutation(mesh["faces"])
    found = parts(mesh, up)
    assert Counter(part.name for part in found) == {"drawer": 3, "handle": 3}
    assert [part.score for part in found] == sorted((p.score for p in found), reverse=True)
    drawers = [part for part in found if part.name == "drawer"]
    centres = [(np.reshape(p.box, (2, 3)).mean(0) - shift) @ turn.T for p in drawers]
    wanted = np.array([[0, -230, z] for z in (220, 480, 740)])
    assert np.array(sorted(centres, key=lambda c: c[2])) == pytest.approx(wanted, abs=1)
    for joint in (part.joint for part in drawers):
        assert joint.type == "prismatic" and joint.axis == pytest.approx(-turn[1])


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("mug", {"handle"}),
        ("teapot", {"handle", "lid", "spout"}),
        ("chair", set()),
        ("table", set()),
    ],
)
def test_everyday_objects_get_their_own_parts(parts, meshes, name, wanted):
    assert {part.name for part in parts(meshes / f"{name}.ply")} == wanted


@pytest.mark.parametrize("kind", ["box", "cabinet", "refrigerator", "ball", "trash can"])
def test_a_plain_solid_has_no_parts_whatever_it_is_taken_for(head, kind):
    make, rng = trimesh.creation, np.random.default_rng(0)
    solids = [make.box(rng.uniform(0.3, 1, 3)) for _ in range(8)]
    for solid in [*solids, make.box(), make.icosphere(), make.uv_sphere(), make.cylinder(1, 3)]:
        cloud = load_cloud(arrays(solid), 64, up="z", scene=True)
        pieces = find_pieces(cloud.scene, cloud.rotation)
        assert to_parts(head.groups(pieces, head.context([kind])[0]), pieces, cloud) == []


def test_a_point_cloud_has_no_pieces(parts):
    assert parts(np.random.default_rng(0).random((500, 3))) == []


def test_padding_changes_no_answer(head):
    clouds = [mesh.cloud() for mesh in generate_marked(2, kinds=["mug", "stove"])]
    described = [describe(find_pieces(cloud.scene, cloud.rotation)) for cloud in clouds]
    count, contexts = len(described[0][0]), head.context(["mug", "stove"])
    names, links = head(PieceBatch.of(described, contexts))
    alone = head(PieceBatch.of(described[:1], contexts[:1]))
    assert count < names.shape[1]
    torch.testing.assert_close(
        (names[:1, :count], links[:1, :count, :count]), alone, atol=1e-3, rtol=0
    )
