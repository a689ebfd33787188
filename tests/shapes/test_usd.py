import numpy as np
import pytest
from shapechat.shapes import load_cloud, pack
from shapechat.shapes.colors import to_linear

from .cad_samples import tuples, usd_mesh, usda, usdc, usdz
from .samples import BLUE, BOX, ORANGE, SIZE, SQUARE, check, load, noted, png, refused, zipped

LINEAR = {
    name: tuple(to_linear(c / 255).tolist()) for name, c in (("orange", ORANGE), ("blue", BLUE))
}
BOUND = "rel material:binding = </paint>\ntexCoord2f[] primvars:uv = [(0.25, 0.5)]"
TEXTURED = "color3f inputs:diffuseColor.connect = </paint/image.outputs:rgb>"


def material(inputs, file="", name="paint"):
    return f"""def Material "{name}" {{
    token outputs:surface.connect = </{name}/surface.outputs:surface>
    def Shader "surface" {{\nuniform token info:id = "UsdPreviewSurface"
        {inputs}\ntoken outputs:surface\n}}
    def Shader "image" {{\nasset inputs:file = @{file}@\nfloat3 outputs:rgb\nfloat outputs:a
        float2 inputs:st.connect = </{name}/moved.outputs:result>\n}}
    def Shader "moved" {{\nfloat2 inputs:translation = (0.5, 0)\nfloat2 outputs:result
        float2 inputs:in.connect = </{name}/reader.outputs:result>\n}}
    def Shader "reader" {{\nstring inputs:varname = "uv"\nfloat2 outputs:result\n}}\n}}\n"""


def moved(x):
    return f"""double3 xformOp:translate = ({x}, 0, 0)
    uniform token[] xformOpOrder = ["xformOp:translate"]\n"""


def test_axes_and_units():
    cloud = load("a.usda", usda(head='upAxis = "Y"\nmetersPerUnit = 0.001'))
    assert (cloud.up, cloud.up_from, cloud.units) == ("y", "file", "mm")
    cloud = load("a.usda", usda(head=""))
    assert (cloud.up, cloud.up_from, cloud.units) == ("y", "convention", "cm")


def test_a_packaged_texture_is_placed_by_its_transform():
    text = usda(usd_mesh(body=BOUND) + material(TEXTURED, "0/skin.png"))
    check(load("a.usdz", usdz(text, {"0/skin.png": png([BLUE, ORANGE])})))


@pytest.mark.parametrize(
    "inputs",
    [
        "color3f inputs:diffuseColor = {orange}",
        "color3f inputs:diffuseColor = (0, 0, 0)\ncolor3f inputs:emissiveColor = {orange}",
        "color3f inputs:diffuseColor = (0, 0, 0)\ncolor3f inputs:specularColor = {orange}\n"
        "int inputs:useSpecularWorkflow = 1",
    ],
)
def test_the_colour_that_shows(inputs):
    check(load("a.usda", usda(usd_mesh(body=BOUND) + material(inputs.format(**LINEAR)))))


def test_subsets_have_their_own_materials():
    half = np.flatnonzero(BOX.face_normals.sum(axis=1) > 0).tolist()
    subset = f'def GeomSubset "half" {{\nint[] indices = {half}\nrel material:binding = </blue>\n}}'
    looks = material(f"color3f inputs:diffuseColor = {LINEAR['orange']}")
    looks += material(f"color3f inputs:diffuseColor = {LINEAR['blue']}", name="blue")
    text = usda(usd_mesh(body=f"{BOUND}\n{subset}") + looks)
    check(load("a.usda", text, count=8192), color=(ORANGE + BLUE) / 2)


@pytest.mark.parametrize(("how", "count"), [("uniform", 12), ("vertex", 8), ("faceVarying", 36)])
def test_indexed_primvars(how, count):
    palette = [LINEAR["blue"], LINEAR["orange"]]
    body = f'color3f[] primvars:displayColor = {palette} (interpolation = "{how}")'
    body += f"\nint[] primvars:displayColor:indices = {[1] * count}"
    check(load("a.usda", usda(usd_mesh(body=body))))


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ('token visibility = "invisible"', "1 invisible prim"),
        ('uniform token purpose = "guide"', "1 guide or proxy"),
        ('uniform token purpose = "proxy"', "1 guide or proxy"),
        ("float[] primvars:displayOpacity = [0]", "12 fully transparent"),
        (BOUND, "12 fully transparent"),
    ],
)
def test_what_is_not_drawn_is_left_out(body, note):
    text = (
        usd_mesh()
        + usd_mesh("helper", body, BOX.vertices * 5)
        + material("float inputs:opacity = 0")
    )
    check(cloud := load("a.usda", usda(text)))
    noted(cloud, note)


def test_an_opacity_texture_and_hole_faces_cut_holes():
    faces = [[0, 1, 2, 3], [4, 5, 6, 7]]
    squares = np.vstack([SQUARE, SQUARE + 1])
    check(
        load("a.usda", usda(usd_mesh("a", "int[] holeIndices = [1]", squares, faces))),
        [1, 1, 0],
        None,
    )
    looks = material("float inputs:opacity.connect = </paint/image.outputs:a>", "a.png")
    text = usda(usd_mesh() + usd_mesh("helper", BOUND, BOX.vertices * 5) + looks)
    check(load("a.usda", text, {"a.png": png([[0, 0, 0, 0]])}))
    assert load("a.usda", text, {"a.png": png([[0, 0, 0]])}).read == 24


