"""Four 224-pixel views, on one thread: `python -m bench.render`. Reading the file is not timed."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import trimesh
from PIL import Image
from shapechat.shapes import Upload, pack
from shapechat.shapes.load import to_cloud
from shapechat.shapes.readers import read
from shapechat.shapes.render.scene import to_scene
from shapechat.shapes.render.views import render_views


def least_ms(function):
    times = []
    for _ in range(12):
        started, result = time.process_time(), function()
        times.append(time.process_time() - started)
    return 1000 * min(times), result


def torus(sections, textured):
    mesh = trimesh.creation.torus(1, 0.4, 2 * sections, sections)
    if textured:
        image = Image.effect_noise((1024, 1024), 60).convert("RGB")
        mesh.visual = trimesh.visual.TextureVisuals(mesh.vertices[:, :2] / 3 + 0.5, image=image)
    return mesh


def main():
    shapes = {
        f"{len(mesh.faces):,} triangles{', textured' * textured}": read(
            Upload("a.glb", mesh.export(file_type="glb"))
        )
        for sections in (160, 500)
        for textured in (False, True)
        for mesh in [torus(sections, textured)]
    }
    for count in 50_000, 1_000_000:
        shapes[f"{count:,} points"] = read(pack(np.asarray(torus(160, False).sample(count))))
    print("| Input | Laying out, ms | Drawing, ms |\n|---|---|---|")
    for title, shape in shapes.items():
        cloud = to_cloud(shape, 2048, None, 0)
        laying, scene = least_ms(partial(to_scene, shape, cloud))
        drawing, _ = least_ms(partial(render_views, replace(cloud, scene=scene)))
        print(f"| {title} | {laying:.0f} | {drawing:.0f} |")


if __name__ == "__main__":
    main()
