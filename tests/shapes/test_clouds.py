"""Point formats, colour scales, and what is dropped."""

import numpy as np
import pytest
from shapechat.shapes import ShapeError, load_cloud

from .samples import (
    BLUE,
    BOX,
    NORMALS,
    ORANGE,
    RGB,
    TABLE,
    XYZ,
    check,
    columns,
    e57,
    e57_fields,
    las,
    load,
    npy,
    npz,
    packed_rgb,
    ply,
    refused,
    rows,
    text_pcd,
)

UTM = np.array([450_000, 5_400_000, 300])
RANDOM = np.random.default_rng(1)
INTENSITY = RANDOM.random(600)


@pytest.mark.parametrize(
    ("names", "kind", "scale"),
    [
        (("diffuse_red", "diffuse_green", "diffuse_blue"), "u1", 1),
        (("r", "g", "b"), "f4", 1 / 255),
        (("Red", "Green", "Blue"), "f4", 1),
        (("red", "green", "blue"), "u2", 257),
    ],
)
def test_ply_colour_names_and_scales(names, kind, scale):
    normals = dict(zip(("nx", "ny", "nz"), NORMALS.T, strict=True))
    check(load("a.ply", ply(normals | columns(XYZ, RGB * scale, names, kind))))


def test_ply_normals_are_not_colour():
    check(load("a.ply", ply(columns(XYZ, np.abs(NORMALS), ("nx", "ny", "nz"), "f4"))), color=None)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_ply_body_may_begin_with_a_line_feed(ending):
    table = {"flag": np.full(600, 10, "u1")} | columns()
    header, body = ply(table).split(b"end_header\n")
    header = header.replace(b"element", "comment café\nelement".encode()) + b"end_header\n"
    check(load("a.ply", header.replace(b"\n", ending) + body))


def test_splats_take_their_colour_from_harmonics_and_lose_the_faint():
    xyz, rgb = np.vstack([XYZ, XYZ[:200] * 2]), np.vstack([RGB, np.tile(BLUE, (200, 1))])
    table = columns(xyz, (rgb / 255 - 0.5) / 0.2820948, ("f_dc_0", "f_dc_1", "f_dc_2"), "f4")
    check(load("a.ply", ply(table | {"opacity": np.repeat([2.0, -7], [600, 200])})), dropped=200)


@pytest.mark.parametrize(
    ("kind", "values", "color"),
    [
        ("F", packed_rgb().view("f4"), ORANGE),
        ("F", packed_rgb(), ORANGE),
        ("F", packed_rgb() | 0xFF000000, ORANGE),
        ("U", packed_rgb() | 0xFF000000, ORANGE),
        ("F", np.full(600, 4.2108e06), np.array([128, 128, 224])),
    ],
)
def test_packed_pcd_colour(kind, values, color):
    check(load("a.pcd", text_pcd(kind, values)), color=color)


@pytest.mark.parametrize("line", ["COUNT 1 1 1 1\n", "POINTS 600\n", "WIDTH 600\n"])
def test_pcd_without_an_optional_line(line):
    check(load("a.pcd", text_pcd("U", packed_rgb()).replace(line, "")))


@pytest.mark.parametrize(("rgb", "color"), [(RGB, ORANGE), (RGB * 256, ORANGE), (0 * RGB, None)])
def test_las_colour_scales(rgb, color):
    check(load("a.las", las(rgb=rgb)), color=color)


@pytest.mark.parametrize("point_format", range(11))
def test_every_laz_point_format_over_several_chunks(point_format):
    rgb = np.tile(RGB, (90, 1)) if point_format in (2, 3, 5, 7, 8, 10) else None
    data = las(np.tile(XYZ, (90, 1)), rgb, point_format, compress=True)
    check(load("a.laz", data), color=None if rgb is None else ORANGE)


def test_one_bright_point_settles_the_scale_for_the_whole_file():
    rgb = np.tile(RGB, (10, 1))
    rgb[-1] = 65535
    assert load("a.las", las(np.tile(XYZ, (10, 1)), rgb), count=16).points[:, 3:].max() < 0.01


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.las", las),
        ("a.xyz", lambda xyz: rows(xyz, ",")),
        ("a.pcd", lambda xyz: text_pcd("U", packed_rgb(), xyz)),
        ("a.npy", npy),
    ],
)
def test_a_survey_matches_a_local_copy(name, save):
    assert load(name, save(XYZ + UTM)).points == pytest.approx(
        load(name, save(XYZ)).points, abs=1e-4
    )


def test_e57_scans_are_posed_merged_and_cleared_of_invalid_points():
    turned = (XYZ[300:] - [5, 0, 0])[:, [1, 0, 2]] * [1, -1, 1]
    first = e57_fields(XYZ[:300], RGB[:300])
    first["cartesianInvalidState"] = (np.arange(300) < 7).astype("i1")
    quarter_turn = [np.sqrt(0.5), 0, 0, np.sqrt(0.5)]
    data = e57([first], [e57_fields(turned, RGB[300:]), quarter_turn, [5.0, 0, 0]])
    check(load("a.e57", data), dropped=7)