def test_instances_and_the_chosen_variant():
    text = f'class "kind" {{\n{usd_mesh()}}}\n'
    for x in (0, 1):
        text += (
            f'def Xform "at{x}" (instanceable = true\nreferences = </kind>) {{\n{moved(x)}\n}}\n'
        )
    text += f"""def "pick" (variants = {{string size = "none"}}
    variantSets = "size") {{
    variantSet "size" = {{\n"none" {{\n}}
    "big" {{\n{usd_mesh(vertices=BOX.vertices * 5)}}}\n}}\n}}"""
    check(load("a.usdc", usdc(usda(text))), [1.6, 0.4, 0.9])


def test_a_point_instancer():
    text = f"""def PointInstancer "row" {{
    rel prototypes = [</row/kinds/box>]\nint[] protoIndices = [0, 0, 0]
    int64[] invisibleIds = [2]
    point3f[] positions = [(0, 0, 0), (1, 0, 0), (5, 0, 0)]
    over "kinds" {{\n{usd_mesh()}}}\n}}"""
    check(load("a.usda", usda(text)), [1.6, 0.4, 0.9])


@pytest.mark.parametrize(
    ("kind", "body", "size"),
    [
        ("Cube", "double size = 3", [3, 3, 3]),
        ("Sphere", "", [2, 2, 2]),
        ("Cylinder", 'double height = 5\nuniform token axis = "X"', [5, 2, 2]),
        ("Cone", 'double height = 5\nuniform token axis = "Y"', [2, 5, 2]),
        ("Capsule", "", [1, 1, 2]),
        ("Plane", 'double width = 3\nuniform token axis = "Y"', [3, 0, 2]),
        ("Plane", 'double width = 3\nuniform token axis = "X"', [0, 2, 3]),
        ("Points", f"point3f[] points = {tuples(BOX.vertices)}", SIZE),
    ],
)
def test_other_kinds_of_prim(kind, body, size):
    check(load("a.usda", usda(f'def {kind} "a" {{\n{body}\n}}')), size, None)


@pytest.mark.parametrize("save", [bytes, usdc])
def test_layers_and_their_textures_travel_with_the_model(save, tmp_path):
    files = {
        "a.usd": save(usda('over "box" {\n}', "subLayers = [@parts/b.usd@]")),
        "parts/b.usd": save(usda(usd_mesh(body=BOUND) + material(TEXTURED, "./maps/skin.png"))),
        "parts/maps/skin.png": png([ORANGE]),
    }
    (tmp_path / "parts/maps").mkdir(parents=True)
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    check(load_cloud(pack(tmp_path / "a.usd"), 512))
    check(load("a.zip", zipped(files)))


@pytest.mark.parametrize("save", [bytes, usdc, usdz])
def test_an_upload_reaches_no_local_file(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret.usda").write_bytes(
        usda(usd_mesh(vertices=BOX.vertices * 5), 'defaultPrim = "box"')
    )
    (tmp_path / "skin.png").write_bytes(png([BLUE]))
    for path in (f"@{tmp_path}/secret.usda@", "@secret.usda@", '@`"${WHERE}"`@'):
        clips = (
            f'asset[] assetPaths = [{path}]\nstring primPath = "/box"\ndouble2[] active = [(0, 0)]'
        )
        text = usd_mesh(body=BOUND) + material(TEXTURED, tmp_path / "skin.png")
        text += f"""def "a" (prepend references = {path}) {{\n}}\ndef "b" (payload = {path}) {{\n}}
        def Mesh "c" (clips = {{\ndictionary default = {{\n{clips}\n}}\n}}) {{\n}}
        def "d" (variants = {{string v = "on"}}\nvariantSets = "v") {{
            variantSet "v" = {{\n"on" (references = {path}) {{\n}}\n}}\n}}"""
        head = f'expressionVariables = {{string WHERE = "{tmp_path}/secret.usda"}}'
        head += f"\nsubLayers = [{path}]"
        cloud = load("a.usd", save(usda(text, head)))
        check(cloud, color=None)
        assert cloud.read == 12
        noted(cloud, "The layer")


def test_a_missing_layer_is_named():
    refused("a.usda", usda('def "a" (references = @b.usda@) {\n}'), "b.usda is not with it")
    noted(load("a.usda", usda(usd_mesh() + 'def "a" (references = </b>) {\n}')), "lead nowhere")


def test_references_that_multiply_without_end():
    text = f'class "n0" {{\n{usd_mesh()}}}\n'
    for n in range(12):
        uses = "".join(f'def "c{c}" (references = </n{n}>) {{\n}}\n' for c in range(10))
        text += f'def "n{n + 1}" {{\n{uses}}}\n'
    refused("a.usda", usda(text), "over the limit")
