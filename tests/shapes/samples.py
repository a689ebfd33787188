"""One orange box, and the means to save it in every format."""

import io
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from shapechat.shapes import ShapeError, Upload, load_cloud

SIZE = np.array([0.6, 0.4, 0.9])
TALL = SIZE[[0, 2, 1]]
ORANGE = np.array([200, 60, 20])
BLUE = np.array([10, 30, 220])
BOX = trimesh.creation.box(SIZE)
Y_UP = BOX.vertices[:, [0, 2, 1]] * [1, 1, -1]
XYZ, _face = trimesh.sample.sample_surface(BOX, 600, seed=0)
NORMALS = BOX.face_normals[_face]
RGB = ORANGE + np.random.default_rng(0).integers(-9, 10, (600, 3))
TABLE = np.column_stack([XYZ, RGB])
SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], dtype=np.float32)
SQUARE_FACES = np.array([[0, 1, 2], [0, 2, 3]], dtype=np.uint32)


def load(name, data, side_files=None, count=2048, **options):
    data = data.encode() if isinstance(data, str) else data
    return load_cloud(Upload(name, data, side_files or {}), count, **options)


def check(cloud, size=SIZE, color=ORANGE, dropped=0):
    summary = cloud.summary()
    assert summary["size"] == pytest.approx(size, abs=0.003)
    assert summary["mean_color"] == (
        None if color is None else pytest.approx(color / 255, abs=0.01)
    )
    assert summary["dropped"] == dropped


def noted(cloud, words):
    assert any(words in note for note in cloud.assumed), cloud.assumed


def refused(name, data, cause, side_files=None):
    with pytest.raises(ShapeError, match=f"^Cannot read {name}: .*{cause}.*\\.$"):
        load(name, data, side_files)


def rows(table, delimiter=" ", prefix=""):
    return "".join(prefix + delimiter.join(f"{v:.12g}" for v in row) + "\n" for row in table)


def png(*texel_rows):
    stream = io.BytesIO()
    Image.fromarray(np.array(texel_rows, dtype=np.uint8)).save(stream, "PNG")
    return stream.getvalue()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def npz(**arrays):
    stream = io.BytesIO()
    np.savez_compressed(stream, **arrays)
    return stream.getvalue()


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def columns(xyz=XYZ, rgb=RGB, names=("red", "green", "blue"), kind="u1"):
    position = dict(zip("xyz", xyz.T.astype("f4"), strict=True))
    return position | dict(zip(names, rgb.T.astype(kind), strict=True))


def ply(vertex, faces=(), face_columns=None, comments=(), **options):
    from plyfile import PlyData, PlyElement

    def element(name, table):
        return PlyElement.describe(np.rec.fromarrays(table.values(), names=list(table)), name)

    elements = [element("vertex", vertex)]
    if len(faces):
        indices = np.empty(len(faces), dtype=object)
        indices[:] = [np.array(face, dtype="i4") for face in faces]
        elements.append(element("face", {"vertex_indices": indices} | (face_columns or {})))
    stream = io.BytesIO()
    PlyData(elements, comments=list(comments), **options).write(stream)
    return stream.getvalue()


def packed_rgb(rgb=RGB):
    return (rgb @ [1 << 16, 1 << 8, 1]).astype(np.uint32)


def pcd(encoding):
    from pypcd4 import Encoding, PointCloud

    stream = io.BytesIO()
    table = np.column_stack([XYZ.astype("f4"), packed_rgb().view("f4")])
    PointCloud.from_xyzrgb_points(table).save(stream, Encoding(encoding))
    return stream.getvalue()


def las(xyz=XYZ, rgb=RGB * 257, point_format=2, compress=False, vlrs=(), evlrs=()):
    import laspy

    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = np.full(3, 1e-5), xyz.min(axis=0)
    data, stream = laspy.LasData(header), io.BytesIO()
    data.x, data.y, data.z = xyz.T
    data.vlrs.extend(vlrs)
    if evlrs:
        data.evlrs = laspy.vlrs.vlrlist.VLRList(evlrs)
    if rgb is not None:
        data.red, data.green, data.blue = rgb.T
    data.write(stream, do_compress=compress)
    return stream.getvalue()


