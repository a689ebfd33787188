"""OBJ, STL, OFF, PLY meshes, COLLADA and 3MF, and sampling by area."""

import io

import numpy as np
import pytest
import trimesh
from PIL import Image

from .every_format import write
from .samples import (
    BLUE,
    BOX,
    ORANGE,
    SQUARE,
    TALL,
    Y_UP,
    check,
    columns,
    dae,
    load,
    obj,
    off,
    ply,
    png,
    refused,
    rows,
    threemf,
)

PAINTED = "mtllib box.mtl\nusemtl red paint\n"
# An L of three unit squares, listed from a corner that cannot see all the others.
ELL = np.array([[2, 1, 0], [1, 1, 0], [1, 2, 0], [0, 2, 0], [0, 0, 0], [2, 0, 0]])


def in_file_frame(cloud):
    return cloud.to_file_frame(cloud.points[:, :3])


def plain_ply(vertices, faces, *more, **options):
    return ply(dict(zip("xyz", vertices.T.astype("f8"), strict=True)), faces, *more, **options)


def test_negative_indices_count_back_from_the_vertices_so_far():
    text = "".join(rows(Y_UP[face], prefix="v ") + "f -3 -2 -1\n" for face in BOX.faces)
    assert load("a.obj", text).points == pytest.approx(load("a.obj", obj()).points)


@pytest.mark.parametrize("scale", [1, 255])
def test_obj_vertex_colours(scale):
    table = np.column_stack([Y_UP, np.tile(ORANGE / scale, (8, 1))])
    check(load("a.obj", rows(table, prefix="v ") + rows(BOX.faces + 1, prefix="f ")), TALL)
    check(load("a.obj", rows(table, prefix="v ")), TALL)


@pytest.mark.parametrize(
    "change",
    [
        (" ", "\t"),
        ("\n", "\r\n  "),
        ("\n", " # remark\n"),
        ("/1 ", "/1 \\\n"),
        ("/1", ""),
        ("0.", "0,"),
        ("mtllib", "# from C:\\models\\\nmtllib"),
    ],
)
def test_obj_spellings(change):
    text = "\ufeff" + obj("mtllib m.mtl\nusemtl paint\n").replace(*change)
    check(
        load("a.obj", text, {"m.mtl": rows([ORANGE / 255], prefix="newmtl paint\nKd ").encode()}),
        TALL,
    )


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-8-sig"])
@pytest.mark.parametrize("name", ["plain.obj", "plain_text.stl", "box.off", "box.gltf", "box.usda"])
def test_text_in_other_encodings(name, encoding):
    data = write(name)
    assert load(name, data.decode().encode(encoding)).summary() == load(name, data).summary()


@pytest.mark.parametrize("name", ["text_mesh.ply", "text.pcd", "text.fbx", "box.step", "box.dae"])
def test_more_text_with_a_utf_16_mark(name):
    data = write(name)
    assert load(name, data.decode().encode("utf-16")).summary() == load(name, data).summary()


@pytest.mark.parametrize("count", [3, 1500])
def test_an_stl_of_many_solids(count):
    facet = "solid vertex\nfacet normal 1.#QNAN 0 0\nouter loop\n{}endloop\nendfacet\nendsolid\n"
    text = "".join(facet.format(rows(SQUARE[:3] + n, prefix="vertex ")) for n in range(count))
    assert load("a.stl", text).read == count


@pytest.mark.parametrize("blank", ["\t", "  ", "\N{NO-BREAK SPACE}"])
@pytest.mark.parametrize("used", [" ", "\t"])
def test_blanks_in_a_materials_name(blank, used):
    library = rows([ORANGE / 255], prefix=f"newmtl red{blank}paint\nKd ").encode()
    check(load("a.obj", obj(PAINTED.replace("red ", f"red{used}")), {"box.mtl": library}), TALL)


@pytest.mark.parametrize("name", ["text_mesh.ply", "box.off", "plain_text.stl"])
def test_decimal_commas(name):
    data = write(name)
    assert load(name, data.replace(b"0.", b"0,")).summary() == load(name, data).summary()


def test_a_ply_format_that_does_not_exist():
    refused("a.ply", write("text_mesh.ply").replace(b"ascii", b"text"), "no format line")


