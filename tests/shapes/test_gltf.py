import numpy as np
import pytest
from shapechat.shapes import ShapeError, load_cloud
from shapechat.shapes.colors import to_linear, to_srgb

from .gltf_samples import Gltf, draco, textured_box
from .samples import (
    BLUE,
    BOX,
    ORANGE,
    RGB,
    SQUARE,
    SQUARE_FACES,
    TALL,
    XYZ,
    check,
    load,
    png,
    refused,
)

QUARTER_TURN = [0, 0, np.sqrt(0.5), np.sqrt(0.5)]


def square():
    model = Gltf(SQUARE, SQUARE_FACES)
    model.attribute("TEXCOORD_0", SQUARE[:, :2])
    return model


def read(model):
    """Positions in the file's frame, colours from 0 to 255, and the cloud."""
    cloud = load("a.glb", model.glb())
    return cloud.to_file_frame(cloud.points[:, :3]), np.rint(cloud.points[:, 3:] * 255), cloud


def test_instances_are_posed_and_weighed_by_their_area_in_the_world():
    model = square()
    child = {"mesh": 0, "scale": [3, -1, 7], "rotation": QUARTER_TURN}
    moved = np.eye(4)
    moved[3, 0] = 5
    model.document["nodes"] += [{"children": [2], "matrix": [*moved.flat]}, child, {"mesh": 0}]
    model.document["scenes"] = [{"nodes": [3]}, {"nodes": [0, 1]}]
    model.document["scene"] = 1
    xyz, _, cloud = read(model)
    check(cloud, [6, 3, 0], None)
    assert (xyz[:, 0] > 2).mean() == pytest.approx(0.75, abs=0.03)


def test_a_primitive_uses_a_few_rows_of_a_shared_buffer():
    model = Gltf(np.vstack([XYZ * 9, SQUARE]), SQUARE_FACES + 600)
    colors = np.vstack([0 * XYZ, np.tile(to_linear(ORANGE / 255), (4, 1))])
    model.attribute("COLOR_0", colors.astype("f4"))
    check(read(model)[2], [1, 1, 0])


def test_gpu_instances():
    model = square()
    attributes = {"TRANSLATION": model.accessor(np.array([[0, 0, 0], [0, 0, 2]], "f4"))}
    model.document["nodes"][0]["extensions"] = {
        "EXT_mesh_gpu_instancing": {"attributes": attributes}
    }
    check(read(model)[2], [1, 1, 2], None)


def test_a_skinned_mesh_follows_its_joints_and_not_its_node():
    model = square()
    model.attribute("JOINTS_0", np.zeros((4, 4), "u1"))
    model.attribute("WEIGHTS_0", np.tile(np.array([1, 0, 0, 0], "f4"), (4, 1)))
    binds = model.accessor(np.diag([2, 1, 1, 1]).astype("f4").reshape(1, 16))
    model.document["skins"] = [{"joints": [1], "inverseBindMatrices": binds}]
    model.document["nodes"] = [{"mesh": 0, "skin": 0, "scale": [9] * 3}, {"rotation": QUARTER_TURN}]
    check(read(model)[2], [1, 2, 0], None)


def test_default_morph_weights():
    model = square()
    model.primitive["targets"] = [{"POSITION": model.accessor(SQUARE)}]
    model.document["meshes"][0]["weights"] = [0.5]
    check(read(model)[2], [1.5, 1.5, 0], None)
    model.document["nodes"][0]["weights"] = [1]
    check(read(model)[2], [2, 2, 0], None)


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans_cover_their_surface(mode, order):
    model = Gltf(SQUARE[order], None)
    model.primitive["mode"] = mode
    assert read(model)[2].center == pytest.approx([0.5, 0.5, 0], abs=0.03)


def test_a_fan_restarts_at_the_greatest_index():
    model = Gltf(np.vstack([SQUARE, SQUARE + 1]), np.array([0, 1, 2, 3, 2**32 - 1, 4, 5, 6, 7]))
    model.primitive["mode"] = 6
    xyz, _, cloud = read(model)
    assert cloud.read == 4 and set(xyz[:, 2].round(4)) == {0, 1}


def test_quantised_sparse_and_interleaved_accessors():
    model = square()
    model.attribute("POSITION", np.pad(SQUARE * 32767, [(0, 0), (0, 1)]).astype("i2"), type="VEC3")
    model.document["bufferViews"][-1]["byteStride"] = 8
    sparse = {
        "count": 1,
        "indices": {"bufferView": model.view(b"\2"), "componentType": 5121},
        "values": {"bufferView": model.view(np.full(3, 32767, "i2").tobytes())},
    }
    model.document["accessors"][-1] |= {"normalized": True, "sparse": sparse}
    check(read(model)[2], [1, 1, 1], None)