@pytest.mark.parametrize(
    ("extra", "color"),
    [
        ([RGB / 255], ORANGE),
        ([RGB * 257], ORANGE),
        ([NORMALS], None),
        ([INTENSITY], None),
        ([NORMALS, INTENSITY], None),
        ([INTENSITY, NORMALS], None),
        ([RGB, NORMALS], ORANGE),
        ([NORMALS, RGB / 255], ORANGE),
        ([INTENSITY, RGB], ORANGE),
        ([INTENSITY * 90, RGB], ORANGE),
        ([np.rint(INTENSITY * 4000), RGB], ORANGE),
        ([np.full(600, 100), RGB], ORANGE),
        ([RGB, INTENSITY], ORANGE),
        ([np.rint(INTENSITY * 255), RGB], ORANGE),
        ([RGB, np.rint(INTENSITY * 255)], ORANGE),
        ([RGB, np.full(600, 255)], ORANGE),
        ([RGB / 255, np.ones(600)], ORANGE),
        ([np.tile([*ORANGE, 255], (600, 1))], ORANGE),
        ([RGB / 255, np.rint(INTENSITY * 12)], ORANGE),
        ([INTENSITY, RGB, NORMALS], ORANGE),
        ([np.tile([1, 0, 0], (600, 1))], np.array([255, 0, 0])),
    ],
)
def test_unnamed_columns(extra, color):
    table = np.column_stack([XYZ, *extra])
    check(load_cloud(table, 600), color=color)
    check(load("a.xyz", rows(table)), color=color)


def test_the_normals_of_a_flat_scan_are_not_blue():
    floor = np.column_stack([XYZ * [1, 1, 0], np.tile([0, 0, 1], (600, 1))])
    check(load_cloud(floor, 600), [0.6, 0.4, 0], None)


@pytest.mark.parametrize(
    "array",
    [
        TABLE.T,
        TABLE[None],
        TABLE.T[None],
        TABLE.reshape(20, 30, 6),
        TABLE.T.reshape(6, 20, 30),
        np.asfortranarray(TABLE).astype(">f4"),
        TABLE.tolist(),
        np.rec.fromarrays(TABLE.T, names="x,y,z,red,green,blue"),
        {"xyz": XYZ, "rgb": RGB.astype("u1")},
    ],
)
def test_array_layouts(array):
    check(load_cloud(array, 600))


def test_tensors_from_memory_and_from_a_pt_file(tmp_path):
    import torch

    tensor = torch.tensor(TABLE.T, requires_grad=True)
    check(load_cloud(tensor.bfloat16(), 600))
    for content in (tensor, {"points": tensor[:3], "colors": tensor[3:], "name": "box"}):
        torch.save(content, tmp_path / "a.pt")
        check(load_cloud(tmp_path / "a.pt", 600))


def test_npz_under_other_names():
    check(load("a.npz", npz(scan=TABLE, labels=np.arange(600))))
    check(load("a.npz", npz(arr_0=XYZ, arr_1=NORMALS, arr_2=RGB)))
    check(load("a.npz", npz(**columns())))
    check(load("a.npz", npz(vertices=BOX.vertices, faces=BOX.faces)), color=None)


def test_arrays_that_are_no_cloud():
    refused("a.npy", npy(XYZ[:, :2]), r"shape is \[600, 2\]")
    refused("a.npy", npy(np.stack([XYZ] * 4)), "batch of 4")
    refused("a.npz", npz(a=XYZ, b=XYZ), "no array named xyz.*holds a, b")
    refused("a.npy", npy(XYZ * np.nan), "none of its points")
    refused("a.npy", npy(np.ones((50, 3))), "collapsed")
    with pytest.raises(ShapeError, match="the array: it is not an array of numbers"):
        load_cloud(None, 8)


def test_a_handful_of_points_is_repeated_evenly():
    cloud = load_cloud(XYZ[:4], 1000)
    assert np.unique(cloud.points, axis=0, return_counts=True)[1].tolist() == [250] * 4
    assert "It has only 4 points, which are repeated up to 1,000." in cloud.assumed


@pytest.mark.parametrize("copies", [1, 200])
@pytest.mark.parametrize(
    "bad",
    [
        np.array([[np.nan, 0, 0], [0, np.inf, 0], [0, 0, -np.inf]]),
        np.array([[4.0, 0, 0], [0, -900, 0], [1e30, 1e30, 0]]),
        RANDOM.normal(size=(20, 3)) * 100,
        np.zeros((3000, 3)),
    ],
    ids=["non-finite", "strays", "halo", "zeros"],
)
def test_bad_points_go_with_their_colours_and_are_counted(bad, copies):
    good = np.tile(TABLE, (copies, 1))
    good[:, :3] += RANDOM.normal(size=(len(good), 3)) * 1e-5 + [0, 0, 1]
    table = np.vstack([np.column_stack([bad, np.tile(BLUE, (len(bad), 1))]), good])
    cloud = load_cloud(table, 600)
    check(cloud, dropped=len(bad))
    assert cloud.radius < 0.62 and cloud.points[:, 5].max() < 0.2


def test_a_thin_mast_is_no_stray():
    mast = np.linspace([0, 0, 0.45], [0, 0, 3], 20)
    check(load_cloud(np.vstack([XYZ, mast]), 600), [0.6, 0.4, 3.45], None)
