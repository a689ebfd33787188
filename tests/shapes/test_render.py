import io

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation
from shapechat.shapes import Upload, load_cloud
from shapechat.shapes.frames import tightest_axes, up_name
from shapechat.shapes.render import scene
from shapechat.shapes.render.views import render_views
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

FRONT = [(0, 0)]


def views(source, cameras=(), up="z", side=64):
    return render_views(load_cloud(source, 256, up=up, scene=True), cameras, side).astype(int)


def pane(depth, **material):
    """A square that faces the front."""
    corners = [[-1, depth, -1], [1, depth, -1], [1, depth, 1], [-1, depth, 1]]
    visual = TextureVisuals([[0, 0], [1, 0], [1, 1], [0, 1]], PBRMaterial(**material))
    return trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]], visual=visual)


def glb(*meshes):
    return Upload("a.glb", trimesh.Scene(meshes).export(file_type="glb"))


def strongest(pixel):
    return "white" if pixel.min() == 255 else ("red", "green", "blue")[pixel.argmax()]


def test_a_texture_is_the_right_way_round_and_has_its_holes():
    texels = [[(255, 0, 0, 255), (0, 255, 0, 255)], [(0, 0, 255, 255), (255, 0, 0, 0)]]
    image = Image.fromarray(np.uint8(texels))
    (view,) = views(glb(pane(0, baseColorTexture=image, alphaMode="MASK")), FRONT)
    corners = [strongest(view[row, column]) for row in (16, 48) for column in (16, 48)]
    assert corners == ["red", "green", "blue", "white"]


@pytest.mark.parametrize(("mode", "shown"), [("BLEND", "red"), ("OPAQUE", "blue")])
def test_glass_shows_what_is_behind_it(mode, shown):
    glass = pane(-0.2, baseColorFactor=[0, 0, 255, 60], alphaMode=mode)
    for order in 1, -1:
        (view,) = views(glb(*[glass, pane(0, baseColorFactor=[255, 0, 0, 255])][::order]), FRONT)
        assert strongest(view[32, 32]) == shown and view[32, 32, 2] > 60


def test_a_drawer_front_has_a_seam_and_edges_are_smooth():
    front = trimesh.creation.box((1, 0.02, 1)).apply_translation((0, -1, 0))
    stl = Upload("a.stl", (trimesh.creation.box((2, 2, 2)) + front).export(file_type="stl"))
    row = views(stl, FRONT, side=224)[0, 112, :, 0]
    assert row[50:70].min() < row[112] - 5 == row[30] - 5
    turned = views(stl, side=224)[0, :40, :, 0]
    assert len(np.unique(turned)) > 4


@pytest.mark.parametrize("seed", range(3))
def test_views_do_not_depend_on_place_scale_or_the_files_axes(meshes, seed):
    rng, mesh = np.random.default_rng(seed), trimesh.load(meshes / "chair.ply")
    expected = views(meshes / "chair.ply")
    assert np.array_equal(views(meshes / "chair.ply"), expected)
    mesh.vertices = mesh.vertices[:, [0, 2, 1]] * [1, 1, -1] * 10 ** rng.uniform(-2, 3)
    mesh.vertices += rng.normal(size=3) * mesh.scale * 10
    moved = views(Upload("a.ply", mesh.export(file_type="ply")), up="y")
    assert np.abs(moved - expected).mean() < 0.3


@pytest.mark.parametrize("count", [2000, 50_000])
def test_a_cloud_is_a_closed_lit_surface(count):
    xyz = np.random.default_rng(0).normal(size=(count, 3))
    (view,) = views(xyz / np.linalg.norm(xyz, axis=1, keepdims=True), FRONT, side=224)
    assert view[52:172, 52:172].max() < 255
    assert view[60:80, 60:80].mean() > view[144:164, 144:164].mean() + 30


def test_a_mesh_too_large_to_keep_is_drawn_from_its_points(meshes, monkeypatch):
    expected = views(meshes / "mug.ply", side=224)
    monkeypatch.setattr(scene, "_MOST_TRIANGLES", 10)
    assert 0 < np.abs(views(meshes / "mug.ply", side=224) - expected).mean() < 8


def test_bad_vertices_and_outliers_leave_the_picture_alone():
    box = trimesh.creation.box((1, 2, 3))

    def drawn(*extra):
        vertices = np.vstack([box.vertices, *extra])
        faces = np.vstack([box.faces, np.arange(8, len(vertices)).reshape(-1, 3)])
        np.savez(file := io.BytesIO(), vertices=vertices, faces=faces)
        return views(Upload("a.npz", file.getvalue()))

    spoilt = drawn(np.full((3, 3), np.nan), np.full((3, 3), np.inf), 1e7 + np.eye(3) * 1e-3)
    assert np.abs(spoilt - drawn()).mean() < 0.3


@pytest.mark.parametrize(
    ("given", "name"),
    [((0, 2, 0), "y"), ("0, 0, -1", "-z"), ([0, 3, 4], "0,0.6,0.8"), ("-x", "-x")],
)
def test_an_up_axis_has_one_spelling(given, name):
    assert up_name(given) == up_name(name) == name


@pytest.mark.parametrize("up", ["", "w", "0,0,0", "1,2", "nan,0,1", [1, "a", 0]])
def test_a_bad_up_axis_is_refused(up):
    with pytest.raises(ValueError, match="up axis"):
        up_name(up)


@pytest.mark.parametrize("seed", range(5))
def test_a_turned_table_is_measured_along_its_own_axes(meshes, seed):
    upright, turn = load_cloud(meshes / "table.ply", 2048), Rotation.random(rng=seed).as_matrix()
    xyz = upright.to_file_frame(upright.points[:, :3]) @ turn.T
    *floor, height = load_cloud(xyz, 2048, up=turn[:, 2]).upright_size
    assert [*sorted(floor), height] == pytest.approx([0.8, 1.4, 0.76], rel=0.03)
    assert tightest_axes(upright.points[:, :3]) is None
    assert np.abs(tightest_axes(xyz) @ turn[:, 2]).max() > 0.99