def test_one_stl_facet_does_not_shift_the_others():
    def text(facets):
        loops = (
            f"facet\nouter loop\n{rows(f, prefix='vertex ')}endloop\nendfacet\n" for f in facets
        )
        return f"solid\n{''.join(loops)}endsolid\n"

    refused("a.stl", text([SQUARE, SQUARE + 1, SQUARE + 2]), "three corners")
    cloud = load("a.stl", text([[[np.inf, 0, 0], *SQUARE[:2]], *BOX.triangles]))
    assert cloud.summary()["size"] == pytest.approx(BOX.extents)


def test_obj_materials_from_two_libraries_with_options_and_spaces():
    text = "mtllib one.mtl two words.mtl\n" + rows(SQUARE, prefix="v ") + "vt 0.5 0.9\n"
    text += "usemtl red paint\nf 1/1 2/1 3/1\nusemtl red ink\nf 1 3 4\n"
    side_files = {
        "one.mtl": b"newmtl red paint\nKd 0 0 0\nmap_Kd -bm 1 -clamp on maps\\My Skin.PNG\n",
        "two words.mtl": rows([BLUE / 255], prefix="newmtl red ink\nKd ").encode(),
        "my skin.png": png([ORANGE], [[0, 0, 0]]),
    }
    check(load("a.obj", text, side_files), [1, 1, 0], (ORANGE + BLUE) / 2)


def test_white_vertex_colours_do_not_hide_a_material():
    text = PAINTED + rows(np.hstack([Y_UP, np.ones((8, 3))]), prefix="v ")
    library = rows([ORANGE / 255], prefix="newmtl red paint\nKd ").encode()
    check(load("a.obj", text + rows(BOX.faces + 1, prefix="f "), {"box.mtl": library}), TALL)


def test_an_obj_polygon_with_hundreds_of_corners():
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    disc = rows(np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]), prefix="v ")
    check(load("a.obj", disc + rows([np.arange(400) + 1], prefix="f ")), [2, 2, 0], None)


@pytest.mark.parametrize("mode", ["P", "L", "LA", "I;16"])
def test_textures_in_other_pixel_formats(mode):
    stream = io.BytesIO()
    grey = Image.new("L", (2, 2), 90).convert(mode)
    (Image.new(mode, (2, 2), 90 * 257) if mode == "I;16" else grey).save(stream, "PNG")
    side_files = {"box.mtl": b"newmtl red paint\nmap_Kd a.png", "a.png": stream.getvalue()}
    check(load("a.obj", obj(PAINTED), side_files), TALL, np.full(3, 90))


def test_a_missing_material_file_is_noted_and_no_error():
    cloud = load("a.obj", obj(PAINTED))
    check(cloud, TALL, None)
    assert "The material file box.mtl is missing." in cloud.assumed
    cloud = load("a.obj", obj(PAINTED), {"box.mtl": b"newmtl other\n"})
    assert "The material red paint is not in its material file." in cloud.assumed
    check(load("a.obj", obj(PAINTED), {"box.mtl": b"newmtl red paint\nNs 10\n"}), TALL, None)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.obj", rows(ELL, prefix="v ") + "f 1 2 3 4 5 6\n"),
        ("a.off", "OFF 6 1 0\n" + rows(ELL) + "6 0 1 2 3 4 5\n"),
        ("a.ply", plain_ply(ELL, [range(6)])),
    ],
    ids=["obj", "off", "ply"],
)
def test_a_concave_polygon_is_not_filled_in(name, data):
    xyz = in_file_frame(load(name, data))
    assert not (xyz[:, :2] > 1.001).all(axis=1).any()
    assert (xyz[:, 0] > 1).mean() == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize("text", [False, True])
def test_ply_faces_of_mixed_size_keep_their_colours(text):
    colors = dict(zip(("red", "green", "blue"), np.array([ORANGE, BLUE], "u1").T, strict=True))
    vertices = np.vstack([SQUARE, [2, 0, 0]])
    data = plain_ply(vertices, [[0, 1, 2, 3], [1, 4, 2]], colors, text=text)
    check(load("a.ply", data), [2, 1, 0], (2 * ORANGE + BLUE) / 3)


def test_ply_textures():
    uv = {"s": np.full(8, 0.5, "f4"), "t": np.full(8, 0.9, "f4")}
    data = ply(
        columns(BOX.vertices, np.full((8, 3), 255)) | uv, BOX.faces, None, ["TextureFile a.png"]
    )
    check(load("a.ply", data, {"a.png": png([ORANGE], [BLUE])}))


