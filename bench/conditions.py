"""One mesh in the forms in which users send it. Unless turned, each keeps Y up."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation
from shapechat.shapes import Upload, load_cloud


def cloud(path, count):
    found = load_cloud(path, count)
    xyz = found.to_file_frame(found.points[:, :3])
    return np.hstack([xyz, found.points[:, 3:]]) if found.has_color else xyz


def stl(path, rng):
    return Upload("a.stl", trimesh.load_scene(path).to_mesh().export(file_type="stl"))


def obj(path, rng):
    text, files = trimesh.exchange.obj.export_obj(trimesh.load_scene(path), return_texture=True)
    return Upload("a.obj", text.encode(), files)


def turned_glb(path, rng):
    scene, matrix = trimesh.load_scene(path), np.eye(4)
    matrix[:3, :3] = Rotation.random(rng=rng).as_matrix()
    return Upload("a.glb", scene.apply_transform(matrix).export(file_type="glb"))


def turned_cloud(path, rng):
    points = cloud(path, 50_000)
    points[:, :3] = Rotation.random(rng=rng).apply(points[:, :3])
    return points


def depth_scan(path, rng):
    """What a 160-pixel depth camera sees from 30 degrees above, with 0.3% noise."""
    found = load_cloud(path, 300_000)
    turn = Rotation.from_euler("zx", [rng.uniform(0, 360), 30], degrees=True)
    across, depth, height = turn.apply(found.points[:, :3]).T
    pixels = np.rint(across * 80) * 1000 + np.rint(height * 80)
    order = np.argsort(depth)
    seen = found.points[order[np.unique(pixels[order], return_index=True)[1]]]
    xyz = found.to_file_frame(seen[:, :3] + rng.normal(0, 0.003, (len(seen), 3)))
    return np.hstack([xyz, seen[:, 3:]]) if found.has_color else xyz


CONDITIONS = {
    "Meshes": lambda path, rng: path,
    "As OBJ": obj,
    "As uncoloured STL": stl,
    "As 50,000 points": lambda path, rng: cloud(path, 50_000),
    "Those points in a random orientation": turned_cloud,
    "The GLB in a random orientation": turned_glb,
    "A one-sided depth scan": depth_scan,
    "1,024 colourless points": lambda path, rng: cloud(path, 1024)[:, :3],
}
