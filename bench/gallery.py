"""How well the gallery groups copies, and keeps variants apart.

SHAPECHAT_DATA=FOLDER python -m bench.gallery
"""

import json
import os
from collections import Counter
from pathlib import Path

import numpy as np
import trimesh
from shapechat.jobs.gallery.copies import group_copies
from shapechat.jobs.gallery.moments import take_moments
from shapechat.shapes import Upload, load_cloud
from trimesh.transformations import rotation_matrix


def moments(source):
    return take_moments(load_cloud(source, 2048, scene=True))


def saved(shape, kind):
    return Upload(f"a.{kind}", shape.export(file_type=kind))


def forms(path):
    """Copies and variants of a GLB, by name."""
    scene = trimesh.load_scene(path, process=False)
    bare = (trimesh.Trimesh(each.vertices, each.faces, process=False) for each in scene.dump())
    mesh, recoloured = trimesh.util.concatenate(list(bare)), scene.copy()
    text, side_files = trimesh.exchange.obj.export_obj(scene, return_texture=True, digits=6)
    rounded, longest = mesh.copy(), mesh.extents.max()
    rounded.vertices = np.round(mesh.vertices / longest * 2**14) * longest / 2**14
    knob = trimesh.creation.box([0.03 * longest] * 3).apply_translation(mesh.vertices[0])
    largest = max(recoloured.geometry.values(), key=lambda each: each.area)
    largest.visual = trimesh.visual.ColorVisuals(largest, vertex_colors=[30, 160, 170, 255])
    turned = mesh.copy().apply_transform(rotation_matrix(1, [1, 2, 3])).apply_scale(1000)
    return {
        "copy, saved again": saved(scene, "glb"),
        "copy, as OBJ": Upload("a.obj", text.encode(), side_files),
        "copy, turned and in millimetres": saved(turned, "stl"),
        "copy, with 14-bit coordinates": saved(rounded, "ply"),
        "copy, subdivided": saved(mesh.subdivide(), "stl"),
        "variant, 3% taller": saved(mesh.copy().apply_scale([1, 1.03, 1]), "stl"),
        "variant, with a knob": saved(mesh + knob, "stl"),
        "variant, 20% larger": saved(scene.scaled(1.2), "glb"),
        "variant, with one material changed": saved(recoloured, "glb"),
    }


def grouping(folder):
    rows = map(json.loads, (folder / "index.jsonl").read_text().splitlines())
    names = [row["file"] for row in rows if row["split"] == "test"]
    originals, grouped = {name: moments(folder / name) for name in names}, Counter()
    print(f"{len(names)} objects make {len(set(group_copies(originals).values()))} groups")
    for name in (some := names[::3]):
        for form, upload in forms(folder / name).items():
            pair = {"original.glb": originals[name], upload.name: moments(upload)}
            grouped[form] += len(set(group_copies(pair).values())) == 1
    for form, count in grouped.items():
        print(f"{form}: {count} of {len(some)} grouped")


if __name__ == "__main__":
    grouping(Path(os.environ["SHAPECHAT_DATA"], "objects"))