def test_binary_stl_that_says_solid_or_has_bytes_to_spare():
    check(load("a.stl", b"solid part".ljust(80) + write("plain.stl")[80:] + b"\n"), color=None)


def test_stl_colour_in_the_header():
    header = (b"COLOR=" + bytes([*ORANGE, 255])).ljust(80)
    check(load("a.stl", header + write("plain.stl")[80:]))


def test_off_with_a_glued_header_comments_and_face_colours():
    faces = rows(np.column_stack([BOX.faces, np.tile(ORANGE, (12, 1))]), prefix="3 ")
    check(load("a.off", f"# box\nOFF8 12 0\n\n{rows(BOX.vertices)}# faces\n{faces}"))
    check(load("a.off", off().replace("\n", "\r\n\r\n")))


def test_collada_follows_its_up_axis_instances_and_texture():
    assert load("a.dae", dae("Y_UP", Y_UP)).up == "y"
    scene = "".join(
        f'<node id="at{x}"><translate>{x} 0 0</translate><instance_node url="#n0"/></node>'
        for x in (0, 1)
    )
    cloud = load("a.dae", dae(textured=True, scene=scene), {"skin.png": png([ORANGE], [BLUE])})
    check(cloud, [1.6, 0.4, 0.9])


def test_collada_with_decimal_commas_or_a_broken_material():
    check(load("a.dae", dae().replace("0.", "0,")))
    cloud = load("a.dae", dae().replace('url="#look"', 'url="#gone"'))
    check(cloud, color=None)
    assert any("broken and left out" in note for note in cloud.assumed)


@pytest.mark.parametrize("suffix", ["glb", "obj", "3mf", "ply", "stl"])
def test_a_scene_that_trimesh_exports(suffix):
    scene = trimesh.Scene(BOX.copy())
    scene.add_geometry(BOX.copy(), transform=trimesh.transformations.translation_matrix([1, 0, 0]))
    cloud = load(f"a.{suffix}", scene.export(file_type=suffix))
    check(cloud, [1.6, 0.4, 0.9], None)


def test_collada_in_its_default_black_has_no_colour():
    check(load("a.dae", BOX.export(file_type="dae")), color=None)


def test_3mf_components_and_textures():
    component = '<component objectid="2" transform="2 0 0 0 1 0 0 0 1 0 0 1"/>'
    pair = f'<object id="3"><components>{component}<component objectid="2"/></components></object>'
    colors = """<texture2d id="9" path="/3D/a.png"/>
    <texture2dgroup id="1" texid="9"><tex2coord u="0.5" v="0.9"/></texture2dgroup>"""
    data = threemf(pair, '<item objectid="3"/>', colors, {"3D/a.png": png([ORANGE], [BLUE])})
    check(load("a.3mf", data), [1.2, 0.4, 1.9])


def test_a_survey_mesh_matches_a_local_copy():
    for name, save in (
        ("a.dae", lambda v: dae(vertices=v)),
        ("a.ply", lambda v: plain_ply(v, BOX.faces)),
    ):
        local, far = (load(name, save(BOX.vertices + shift)).points for shift in (0, 5e6))
        assert far == pytest.approx(local, abs=1e-5)


def test_unused_non_finite_and_stray_vertices_do_not_change_the_object():
    extra = np.vstack([[[50, 0, 0], [np.nan, 0, 0]], SQUARE[:3] / 4 + 1000])
    faces = [*BOX.faces, [0, 1, 9], [10, 11, 12]]
    text = rows(np.vstack([BOX.vertices, extra]), prefix="v ") + rows(np.add(faces, 1), prefix="f ")
    cloud = load("a.obj", text)
    check(cloud, color=None, dropped=4)
    assert cloud.radius < 0.6


def test_a_small_part_that_stands_apart_is_kept():
    vertices = np.vstack([BOX.vertices, BOX.vertices / 10 + [3, 0, 0]])
    check(load("a.ply", plain_ply(vertices, [*BOX.faces, *BOX.faces + 8])), [3.33, 0.4, 0.9], None)


def test_a_face_that_points_past_the_vertices():
    refused("a.obj", obj() + "f 1 2 99\n", "not in the file")
    refused("a.ply", plain_ply(SQUARE, [[0, 1, 4]]), "not in the file")