def test_a_texture_is_upright_and_multiplied_in_linear_light():
    model = square()
    model.texture(png([ORANGE], [BLUE]))["pbrMetallicRoughness"]["baseColorFactor"] = [1, 0.5, 1, 1]
    model.attribute("COLOR_0", np.tile(np.array([13107, 65535, 65535], "u2"), (4, 1)))
    model.document["accessors"][-1]["normalized"] = True
    xyz, rgb, _ = read(model)
    texel = np.where(xyz[:, [1]] < 0.5, ORANGE, BLUE) / 255
    assert rgb == pytest.approx(255 * to_srgb(to_linear(texel) * [0.2, 0.5, 1]), abs=0.51)


@pytest.mark.parametrize(("wrap", "blue"), [(10497, 1 / 3), (33071, 2 / 3), (33648, 2 / 3)])
def test_a_second_uv_set_is_transformed_and_wrapped(wrap, blue):
    model = square()
    model.attribute("TEXCOORD_1", SQUARE[:, :2])
    model.attribute("TEXCOORD_0", 0 * SQUARE[:, :2])
    transform = {"KHR_texture_transform": {"scale": [1.5, 1]}}
    model.texture(png([ORANGE, BLUE]), texCoord=1, extensions=transform)
    model.document["samplers"] = [{"wrapS": wrap}]
    model.document["textures"][0]["sampler"] = 0
    assert (read(model)[1] == BLUE).all(axis=1).mean() == pytest.approx(blue, abs=0.04)


@pytest.mark.parametrize(("mode", "share"), [("MASK", 0), ("BLEND", 0), ("OPAQUE", 0.75)])
def test_transparent_texels_are_holes_unless_the_material_is_opaque(mode, share):
    model = square()
    model.texture(png([[*ORANGE, 255], *[[*BLUE, 0]] * 3]))["alphaMode"] = mode
    xyz, rgb, _ = read(model)
    assert (rgb == BLUE).all(axis=1).mean() == pytest.approx(share, abs=0.03)
    assert len(np.unique(xyz, axis=0)) == len(xyz)


def test_specular_glossiness_materials():
    model = Gltf()
    glossy = {"diffuseFactor": [*to_linear(ORANGE / 255), 1]}
    model.material()["extensions"] = {"KHR_materials_pbrSpecularGlossiness": glossy}
    check(read(model)[2], TALL)


def test_an_exporters_default_grey_is_no_colour_but_a_chosen_grey_is():
    check(read(Gltf(color=to_srgb(np.full(3, 0.8)) * 255))[2], TALL, None)
    check(read(Gltf(color=np.full(3, 40)))[2], TALL, np.full(3, 40))


def test_early_unigltf_factors_are_srgb():
    model = Gltf()
    model.material(baseColorFactor=[*ORANGE / 255, 1])
    model.document["asset"]["generator"] = "UniGLTF-1.27"
    check(read(model)[2], TALL)


@pytest.mark.parametrize("image", ["absent.png", b"not an image", png([ORANGE])[:45]])
def test_a_bad_texture_costs_only_the_colour(image):
    cloud = read(textured_box(image))[2]
    check(cloud, TALL, None)
    assert any("missing or unreadable" in note for note in cloud.assumed)


def test_point_primitives_are_a_cloud():
    model = Gltf(XYZ, None)
    model.primitive["mode"] = 0
    model.attribute("COLOR_0", to_linear(RGB / 255).astype("f4"))
    check(read(model)[2])


def test_undecodable_compression_is_named():
    model = draco()
    model.binary = model.binary.replace(b"DRACO", b"DRECK")
    refused("a.glb", model.glb(), "KHR_draco_mesh_compression")
    model.document["extensionsRequired"] = ["KHR_gaussian_splatting_compression_spz_2"]
    refused("a.glb", model.glb(), "needs KHR_gaussian_splatting_compression_spz_2")


def test_gltf_1_is_refused_by_name_from_a_path_too(tmp_path):
    (tmp_path / "a.gltf").write_text('{"asset": {"version": "1.0"}, "buffers": {"b": {}}}')
    with pytest.raises(ShapeError, match="only glTF 2"):
        load_cloud(tmp_path / "a.gltf", 8)


def test_a_missing_buffer_is_named():
    refused("a.gltf", Gltf().gltf("parts/a.bin"), "buffer a.bin is not with it")


def test_collapsed_and_empty_scenes():
    refused("a.glb", Gltf(0 * BOX.vertices).glb(), "collapsed")
    model = Gltf()
    model.document["nodes"] = [{}]
    refused("a.glb", model.glb(), "no faces or points")
