"""What the author's viewer hides is left out, with a note."""

import io

import laspy
import numpy as np
import pytest
from shapechat.shapes.colors import to_linear

from .gltf_samples import Gltf
from .samples import (
    BLUE,
    BOX,
    ORANGE,
    RGB,
    TALL,
    XYZ,
    Y_UP,
    check,
    dae,
    las,
    load,
    noted,
    obj,
    png,
    rows,
    threemf,
)
from .splat_samples import LAYOUTS

CLEAR = png([[*BLUE, 0]])
FAR = np.vstack([XYZ, XYZ[:200] * 2]), np.vstack([RGB, np.tile(BLUE, (200, 1))])


def with_helper(material, alpha=None):
    model = Gltf(color=ORANGE)
    attributes = {"POSITION": model.accessor(5 * Y_UP.astype("f4"))}
    attributes["TEXCOORD_0"] = model.accessor(np.zeros((8, 2), "f4"))
    if alpha is not None:
        attributes["COLOR_0"] = model.accessor(np.full((8, 4), alpha, "f4"))
    model.document["meshes"].append(
        {"primitives": [model.primitive | {"attributes": attributes, "material": 1}]}
    )
    model.document["nodes"].append({"mesh": 1})
    model.document["materials"].append(material)
    model.document |= {"images": [{"bufferView": model.view(CLEAR)}], "textures": [{"source": 0}]}
    return model


