"""What holds for every format."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from shapechat.shapes import SUFFIXES, UP_AXES, Upload, load_cloud, pack

from .every_format import EVERY_FORMAT, write
from .samples import ORANGE, SIZE, XYZ, check, load


def color_of(name):
    return None if name.startswith("plain") else ORANGE


def test_every_suffix_has_a_sample():
    assert {Path(name).suffix for name in EVERY_FORMAT} | {".pt"} == SUFFIXES


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_one_box_gives_one_cloud_in_every_format(name):
    cloud = load(name, write(name))
    check(cloud, SIZE[[0, 2, 1]] if "y" in cloud.up else SIZE, color_of(name))
    xyz = cloud.points[:, :3]
    assert cloud.points.dtype == np.float32 and cloud.points.shape == (2048, 6)
    assert np.abs(xyz.mean(axis=0)).max() < 1e-5
    assert np.linalg.norm(xyz, axis=1).max() == pytest.approx(1)
    assert np.ptp(xyz, axis=0) == pytest.approx(2 * SIZE / np.linalg.norm(SIZE), rel=0.03)
    assert xyz.std(axis=0) == pytest.approx(XYZ.std(axis=0) / cloud.radius, rel=0.05)
    assert json.loads(json.dumps(cloud.summary())) == cloud.summary()


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_a_path_its_upload_and_a_renamed_copy_agree_exactly(name, tmp_path, monkeypatch):
    monkeypatch.setattr("shapechat.shapes.files.packing._WORTH_MAPPING", 0)
    path = tmp_path / name
    path.write_bytes(write(name))
    renamed = Upload(f"Other{path.suffix.upper()}", path.read_bytes())
    first, *others = (load_cloud(source, 512) for source in (path, pack(str(path)), renamed))
    for other in others:
        assert np.array_equal(first.points, other.points)
        assert first.summary() == other.summary()
    assert not np.array_equal(first.points, load_cloud(path, 512, seed=1).points)


@pytest.mark.parametrize("name", ["box.splat", "splats.ply"])
def test_a_web_viewers_splats_have_y_down(name):
    assert load(name, write(name)).up == "-y"


def test_threads_agree_with_one_another():
    uploads = [Upload(name, write(name)) for name in EVERY_FORMAT]
    with ThreadPoolExecutor(4) as pool:
        clouds = list(pool.map(lambda upload: load_cloud(upload, 256).points, uploads * 2))
    assert np.array_equal(clouds[: len(uploads)], clouds[len(uploads) :])


@pytest.mark.parametrize("up", UP_AXES)
def test_up_turns_that_axis_to_z_without_mirroring(up):
    cloud = load_cloud(XYZ + 5, 600, up=up)
    origin, *axes = cloud.to_file_frame(np.vstack([np.zeros(3), np.eye(3)]))
    frame = (axes - origin) / cloud.radius
    assert frame[2]["xyz".index(up[-1])] == pytest.approx(-1 if "-" in up else 1)
    assert np.linalg.det(frame) == pytest.approx(1)
    restored = cloud.to_file_frame(cloud.points[:, :3])
    assert np.sort(restored, axis=0) == pytest.approx(np.sort(XYZ + 5, axis=0), abs=1e-6)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="up axis is one of"):
        load_cloud(XYZ, 8, up="w")
    with pytest.raises(ValueError, match="count must be"):
        load_cloud(XYZ, 0)


def test_importing_and_packing_load_no_format_library(tmp_path):
    (tmp_path / "box.glb").write_bytes(write("textured.glb"))
    script = "import sys, shapechat.shapes as s; s.pack('box.glb'); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    heavy = {"torch", "trimesh", "PIL", "scipy", "laspy", "plyfile", "lxml", "pye57", "pypcd4"}
    heavy |= {"ufbx", "pxr", "cascadio", "numba", "opengl_basisu", "lz4"}
    assert "numpy" in output.split() and not heavy & set(output.split())
