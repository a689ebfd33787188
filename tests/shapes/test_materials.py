"""The colour is what a viewer shows, whichever layer of a material it comes from."""

import numpy as np
import pytest
from shapechat.shapes import load_cloud, pack
from shapechat.shapes.colors import to_linear, to_srgb

from .gltf_samples import Gltf, textured_box
from .meshopt_samples import ktx2
from .samples import BLUE, BOX, ORANGE, SQUARE, TALL, XYZ, check, dae, load, obj, png, rows, threemf

LINEAR, BLACK = [*to_linear(ORANGE / 255)], [0, 0, 0, 1]
WORDS, IMAGE = rows([ORANGE / 255]).strip(), {"index": 0}


def glossy(**values):
    return {
        "extensions": {"KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": BLACK} | values}
    }


@pytest.mark.parametrize(
    "material",
    [
        {"emissiveFactor": LINEAR},
        {"emissiveFactor": [1, 1, 1], "emissiveTexture": IMAGE},
        {
            "emissiveFactor": [value / 4 for value in LINEAR],
            "extensions": {"KHR_materials_emissive_strength": {"emissiveStrength": 4}},
        },
        glossy(specularFactor=LINEAR),
        glossy(specularGlossinessTexture=IMAGE),
        glossy(diffuseFactor=[1] * 4, diffuseTexture=IMAGE),
        {"extensions": {"KHR_materials_sheen": {"sheenColorFactor": LINEAR}}},
        {
            "pbrMetallicRoughness": {},
            "extensions": {
                "KHR_materials_transmission": {"transmissionFactor": 1},
                "KHR_materials_volume": {
                    "thicknessFactor": 1,
                    "attenuationDistance": 1,
                    "attenuationColor": LINEAR,
                },
            },
        },
        {"pbrMetallicRoughness": {"baseColorFactor": [*LINEAR, 1]}, "emissiveTexture": IMAGE},
    ],
)
def test_gltf_layers_from_side_files(material, tmp_path):
    model = textured_box("skin.png")
    model.material(baseColorFactor=BLACK).update(material)
    (tmp_path / "a.glb").write_bytes(model.glb())
    (tmp_path / "skin.png").write_bytes(png([ORANGE]))
    check(load_cloud(pack(tmp_path / "a.glb"), 512), TALL)


def test_an_emissive_texture_is_added_where_it_glows():
    model = Gltf(SQUARE, np.array([[0, 1, 2], [0, 2, 3]]))
    model.attribute("TEXCOORD_0", SQUARE[:, :2])
    material = model.texture(png([ORANGE, [0, 0, 0]]))
    material |= {"emissiveFactor": [1, 1, 1], "emissiveTexture": {"index": 1}}
    model.document["images"].append({"bufferView": model.view(png([[0, 0, 0], BLUE]))})
    model.document["textures"].append({"source": 1})
    cloud = load("a.glb", model.glb(), scene=True)
    left = cloud.to_file_frame(cloud.points[:, :3])[:, :1] < 0.5
    assert 255 * cloud.points[:, 3:] == pytest.approx(np.where(left, ORANGE, BLUE), abs=0.6)
    assert cloud.scene.texels[:, :3].tolist() == [[*ORANGE], [*BLUE]]


def test_vertex_colours_do_not_dim_what_is_emitted():
    model = Gltf()
    model.attribute("COLOR_0", np.zeros((8, 3), "f4"))
    model.material()["emissiveFactor"] = LINEAR
    check(load("a.glb", model.glb()), TALL)


def test_black_plastic_and_a_missing_emissive_texture_stay_black():
    for material in (
        glossy(specularFactor=[0.04] * 3),
        {"emissiveFactor": [1, 1, 1], "emissiveTexture": IMAGE},
    ):
        model = textured_box("absent.png")
        model.material(baseColorFactor=BLACK).update(material)
        check(load("a.glb", model.glb()), TALL, np.zeros(3))
    library = {"a.mtl": b"newmtl a\nKd 0 0 0\nKs 0.5 0.5 0.5"}
    check(load("a.obj", obj("mtllib a.mtl\nusemtl a\n"), library), TALL, np.zeros(3))


def test_an_even_highlight_leaves_a_textures_black_alone():
    model = textured_box(png([[0, 0, 0]]))
    model.material().update(glossy(diffuseFactor=[1] * 4, diffuseTexture=IMAGE))
    check(load("a.glb", model.glb()), TALL, np.zeros(3))


