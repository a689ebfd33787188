import gc
import struct

import numpy as np
import pytest
from shapechat.shapes import load_cloud, pack
from shapechat.shapes.colors import to_linear

from .fbx_samples import Fbx, fbx_box, layer, node
from .samples import BLUE, BOX, ORANGE, TALL, check, load, noted, png, refused

UV = layer("UV", "ByPolygonVertex", UV=np.array([0.25, 0.5]), UVIndex=np.zeros(36, int))


@pytest.fixture(params=["text", "binary"])
def save(request):
    return getattr(Fbx, request.param)


def test_instances_axes_and_units(save):
    model = Fbx(UpAxis=2, FrontAxis=1, UnitScaleFactor=2.54)
    group = model.model("group", subtype="Null", Lcl_Scaling=[2, 2, 2])
    first = model.model("one", group)
    second = model.model("two", group, Lcl_Translation=[1, 0, 0], GeometricScaling=[1, 1, 2])
    model.link(model.geometry(first, BOX.vertices), second)
    cloud = load("a.fbx", save(model))
    check(cloud, [3.2, 0.8, 3.6], None)
    assert (cloud.up, cloud.up_from, cloud.units) == ("z", "file", "in")


def test_materials_by_face_and_by_instance(save):
    model = Fbx()
    first, second = model.model(), model.model(Lcl_Translation=[1, 0, 0])
    halves = layer("Material", "ByPolygon", Materials=(BOX.face_normals.sum(axis=1) > 0) * 1)
    model.link(model.geometry(first, layers=[halves]), second)
    for owner, color in (first, ORANGE), (first, BLUE), (second, BLUE), (second, BLUE):
        model.material(owner, DiffuseColor=color / 255)
    check(load("a.fbx", save(model), count=8192), [1.6, 0.9, 0.4], (ORANGE + 3 * BLUE) / 4)


def test_blender_writes_linear_colours(save):
    model = Fbx("Blender (stable FBX IO) - 4.1.0 - 5.10.0")
    model.box(paint={"DiffuseColor": to_linear(ORANGE / 255)})
    check(load("a.fbx", save(model)), TALL)


@pytest.mark.parametrize(
    "paint",
    [
        {"DiffuseColor": [0, 0, 0], "EmissiveColor": ORANGE / 255, "EmissiveFactor": 1.0},
        {"DiffuseColor": [0, 0, 0], "SpecularColor": ORANGE / 255},
        {"EmissiveColor": BLUE / 255, "EmissiveFactor": 0.0},
        {"TransparencyFactor": 1.0, "TransparentColor": [1, 1, 1]},
    ],
    ids=["emissive", "metal", "unlit", "inverted opacity"],
)
def test_the_colour_that_shows(paint):
    model = Fbx()
    model.box(paint=paint)
    check(load("a.fbx", model.binary()), TALL)


def test_vertex_colours():
    model = Fbx()
    colors = layer("Color", "ByVertice", Colors=np.tile([*ORANGE / 255, 1], 8))
    model.box(layers=[colors], paint={"DiffuseColor": [0.8] * 3})
    check(load("a.fbx", model.binary()), TALL)


def test_an_embedded_texture_with_an_offset(save):
    model = Fbx()
    model.texture(model.box(layers=[UV]), "a.png", png([[0, 0, 0], BLUE]), Translation=[0.5, 0, 0])
    check(load("a.fbx", save(model)), TALL, BLUE)


@pytest.mark.parametrize("folder", ["maps", "a.fbm", "Textures", ""])
def test_a_side_texture_travels_with_the_model(save, folder, tmp_path):
    model = Fbx()
    model.texture(model.box(layers=[UV]), "maps\\skin.png")
    (tmp_path / "a.fbx").write_bytes(save(model))
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / folder / "skin.png").write_bytes(png([BLUE]))
    check(load_cloud(pack(tmp_path / "a.fbx"), 512), TALL, BLUE)
    noted(load("a.fbx", save(model)), "skin.png is missing")


def test_layered_textures(save):
    model = Fbx()
    modes = [node("BlendModes", np.array([0, 2])), node("Alphas", np.ones(2))]
    stack = model.add("LayeredTexture", "", "", modes, model.box(layers=[UV]), "DiffuseColor")
    model.texture(stack, "under.png", png([ORANGE]), None)
    model.texture(stack, "over.png", png([[255, 0, 255]]), None)
    check(load("a.fbx", save(model)), TALL, ORANGE * [1, 0, 1])


@pytest.mark.parametrize(
    ("helper", "note"),
    [
        ({"Visibility": 0.0}, "1 hidden mesh"),
        ({"Show": 0}, "1 hidden mesh"),
        ({"name": "UCX_box_00"}, "1 collision mesh"),
        ({"name": "box_LOD1"}, "1 low-detail mesh"),
        ({"paint": {"Opacity": 0.0}}, "12 fully transparent"),
        ({"paint": {"TransparencyFactor": 1.0, "TransparentColor": [1, 1, 1]}}, "12 fully trans"),
    ],
)
def test_helpers_are_left_out(helper, note):
    model = Fbx()
    model.box("box_LOD0")
    model.box(scale=5, **helper)
    check(cloud := load("a.fbx", model.binary()), TALL)
    noted(cloud, note)


def test_a_node_that_is_partly_visible_is_kept():
    model = Fbx()
    model.box(scale=0.5)
    model.box(Visibility=0.5)
    check(load("a.fbx", model.binary()), TALL)


def test_a_hidden_parent_hides_its_children():
    model = fbx_box()
    model.box(scale=5, parent=model.model("group", subtype="Null", Visibility=0.0))
    check(load("a.fbx", model.binary()), TALL)


def test_declared_arrays_are_refused_before_they_are_allocated():
    data = fbx_box().binary()
    at = data.index(b"Verticesd") + 9
    refused("a.fbx", data[:at] + struct.pack("<I", 10**8) + data[at + 4 :], "holds no data")


def test_the_garbage_collector_may_run_at_any_time():
    model = Fbx()
    model.texture(model.box(layers=[UV]), "a.png", png([BLUE]))
    data, usual = model.binary(), gc.get_threshold()
    gc.set_threshold(1, 1, 10**6)
    try:
        clouds = [load("a.fbx", data, count=8) for _ in range(10)]
    finally:
        gc.set_threshold(*usual)
    gc.collect()
    check(clouds[-1], TALL, BLUE)