def e57(*scans):
    """Each scan is its fields, and optionally a rotation (w, x, y, z) and a translation."""
    import pye57

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scan.e57")
        with pye57.E57(str(path), "w") as file:
            for fields, *pose in scans:
                pose = dict(zip(("rotation", "translation"), map(np.array, pose), strict=False))
                file.write_scan_raw(fields, **pose)
        return path.read_bytes()


def e57_fields(xyz=XYZ, rgb=RGB):
    names = [f"cartesian{a}" for a in "XYZ"] + [f"color{c}" for c in ("Red", "Green", "Blue")]
    return dict(zip(names, [*xyz.T.copy(), *rgb.T.astype("u1")], strict=True))


def obj(head=""):
    faces = "".join(f"f {a}/1 {b}/1 {c}/1\n" for a, b, c in BOX.faces + 1)
    return head + rows(Y_UP, prefix="v ") + "vt 0.5 0.5\n" + faces


def off():
    vertices = np.column_stack([BOX.vertices, np.tile(ORANGE, (8, 1))])
    return "COFF\n8 12 0\n" + rows(vertices) + rows(BOX.faces, prefix="3 ")


def dae(up="Z_UP", vertices=BOX.vertices, textured=False, nodes="", scene=None):
    color = f"<color>{rows([ORANGE / 255])} 1</color>"
    diffuse = '<texture texture="sampler" texcoord="UV"/>' if textured else color
    box = """<instance_geometry url="#box"><bind_material><technique_common>
      <instance_material symbol="paint" target="#paint"/>
      </technique_common></bind_material></instance_geometry>"""
    return f"""<?xml version="1.0"?>
    <COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
    <asset><up_axis>{up}</up_axis></asset>
    <library_images><image id="skin"><init_from>skin.png</init_from></image></library_images>
    <library_effects><effect id="look"><profile_COMMON>
      <newparam sid="surface"><surface type="2D"><init_from>skin</init_from></surface></newparam>
      <newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>
      <technique sid="common"><lambert><diffuse>{diffuse}</diffuse></lambert></technique>
    </profile_COMMON></effect></library_effects>
    <library_materials><material id="paint"><instance_effect url="#look"/></material>
    </library_materials>
    <library_geometries><geometry id="box"><mesh>
      <source id="xyz"><float_array id="a" count="24">{rows(vertices)}</float_array>
        <technique_common><accessor source="#a" count="8" stride="3">
        <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
        </accessor></technique_common></source>
      <source id="uv"><float_array id="b" count="2">0.5 0.75</float_array>
        <technique_common><accessor source="#b" count="1" stride="2">
        <param name="S" type="float"/><param name="T" type="float"/>
        </accessor></technique_common></source>
      <vertices id="v"><input semantic="POSITION" source="#xyz"/></vertices>
      <polylist count="12" material="paint"><input semantic="VERTEX" source="#v" offset="0"/>
        <input semantic="TEXCOORD" source="#uv" offset="1"/><vcount>{"3 " * 12}</vcount>
        <p>{" 0 ".join(map(str, BOX.faces.ravel()))} 0</p></polylist>
    </mesh></geometry></library_geometries>
    <library_nodes><node id="n0">{box}</node>{nodes}</library_nodes>
    <library_visual_scenes><visual_scene id="all">
      {scene or '<node id="top"><instance_node url="#n0"/></node>'}
    </visual_scene></library_visual_scenes>
    <scene><instance_visual_scene url="#all"/></scene></COLLADA>"""


def threemf(objects="", build='<item objectid="2"/>', colors=None, files=None, unit=""):
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in BOX.vertices)
    faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in BOX.faces)
    colors = colors or '<basematerials id="1"><base displaycolor="#C83C14FF"/></basematerials>'
    model = f"""<model {unit} xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02">
    <resources>{colors}<object id="2" pid="1" pindex="0">
    <mesh><vertices>{vertices}</vertices><triangles>{faces}</triangles></mesh></object>
    {objects}</resources><build>{build}</build></model>"""
    return zipped({"3D/3dmodel.model": model} | (files or {}))


def text_pcd(kind, rgb, xyz=XYZ):
    head = f"VERSION .7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F {kind}\nCOUNT 1 1 1 1\n"
    head += f"WIDTH {len(xyz)}\nHEIGHT 1\nPOINTS {len(xyz)}\nDATA ascii\n"
    return head + rows(np.column_stack([xyz, rgb])).replace("\n", " \n")