def test_gltf_points_take_their_material():
    model = Gltf(XYZ, None, ORANGE)
    model.primitive["mode"] = 0
    check(load("a.glb", model.glb()))


def test_a_ktx2_texture():
    model = textured_box(ktx2(ORANGE))
    model.document["textures"] = [{"extensions": {"KHR_texture_basisu": {"source": 0}}}]
    check(load("a.glb", model.glb()), TALL)


@pytest.mark.parametrize(
    "statements",
    [
        f"Ke {WORDS}",
        f"Ks {WORDS}",
        "map_Ke orange.png",
        "map_Kd -o 0.3 0 0 last.png",
        "map_Kd -s 1.7 1 1 -bm 1 last.png",
        "map_Kd -clamp on -o 7 last.png # remark",
    ],
)
def test_obj_layers_and_texture_options(statements, tmp_path):
    (tmp_path / "a.obj").write_text(obj("mtllib a.mtl\nusemtl a\n"))
    (tmp_path / "a.mtl").write_text(f"newmtl a\nKd 0 0 0\n{statements}")
    (tmp_path / "orange.png").write_bytes(png([ORANGE]))
    (tmp_path / "last.png").write_bytes(png([BLUE, BLUE, BLUE, ORANGE]))
    check(load_cloud(pack(tmp_path / "a.obj"), 512), TALL)


@pytest.mark.parametrize("name", ["Material_#2", "Material #2", "Material #A", "wood#"])
def test_obj_materials_with_a_number_sign_in_their_names(name):
    text = "mtllib a#1.mtl\n" + rows(SQUARE, prefix="v ")
    text += f"usemtl {name}5\nf 1 2 3\nusemtl {name}6\nf 1 3 4\n"
    library = f"newmtl {name}5\nKd {WORDS}\nnewmtl {name}6\nKd {rows([BLUE / 255])}"
    check(load("a.obj", text, {"a#1.mtl": library.encode()}), [1, 1, 0], (ORANGE + BLUE) / 2)


def test_collada_emission_and_texture_placement():
    check(load("a.dae", dae().replace("diffuse", "emission")))
    check(load("a.dae", dae().replace("diffuse", "emission").replace("lambert", "constant")))
    placed = '"skin"><extra><technique><offsetV>0.5</offsetV></technique></extra></texture>'
    text = dae(textured=True).replace('"sampler" texcoord="UV"/>', placed)
    check(load("a.dae", text, {"skin.png": png([BLUE], [ORANGE])}))


BASES = """<basematerials id="5"><base displaycolor="#0A1EDC"/><base displaycolor="#C83C14"/>
</basematerials>"""
LAYERS = """<texture2d id="9" path="/a.png"/><texture2dgroup id="7" texid="9">
<tex2coord u="0" v="0"/></texture2dgroup><colorgroup id="6">
<color color="#C83C1480"/><color color="#FF00FF"/></colorgroup>"""
HALF = 255 * to_srgb((to_linear(ORANGE / 255) + to_linear(BLUE / 255)) / 2)


@pytest.mark.parametrize(
    ("group", "color"),
    [
        ('<multiproperties id="1" pids="5 6"><multi pindices="0"/></multiproperties>', HALF),
        ('<multiproperties id="1" pids="5 7"><multi pindices="0 0"/></multiproperties>', HALF),
        (
            '<multiproperties id="1" pids="5 6" blendmethods="multiply"><multi pindices="1 1"/>'
            "</multiproperties>",
            ORANGE * [1, 0, 1],
        ),
        (
            '<compositematerials id="1" matid="5" matindices="1 0"><composite values=".6 .2"/>'
            "</compositematerials>",
            (3 * ORANGE + BLUE) / 4,
        ),
    ],
    ids=["colour", "texture", "multiply", "composite"],
)
def test_3mf_layers(group, color):
    data = threemf(colors=BASES + LAYERS + group, files={"a.png": png([[*ORANGE, 128]])})
    check(load("a.3mf", data), color=color)


def test_stl_colours_as_viscam_writes_them():
    records = np.frombuffer(BOX.export(file_type="stl"), "u1", offset=84).reshape(12, 50).copy()
    records[:, 48:] = np.array([1 << 15 | 31 << 10 | 10], "<u2").view("u1")
    head = bytes(80) + (12).to_bytes(4, "little")
    check(load("a.stl", head + records.tobytes()), color=np.array([255, 0, 82]))
    records[:, 48:] = 0xCC
    check(load("a.stl", head + records.tobytes()), color=None)
