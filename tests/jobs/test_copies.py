import json

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation
from shapechat.demo.examples import example
from shapechat.jobs.gallery.copies import group_copies
from shapechat.jobs.gallery.moments import as_tensor, take_moments
from shapechat.shapes import Upload, load_cloud
from trimesh.visual import ColorVisuals, TextureVisuals
from trimesh.visual.material import PBRMaterial

RED, BLUE = (200, 40, 40), (40, 40, 200)


def moments(name, mesh):
    side_files, kind = {}, name.rpartition(".")[2]
    if kind == "obj":
        text, side_files = trimesh.exchange.obj.export_obj(mesh, return_texture=True, digits=5)
    data = text.encode() if kind == "obj" else mesh.export(file_type=kind)
    return take_moments(load_cloud(Upload(name, data, side_files), 64, scene=True))


def groups(files):
    found = group_copies({name: moments(name, mesh) for name, mesh in files.items()})
    return sorted(sorted(n for n in found if found[n] == group) for group in set(found.values()))


def painted(mesh, rgb):
    mesh = mesh.copy()
    mesh.visual = ColorVisuals(mesh, vertex_colors=np.broadcast_to(rgb, mesh.vertices.shape))
    return mesh


def blocks(seed):
    """An object with no symmetry."""
    random = np.random.default_rng(seed)
    boxes = [trimesh.creation.box(random.uniform(0.2, 1, 3)) for _ in range(4)]
    return trimesh.util.concatenate([b.apply_translation(random.uniform(0, 1, 3)) for b in boxes])


def test_a_cubes_moments_are_exact():
    tensor = as_tensor(moments("a.stl", trimesh.creation.box().apply_translation([5, 6, 7])).shape)
    assert tensor[0, 0] == pytest.approx(np.diag([3, 1, 1, 1]) / 3, abs=1e-6)
    assert tensor[1, 1, 1, 1] == pytest.approx((7 / 15) / (5 / 3) ** 2, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_copies_are_grouped_across_formats_and_variants_are_not(seed):
    mesh, turn = painted(blocks(seed), RED), np.eye(4)
    turn[:3, :3] = 1000 * Rotation.random(random_state=seed).as_matrix()
    knob = trimesh.creation.box([0.05] * 3).apply_translation(mesh.vertices[0])
    copies = {
        "a.glb": mesh,
        "b.obj": mesh,
        "c.ply": mesh.copy().apply_transform(turn),
        "d.ply": painted(mesh.subdivide(), RED),
        "e.glb": mesh.copy().apply_scale(100),
    }
    variants = {
        "blue.glb": painted(mesh, BLUE),
        "accent.glb": painted(mesh, np.where(np.arange(32)[:, None] < 4, BLUE, RED)),
        "large.glb": mesh.copy().apply_scale(1.25),
        "mirrored.glb": mesh.copy().apply_scale([-1, 1, 1]),
        "tall.glb": mesh.copy().apply_scale([1, 1, 1.03]),
        "with a knob.glb": painted(mesh + knob, RED),
    }
    assert groups(copies | variants) == sorted([sorted(copies), *([name] for name in variants)])


def test_a_colourless_copy_never_joins_two_variants():
    mesh = blocks(0)
    red, blue = painted(mesh, RED), painted(mesh, BLUE)
    assert groups({"red.ply": red, "x.stl": mesh}) == [["red.ply", "x.stl"]]
    files = {"red.ply": red, "blue.ply": blue, "print/red.stl": mesh, "x.stl": mesh, "y.stl": mesh}
    assert groups(files) == [["blue.ply"], ["print/red.stl", "red.ply"], ["x.stl", "y.stl"]]


def test_textures_tell_variants_apart():
    def skinned(rgb):
        mesh, image = blocks(0), Image.new("RGB", (8, 8), "white")
        image.paste(rgb, (0, 0, 8, 3))
        material = PBRMaterial(baseColorTexture=image, baseColorFactor=[1.0] * 4)
        mesh.visual = TextureVisuals(np.random.default_rng(0).random((32, 2)), material)
        return mesh

    files = {"a.glb": skinned(RED), "b.obj": skinned(RED), "c.glb": skinned(BLUE)}
    assert groups(files) == [["a.glb", "b.obj"], ["c.glb"]]


def test_a_cloud_is_grouped_with_its_copy_and_not_with_another_sample():
    samples = [load_cloud(example("Mug"), 2000, seed=seed).points for seed in (0, 1)]
    files = {"a": samples[0], "b": samples[0][::-1].astype(np.float64), "c": samples[1]}
    found = group_copies({n: take_moments(load_cloud(f, 64, scene=True)) for n, f in files.items()})
    assert found == {"a": "a", "b": "a", "c": "c"}


def test_distinct_real_objects_stay_apart(data):
    rows = map(json.loads, (data / "objects/index.jsonl").read_text().splitlines())
    names = [row["file"] for row in rows if row["split"] == "validation"][::6]
    files = {n: take_moments(load_cloud(data / "objects" / n, 64, scene=True)) for n in names}
    assert group_copies(files) == {name: name for name in names}
