"""Time `load_cloud` beside the formats' own libraries, in process CPU time.

pytest bench/test_shapes.py --benchmark-columns=min,median,max --benchmark-json=shapes.json
"""

import time
import tracemalloc

import laspy
import numpy as np
import plyfile
import pytest
import trimesh
from PIL import Image
from shapechat.shapes import load_cloud, pack

COUNT = 8192
CHANNELS = ("red", "green", "blue")


def torus(u, v):
    ring = 2 + np.cos(2 * np.pi * v)
    turn = 2 * np.pi * u
    return np.column_stack([ring * np.cos(turn), ring * np.sin(turn), np.sin(2 * np.pi * v)])


def write_glb(path, triangles, rng):
    side = round(np.sqrt(triangles / 2))
    uv = np.mgrid[: side + 1, : side + 1].reshape(2, -1).T / side
    corner = np.arange((side + 1) ** 2).reshape(side + 1, -1)[:-1, :-1].reshape(-1, 1)
    faces = (corner + np.array([0, side + 1, 1, 1, side + 1, side + 2])).reshape(-1, 3)
    image = Image.fromarray(rng.integers(256, size=(64, 64, 3), dtype=np.uint8)).resize((2048,) * 2)
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=image)
    visual = trimesh.visual.TextureVisuals(uv, material)
    trimesh.Trimesh(torus(*uv.T), faces, visual=visual, process=False).export(path)


def write_ply(path, points, rng):
    xyz = torus(*rng.random((2, points), dtype=np.float32))
    rgb = rng.integers(256, size=(3, points), dtype=np.uint8)
    table = np.rec.fromarrays([*xyz.T, *rgb], names=["x", "y", "z", *CHANNELS])
    plyfile.PlyData([plyfile.PlyElement.describe(table, "vertex")]).write(path)


def write_las(path, points, rng):
    header = laspy.LasHeader(point_format=2)
    header.scales = np.full(3, 1e-4)
    data = laspy.LasData(header)
    data.x, data.y, data.z = torus(*rng.random((2, points), dtype=np.float32)).T
    data.red, data.green, data.blue = rng.integers(65536, size=(3, points), dtype=np.uint16)
    data.write(path)


def trimesh_samples(path):
    (mesh,) = trimesh.load_scene(path).geometry.values()
    # trimesh samples colour only from the older kind of material.
    mesh.visual.material = mesh.visual.material.to_simple()
    return trimesh.sample.sample_surface(mesh, COUNT, sample_color=True, seed=0)


def plyfile_records(path):
    # plyfile only maps the file, so it is not read until it is copied.
    return np.array(plyfile.PlyData.read(path)["vertex"].data)


def plyfile_arrays(path):
    vertex = plyfile.PlyData.read(path)["vertex"]
    return [np.column_stack([vertex[name] for name in names]) for names in ("xyz", CHANNELS)]


def laspy_records(path):
    return laspy.read(path)


def laspy_arrays(path):
    data = laspy.read(path)
    return data.xyz, np.column_stack([data[name] for name in CHANNELS])


def shapechat(path):
    return load_cloud(path, COUNT)


FORMATS = {
    "glb": (write_glb, 1_000_000, [trimesh_samples]),
    "ply": (write_ply, 10_000_000, [plyfile_records, plyfile_arrays]),
    "las": (write_las, 10_000_000, [laspy_records, laspy_arrays]),
}
CASES = [
    pytest.param(suffix, size, reader, id=f"{suffix}-{size}-{reader.__name__}")
    for suffix, (_, full, peers) in FORMATS.items()
    for size, readers in ((full // 10, [shapechat]), (full, [shapechat, *peers]))
    for reader in readers
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    yield folder
    for path in folder.iterdir():
        path.unlink()


@pytest.mark.benchmark(timer=time.process_time)
@pytest.mark.parametrize(("suffix", "size", "reader"), CASES)
def test_read(benchmark, files, suffix, size, reader):
    path = files / f"{size}.{suffix}"
    if not path.exists():
        FORMATS[suffix][0](path, size, np.random.default_rng(0))
    benchmark.group = suffix
    result = benchmark.pedantic(reader, (str(path),), rounds=7, warmup_rounds=1)
    if reader is shapechat:
        assert result.summary()["size"] == pytest.approx([6, 6, 2], abs=0.01)
        assert result.has_color
        tracemalloc.start()
        reader(pack(path))  # Packed, so that the file itself is counted and not just mapped.
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        benchmark.extra_info["peak_memory_over_file_size"] = round(peak / path.stat().st_size, 2)
