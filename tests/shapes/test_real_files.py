"""Other people's files, in the folder that SHAPECHAT_DATA names."""

import json
import re

import numpy as np
import pytest
from shapechat.shapes import SUFFIXES, ShapeError, load_cloud, pack


def test_reported_faults_read_as_expected(data):
    for name, expected in json.loads((data / "files/expected.json").read_text()).items():
        if expected.get("error"):
            with pytest.raises(ShapeError, match=name):
                load_cloud(pack(data / "files" / name), 2048)
            continue
        summary = load_cloud(pack(data / "files" / name), 2048).summary()
        color = expected["mean_color"]
        assert sorted(summary["size"]) == pytest.approx(expected["sorted_size"], rel=0.03), name
        assert summary["mean_color"] == (color and pytest.approx(color, abs=0.03)), name
        assert summary["dropped"] == expected.get("dropped", 0), name


def test_cases_from_bug_reports_read_as_expected(data):
    for case in json.loads((data / "files/reported/cases.json").read_text()):
        path, right = data / "files/reported" / case["file"], case["right"]
        if "refusal_mentions" in right:
            with pytest.raises(ShapeError, match=right["refusal_mentions"]):
                pack(path)
            continue
        summary = load_cloud(pack(path), 2048).summary()
        assert right.get("summary_mentions", "") in json.dumps(summary), path
        for key in right.keys() & summary.keys():
            assert summary[key] == pytest.approx(right[key], abs=0.02), path


def test_public_files_open(data):
    paths = [path for path in (data / "files/public").iterdir() if path.suffix in SUFFIXES]
    clouds = {path.name: load_cloud(pack(path), 2048) for path in paths}
    assert all(np.isfinite(cloud.points).all() for cloud in clouds.values())
    assert clouds["fuze.obj"].points[:, 3:].std(axis=0).min() > 0.05
    assert clouds["tiny_spherical.e57"].summary()["size"] == pytest.approx([1, 1, 1], abs=1e-3)
    assert np.array_equal(clouds["simple.laz"].points, clouds["simple.las"].points)
    for key in ("size", "mean_color"):
        assert clouds["Box_Draco.glb"].summary()[key] == clouds["Box.glb"].summary()[key]


def test_meshes_sample_as_the_training_corpus_did(data):
    credits = (data / "meshes/CREDITS.md").read_text()
    pairs = re.findall(r"(?m)^\| (\w+\.\w+) \|[^|]+\| (\S+) \|", credits)
    assert len(pairs) == 12
    for name, row_id in pairs:
        with np.load(data / "corpus" / f"{row_id.split('/')[0]}.npz") as shard:
            row = list(shard["ids"]).index(row_id)
            xyz, rgb = shard["xyz"][row] / 32767, shard["rgb"][row] / 255
        points = load_cloud(data / "meshes" / name, 2048).points
        if name.endswith(".stl"):
            # These were exported facing another way, and without their colours.
            xyz = xyz[:, [1, 0, 2]] * [-1, 1, 1]
        else:
            assert points[:, 3:].mean(axis=0) == pytest.approx(rgb.mean(axis=0), abs=0.015), name
        nearest = np.linalg.norm(points[:256, None, :3] - xyz, axis=2).min(axis=1)
        assert nearest.mean() < 0.05, name