@pytest.mark.parametrize("mode", ["MASK", "BLEND", "OPAQUE"])
@pytest.mark.parametrize(
    ("material", "alpha"),
    [
        ({"pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0]}}, None),
        ({"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}, None),
        (
            {
                "extensions": {
                    "KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [1, 1, 1, 0]}
                }
            },
            None,
        ),
        ({}, 0),
    ],
    ids=["factor", "texture", "glossy", "vertices"],
)
def test_a_transparent_gltf_helper(material, alpha, mode):
    cloud = load("a.glb", with_helper(material | {"alphaMode": mode}, alpha).glb())
    if mode == "OPAQUE":
        assert cloud.read == 24
    else:
        check(cloud, TALL)
        noted(cloud, "Left out 12 fully transparent triangles.")


def test_a_mask_keeps_what_reaches_its_cutoff_and_glass_is_kept():
    faint = {"pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0.3]}}
    for material, triangles in (
        (faint | {"alphaMode": "MASK"}, 12),
        (faint | {"alphaMode": "MASK", "alphaCutoff": 0.2}, 24),
        (faint | {"alphaMode": "BLEND"}, 24),
        ({"extensions": {"KHR_materials_transmission": {"transmissionFactor": 1}}}, 24),
    ):
        assert load("a.glb", with_helper(material).glb()).read == triangles


def test_a_helper_on_the_clear_part_of_a_shared_texture():
    model = Gltf(np.vstack([Y_UP, 5 * Y_UP]), np.vstack([BOX.faces, BOX.faces + 8]))
    model.attribute("TEXCOORD_0", np.repeat([[0.2, 1.2], [0.2, 1.7]], 8, axis=0).astype("f4"))
    model.texture(png([[*ORANGE, 255]], [[*BLUE, 0]]))["alphaMode"] = "MASK"
    check(load("a.glb", model.glb()), TALL)


def test_a_hidden_gltf_node_hides_its_children():
    model = with_helper({})
    model.document["nodes"].append(
        {"children": [1], "extensions": {"KHR_node_visibility": {"visible": False}}}
    )
    check(cloud := load("a.glb", model.glb()), TALL)
    noted(cloud, "Left out 1 hidden mesh.")


def test_an_object_that_is_all_transparent_is_still_read():
    model = Gltf()
    model.material(baseColorFactor=[*to_linear(ORANGE / 255), 0])["alphaMode"] = "BLEND"
    check(cloud := load("a.glb", model.glb()), TALL)
    noted(cloud, "All of it is transparent")


@pytest.mark.parametrize("clear", ["d 0", "Tr 1", "map_Kd clear.png", "map_d black.png"])
def test_a_transparent_obj_helper(clear):
    text = obj("mtllib a.mtl\nusemtl paint\n") + "usemtl helper\n" + rows(5 * Y_UP, prefix="v ")
    text += "".join(f"f {a}/1 {b}/1 {c}/1\n" for a, b, c in BOX.faces + 9)
    library = rows([ORANGE / 255], prefix="newmtl paint\nKd ") + f"newmtl helper\nKd 0 0 1\n{clear}"
    side_files = {"a.mtl": library.encode(), "clear.png": CLEAR, "black.png": png([[0, 0, 0]])}
    check(load("a.obj", text, side_files), TALL)


def test_an_exporter_that_writes_zero_for_opaque():
    text = obj("mtllib a.mtl\nusemtl wall\n") + "usemtl glass\nf 1 2 3\n"
    assert load("a.obj", text, {"a.mtl": b"newmtl wall\nd 0\nnewmtl glass\nd 0.6"}).read == 13


@pytest.mark.parametrize(
    ("effect", "extra"),
    [
        ("<transparent><color>1 1 1 0</color></transparent>", ""),
        ('<transparent opaque="RGB_ZERO"><color>1 1 1 1</color></transparent>', ""),
        (
            "<transparent><color>1 1 1 1</color></transparent>"
            "<transparency><float>0</float></transparency>",
            "",
        ),
        ("", '<extra><technique profile="FCOLLADA"><visibility>0</visibility></technique></extra>'),
    ],
)
def test_a_collada_helper(effect, extra):
    scene = f"""<node id="top"><instance_node url="#n0"/></node><node id="helper">
    <scale>5 5 5</scale>
    <instance_geometry url="#box"><bind_material><instance_material symbol="paint" target="#clear"/>
    </bind_material></instance_geometry>{extra}</node>"""
    more = f"""<effect id="e"><phong>{effect}</phong></effect></library_effects><library_materials>
    <material id="clear"><instance_effect url="#e"/></material></library_materials>"""
    check(cloud := load("a.dae", dae(scene=scene).replace("</library_effects>", more)))
    noted(cloud, "Left out")


def big_box(head="", attributes=""):
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in 5 * BOX.vertices)
    faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in BOX.faces)
    return f"""<object id="3" {attributes}>{head}<mesh><vertices>{vertices}</vertices>
    <triangles>{faces}</triangles></mesh></object><object id="4"><components>
    <component objectid="2"/><component objectid="3"/></components></object>"""


def prusa(key, value):
    volume = f'<volume firstid="0" lastid="11"><metadata key="{key}" value="{value}"/></volume>'
    return {"Metadata/Slic3r_PE_model.config": f'<config><object id="3">{volume}</object></config>'}


def bambu(subtype):
    parts = f'<part id="2" subtype="normal_part"/><part id="3" subtype="{subtype}"/>'
    return {"Metadata/model_settings.config": f'<config><object id="4">{parts}</object></config>'}


def cura(name):
    return big_box(f'<metadatagroup><metadata name="cura:{name}">True</metadata></metadatagroup>')


@pytest.mark.parametrize(
    ("objects", "files"),
    [
        *((big_box(), prusa("volume_type", k)) for k in ("NegativeVolume", "SupportBlocker")),
        (big_box(), prusa("modifier", 1)),
        *((big_box(), bambu(kind)) for kind in ("modifier_part", "support_enforcer")),
        *((cura(name), None) for name in ("anti_overhang_mesh", "infill_mesh")),
        (big_box(attributes='type="support"'), None),
    ],
    ids=range(8),
)
def test_a_slicers_helper_volumes(objects, files):
    check(cloud := load("a.3mf", threemf(objects, '<item objectid="4"/>', files=files)))
    noted(cloud, "Left out 1 modifier, negative or support volume.")


def test_a_slicers_ordinary_parts_are_kept():
    for files in (prusa("volume_type", "ModelPart"), bambu("normal_part")):
        assert load("a.3mf", threemf(big_box(), '<item objectid="4"/>', files=files)).read == 24


@pytest.mark.parametrize("name", LAYOUTS)
def test_faded_splats_in_every_layout(name):
    cloud = load(name, LAYOUTS[name](*FAR, np.repeat([0.9, 0.01], [600, 200])))
    check(cloud, dropped=200)
    noted(cloud, "Dropped 200 nearly transparent splats.")


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("point_format", [2, 7])
def test_withheld_and_noise_points(point_format, compress):
    data, stream = laspy.read(las(*FAR, point_format)), io.BytesIO()
    data.classification = np.repeat([2, 7, 18, 2], [600, 50, 50, 100]).astype("u1")
    data.withheld, data.synthetic = np.arange(800) >= 700, np.ones(800, bool)
    data.write(stream, do_compress=compress)
    check(load("a.las", stream.getvalue()), dropped=200)
