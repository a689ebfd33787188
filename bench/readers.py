"""What ten times the input costs in each reader, in process CPU time: python -m bench.readers"""

import time
from functools import partial

import numpy as np
import trimesh

from tests.shapes import samples, splat_samples
from tests.shapes.cad_samples import step, usd_mesh, usda, usdc
from tests.shapes.fbx_samples import Fbx
from tests.shapes.meshopt_samples import meshopt
from tests.shapes.samples import BOX, SQUARE, load, rows


def sheet(triangles):
    side = int(np.sqrt(triangles / 2))
    uv = np.mgrid[: side + 1, : side + 1].reshape(2, -1).T / side
    corner = np.arange((side + 1) ** 2).reshape(side + 1, -1)[:-1, :-1].reshape(-1, 1)
    faces = (corner + np.array([0, side + 1, 1, 1, side + 1, side + 2])).reshape(-1, 3)
    return np.column_stack([uv, np.sin(5 * uv[:, 0])]).round(6), faces


def exported(kind, triangles):
    return trimesh.Trimesh(*sheet(triangles), process=False).export(file_type=kind)


def boxes(kind, count):
    scene = trimesh.Scene([BOX.copy().apply_translation([n, 0, 0]) for n in range(count)])
    return scene.export(file_type=kind)


def fbx(save, triangles):
    model = Fbx()
    model.geometry(model.model(), *sheet(triangles))
    return save(model)


def fbx_boxes(count):
    model = Fbx()
    for n in range(count):
        model.box(Lcl_Translation=[n, 0, 0])
    return model.binary()


def dae_boxes(count):
    node = '<node><translate>{} 0 0</translate><instance_node url="#n0"/></node>'
    return samples.dae(scene="".join(map(node.format, range(count))))


def comb(corners):
    teeth = [(n / corners, 1 + n % 2, 0) for n in range(corners - 2)]
    outline = rows([*teeth, (1, 0, 0), (0, 0, 0)], prefix="v ")
    return outline + rows([np.arange(corners) + 1], prefix="f ")


def solids(count):
    facet = "solid\nfacet\nouter loop\n{}endloop\nendfacet\nendsolid\n"
    return "".join(facet.format(rows(SQUARE[:3] + n, prefix="vertex ")) for n in range(count))


def painted_zip(count):
    """An OBJ whose every triangle has a material and a texture of its own."""
    files = {f"{n}.png": samples.png([[n % 256, n // 256, 0]]) for n in range(count)}
    files["a.mtl"] = "".join(f"newmtl {n}\nmap_Kd {n}.png\n" for n in range(count))
    files["a.obj"] = "mtllib a.mtl\nvt 0 0\n" + "".join(
        rows(SQUARE[:3] + n, prefix="v ") + f"usemtl {n}\nf -3/1 -2/1 -1/1\n" for n in range(count)
    )
    return samples.zipped(files)


def mixed_ply(triangles):
    vertices, faces = sheet(triangles)
    sizes = [[*face, face[0]][: 3 + n % 2] for n, face in enumerate(faces)]
    return samples.ply(dict(zip("xyz", vertices.T, strict=True)), sizes)


def cloud(save):
    rng = np.random.default_rng(0)
    return lambda n: save(rng.random((n, 3)), rng.integers(256, size=(n, 3)), rng.random(n))


#: By file name: the writer, and the smaller size.
CASES = {
    **{f"sheet.{k}": (partial(exported, k), 20_000) for k in ("obj", "off", "dae", "3mf")},
    **{f"sheet.{k}": (partial(exported, k), 100_000) for k in ("glb", "ply", "stl")},
    **{f"boxes.{k}": (partial(boxes, k), 100) for k in ("glb", "3mf")},
    "boxes.dae": (dae_boxes, 200),
    "painted.zip": (painted_zip, 200),
    "text.stl": (partial(exported, "stl_ascii"), 10_000),
    "solids.stl": (solids, 2000),
    "comb.obj": (comb, 3000),
    "mixed.ply": (mixed_ply, 10_000),
    "meshopt.glb": (lambda n: meshopt(*sheet(n)).glb(), 10_000),
    "binary.fbx": (partial(fbx, Fbx.binary), 100_000),
    "text.fbx": (partial(fbx, Fbx.text), 30_000),
    "boxes.fbx": (fbx_boxes, 200),
    "sheet.usda": (lambda n: usda(usd_mesh("a", "", *sheet(n))), 20_000),
    "sheet.usdc": (lambda n: usdc(usda(usd_mesh("a", "", *sheet(n)))), 30_000),
    "boxes.usda": (lambda n: usda("".join(usd_mesh(f"a{i}") for i in range(n))), 200),
    "boxes.step": (lambda n: step(copies=n), 100),
    "cloud.splat": (cloud(splat_samples.splat), 200_000),
    "cloud.spz": (cloud(splat_samples.spz), 100_000),
    "splats.ply": (cloud(splat_samples.compressed_ply), 100_000),
    "splats.glb": (cloud(splat_samples.splat_glb), 100_000),
    "cloud.las": (cloud(lambda xyz, rgb, _: samples.las(xyz, rgb)), 200_000),
    "cloud.laz": (cloud(lambda xyz, rgb, _: samples.las(xyz, rgb, compress=True)), 100_000),
    "cloud.e57": (cloud(lambda xyz, rgb, _: samples.e57([samples.e57_fields(xyz, rgb)])), 50_000),
    "cloud.pcd": (cloud(lambda xyz, rgb, _: samples.text_pcd("U", rgb[:, 0], xyz)), 20_000),
    "cloud.xyz": (cloud(lambda xyz, *_: rows(xyz)), 20_000),
    "cloud.npy": (cloud(lambda xyz, *_: samples.npy(xyz)), 200_000),
}


def milliseconds(name, data):
    """The least of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        load(name, data, count=512)
        times.append(1000 * (time.process_time() - start))
    return min(times)


if __name__ == "__main__":
    for name, (write, size) in CASES.items():
        small, large = (milliseconds(name, write(n)) for n in (size, 10 * size))
        print(f"{name:12} {size:8,} {small:6.0f} ms {large:6.0f} ms {large / small:5.1f} times")
