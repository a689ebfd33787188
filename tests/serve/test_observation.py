"""What the packaged model makes of an object without its decoder."""

import json
import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation
from shapechat.cli.main import main
from shapechat.model.checkpoint import DEFAULT_MODEL, read_config
from shapechat.serve.perception import Perception
from shapechat.shapes import Upload
from shapechat.shapes.frames import TO_Z_UP


@pytest.fixture(scope="module")
def perception():
    return Perception(DEFAULT_MODEL, read_config(DEFAULT_MODEL))


def observe(perception, source, up=None, **settings):
    return perception.observe(perception.encode(source, up), **settings)[0]


def saved(mesh, kind, turn):
    mesh = mesh.copy()
    mesh.vertices = mesh.vertices @ turn
    data = mesh.export(file_type=kind)
    return Upload(f"a.{kind}", data if isinstance(data, bytes) else data.encode())


def test_it_names_and_tags_with_no_text_encoder(meshes, monkeypatch):
    perception = Perception(DEFAULT_MODEL, read_config(DEFAULT_MODEL))
    seen = observe(perception, meshes / "teapot.ply")
    assert (seen.candidates[0].label, seen.up) == ("teapot", "z") and "blue" in seen.tags
    # This word's probability is 0.5985 in float32, so at the usual 0.6 rounding would decide.
    monkeypatch.setattr("shapechat.model.heads.views._TAG_PROBABILITY", 0.5)
    assert "chest of drawers" in observe(perception, meshes / "dresser.ply").tags
    ranked = observe(perception, meshes / "teapot.ply", labels=["mug", "teapot"]).candidates
    assert [candidate.label for candidate in ranked] == ["teapot", "mug"]
    observer = perception._observer
    assert "_text_encoder" not in vars(observer) and "_text" not in vars(observer._images)


def test_labels_may_be_any_words(perception, meshes):
    labels = ["a red teapot", "a blue teapot", "a blue car"]
    best, *_ = observe(perception, meshes / "teapot.ply", labels=labels).candidates
    assert best.label == "a blue teapot"


def test_the_model_chooses_up_only_where_nobody_has(perception, meshes):
    chair = trimesh.load(meshes / "chair.ply")
    lying = saved(chair, "stl", TO_Z_UP["y"])
    found, told = perception.encode(lying), perception.encode(lying, "z")
    assert (found.up, told.up) == ("y", "z")
    assert (found.size[2], told.size[2]) == pytest.approx((0.95, 0.44), abs=0.01)
    assert np.array_equal(perception.render(lying), perception.render(lying, [0, 1, 0]))
    for kind in "glb", "dae":
        assert perception.encode(saved(chair, kind, np.eye(3))).up == "y"


@pytest.mark.parametrize("kind", ["ply", "glb"])
def test_an_object_that_lies_askew_is_stood_up(perception, meshes, kind):
    turn = Rotation.from_euler("xyz", [50, 35, 20], degrees=True).as_matrix()
    encoding = perception.encode(saved(trimesh.load(meshes / "table.ply"), kind, turn))
    assert np.array(encoding.up.split(","), float) @ turn[2] > 0.99
    assert encoding.size[2] == pytest.approx(0.76, abs=0.03)
    assert perception.observe(encoding)[0].candidates[0].label == "table"


def test_a_hint_settles_doubt_but_does_not_overrule_the_eye(perception, meshes):
    box = Upload("a.stl", trimesh.creation.box((1, 1, 2)).export(file_type="stl"))
    assert observe(perception, box).candidates[0].label != "refrigerator"
    assert observe(perception, box, hint="a fridge").candidates[0].label == "refrigerator"
    assert observe(perception, meshes / "chair.ply", hint="a fridge").candidates[0].label == "chair"


@pytest.mark.parametrize(
    "xyz", [np.eye(3), np.outer(np.arange(50), [1, 2, 3]), np.indices((9, 9, 1)).reshape(3, -1).T]
)
def test_a_cloud_with_no_volume_gets_an_observation(perception, xyz):
    assert 0 < observe(perception, xyz.astype(float)).candidates[0].probability <= 1


def test_describe_and_render(perception, meshes, tmp_path, capsys):
    assert main(["describe", str(meshes / "mug.ply"), "--json"]) == 0
    seen = json.loads(capsys.readouterr().out)
    assert list(seen) == [
        "candidates",
        "tags",
        "up",
        "parts",
        "units",
        "measurements",
        "grasps",
        "notes",
    ]
    assert seen["candidates"][0]["label"] == "mug"
    assert main(["render", str(meshes / "mug.ply"), "--out", str(tmp_path / "a.png")]) == 0
    picture = np.asarray(Image.open(tmp_path / "a.png"))
    assert np.array_equal(picture[224:, 224:], perception.render(meshes / "mug.ply")[3])


def test_absurd_units_are_doubted_unless_the_user_gave_them(perception, meshes):
    chair = trimesh.load(meshes / "chair.ply")
    assert observe(perception, saved(chair, "glb", TO_Z_UP["y"])).notes == []
    huge = saved(chair, "glb", 100 * TO_Z_UP["y"])
    (note,) = observe(perception, huge, labels=["mug"]).notes
    assert "this chair is 95 m long" in note and "try cm" in note
    for units, height in ("m", 95), ("cm", 0.95):
        seen = perception.observe(perception.encode(huge, units=units))[0]
        assert (seen.units, seen.notes) == (units, [])
        assert seen.measurements.size_m[2] == pytest.approx(height, rel=0.01)


def test_describe_takes_units_and_a_gripper(meshes, capsys):
    assert main(["describe", str(meshes / "mug.ply"), "--units", "m", "--gripper", "0.0005"]) == 0
    fields = dict(line.partition(": ")[::2] for line in capsys.readouterr().out.splitlines())
    assert 0.1 < float(fields["capacity l"]) < 1 and fields["grasps"] == "none"


def test_names_count_only_when_asked_for(tmp_path):
    (folder := tmp_path / "in").mkdir()
    trimesh.creation.box((1, 1, 2)).export(folder / "oldFridge_02.stl")
    shutil.copy(folder / "oldFridge_02.stl", folder / "0001.stl")
    for flags, named in ([], False), (["--use-names"], True):
        out = tmp_path / f"{named}.jsonl"
        command = ["caption", str(folder), "--out", str(out), "--max-tokens", "1", *flags]
        assert main([*command, "--engine", "local"]) == 0
        lines = map(json.loads, out.read_text().splitlines())
        best = {line["file"]: line["candidates"][0]["label"] for line in lines}
        assert best["0001.stl"] != "refrigerator"
        assert (best["oldFridge_02.stl"] == "refrigerator") == named
