"""What the packaged model makes of each example, without its decoder."""

from collections import Counter

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from shapechat.demo.examples import EXAMPLE_NAMES, EXAMPLE_UNITS, example
from shapechat.model.checkpoint import DEFAULT_MODEL, read_config
from shapechat.serve.perception import Perception
from shapechat.shapes.render.views import render_views
from shapechat.shapes.standing import stood_on

PARTS = {
    "Cabinet": {"door": 2, "drawer": 2, "handle": 4},
    "Dresser": {"drawer": 3, "handle": 3},
    # The pull on its lid is a handle too.
    "Teapot": {"handle": 2, "lid": 1, "spout": 1},
    "Mug": {"handle": 1},
}


@pytest.fixture(scope="module")
def perception():
    return Perception(DEFAULT_MODEL, read_config(DEFAULT_MODEL))


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_each_has_the_right_name_and_parts(perception, name):
    seen, _ = perception.observe(perception.encode(example(name), units=EXAMPLE_UNITS))
    assert (seen.candidates[0].label, seen.up) == (name.lower(), "z")
    assert Counter(part.name for part in seen.parts) == PARTS.get(name, {})


@pytest.mark.parametrize("degrees", [(0, 90, 0), (35, 20, 50)])
def test_a_tipped_object_is_shown_as_the_model_saw_it(perception, meshes, degrees):
    mesh = trimesh.load(meshes / "chair.ply")
    xyz = Rotation.from_euler("xyz", degrees, degrees=True).apply(np.array(mesh.vertices))
    tipped = {"xyz": xyz, "faces": np.array(mesh.faces)}
    encoding = perception.encode(tipped)
    cloud = stood_on(perception.load(tipped), encoding.up)
    assert encoding.up != "z" and cloud.upright_size == pytest.approx(encoding.size)
    assert np.array_equal(render_views(cloud), perception.render(tipped))
