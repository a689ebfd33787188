"""Damaged and oversized files end in one sentence."""

import struct

import numpy as np
import pytest
from shapechat.shapes import MAX_BYTES, SUFFIXES, ShapeError, load_cloud

from .every_format import EVERY_FORMAT, write
from .gltf_samples import Gltf, textured_box
from .samples import ORANGE, dae, las, load, png, refused, threemf, zipped

# These declare no length, so a shorter file is just another file.
OPEN_ENDED = {"plain.obj", "box.xyz", "box.txt", "box.csv", "box.splat"}
# Damage to these can crash their libraries, so they are read in a process of their own.
MAY_CRASH = ("box.step", "box.stp", "box.usd", "box.usdc")


def damaged(data, rng):
    """Cut, or with a few bytes changed, half of the time in the header."""
    if rng.random() < 0.25:
        return data[: rng.integers(len(data))]
    changed = bytearray(data)
    for at in rng.integers(min(len(data), rng.choice([400, len(data)])), size=rng.integers(1, 4)):
        changed[at] ^= rng.choice([1 << rng.integers(8), rng.integers(1, 256)])
    return bytes(changed)


@pytest.mark.parametrize("name", [name for name in EVERY_FORMAT if name not in MAY_CRASH])
def test_seeded_damage_gives_a_cloud_or_our_error(name):
    data, rng = write(name), np.random.default_rng(0)
    for _ in range(60):
        try:
            points = load(name, damaged(data, rng), count=64).points
        except ShapeError as error:
            assert str(error).startswith(f"Cannot read {name}: ") and "\n" not in str(error)
        else:
            assert np.abs(points).max() <= 1.0001 and points[:, 3:].min() >= 0


@pytest.mark.parametrize("name", sorted(set(EVERY_FORMAT) - OPEN_ENDED))
def test_a_truncated_file_is_not_taken_for_a_whole_one(name):
    data = write(name)
    refused(name, data[: len(data) * 3 // 4], "cut short")


@pytest.mark.parametrize("suffix", sorted(SUFFIXES))
def test_empty_files(suffix, tmp_path):
    (tmp_path / f"a{suffix}").touch()
    with pytest.raises(ShapeError, match=rf"^Cannot read a\{suffix}: it is empty\.$"):
        load_cloud(tmp_path / f"a{suffix}", 8)


def test_things_that_are_no_3d_file(tmp_path):
    refused("a.blend", b"BLENDER", "it is a Blender project, .* export it as GLB")
    refused("a.zip", zipped({"a.max": "?", "notes.txt": "Enjoy"}), "a.max, and that is a 3ds Max")
    refused("a.docx", b"PK", r"\.docx is not supported; export it as GLB")
    refused("model", b"ply", "no extension")
    refused("a.glb", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer")
    with pytest.raises(ShapeError, match=r"absent\.glb: no such file"):
        load_cloud(tmp_path / "absent.glb", 8)
    with pytest.raises(ShapeError, match="it is a folder"):
        load_cloud(tmp_path, 8)


def test_a_file_over_the_byte_limit_is_not_opened(tmp_path):
    with open(tmp_path / "a.ply", "wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ShapeError, match="bytes, over the limit"):
        load_cloud(tmp_path / "a.ply", 8)


def patched(data, offset, value):
    return data[:offset] + struct.pack("<I", value) + data[offset + 4 :]


def test_declared_counts_are_refused_before_any_allocation():
    many = b"4000000000"
    refused("a.ply", write("cloud.ply").replace(b"600", many, 1), "over the limit")
    refused(
        "a.pcd", write("binary.pcd").replace(b"POINTS 600", b"POINTS " + many), "over the limit"
    )
    refused("a.off", b"OFF " + many + b" 1 0\n", "over the limit")
    refused("a.las", patched(las(), 107, 4_000_000_000), "over the limit")
    refused("a.las", patched(las(), 100, 4_000_000_000), "cut short")
    refused("a.stl", patched(write("plain.stl"), 80, 4_000_000_000), "cut short")
    refused(
        "a.npy",
        write("box.npy").replace(b"(600, 6), }       ", b"(" + many + b", 6), }"),
        "cut short",
    )
    model = Gltf()
    model.document["accessors"][0] = {"count": 10**10, "type": "VEC3", "componentType": 5126}
    refused("a.glb", model.glb(), "over the limit")
    model.document["accessors"][0]["count"] = 9_000_000
    refused("a.glb", model.glb(), "9,000,000 values for which it holds no data")


def test_a_damaged_ply_property_does_not_shift_the_columns():
    refused(
        "a.ply", write("cloud.ply").replace(b"property uchar red", b"pruperty uchar red"), "damaged"
    )


def test_a_damaged_laz_chunk_table():
    data = write("box.laz")
    (start,) = struct.unpack_from("<I", data, 96)
    (table,) = struct.unpack_from("<q", data, start)
    refused("a.laz", patched(data, table + 4, 4_000_000_000), "chunks is damaged")


def test_a_damaged_laz_layer_size():
    data = write("layered.laz")
    (start,) = struct.unpack_from("<I", data, 96)
    refused("a.laz", patched(data, start + 8 + 36 + 4, 4_000_000_000), "of its 4,000,.* bytes")


def test_archives_that_unpack_too_far():
    data = zipped({"a.ply": b"ply"})
    refused("a.zip", patched(data, data.index(b"PK\1\2") + 24, MAX_BYTES + 1), "once unpacked")
    refused("a.zip", zipped({f"{n}": b"" for n in range(10_001)}), "files, over the limit")


def test_a_texture_with_too_many_pixels(monkeypatch):
    monkeypatch.setattr("shapechat.shapes.texture.MAX_TEXELS", 3)
    refused("a.glb", textured_box(png([ORANGE] * 4)).glb(), "4 pixels in one texture")


def test_scenes_that_multiply_without_end():
    model = Gltf()
    model.document["scenes"] = [{"nodes": [0]}]
    model.document["nodes"] = [{"children": [n + 1] * 10} for n in range(12)] + [{"mesh": 0}]
    refused("a.glb", model.glb(), "over the limit")
    model.document["nodes"] = [{"children": [0]}]
    refused("a.glb", model.glb(), "contains itself")

    nodes = "".join(
        f'<node id="n{n + 1}">' + f'<instance_node url="#n{n}"/>' * 10 + "</node>"
        for n in range(12)
    )
    scene = '<node id="top"><instance_node url="#n12"/></node>'
    refused("a.dae", dae(nodes=nodes, scene=scene), "over the limit")

    loop = '<object id="3"><components><component objectid="3"/></components></object>'
    refused("a.3mf", threemf(loop, '<item objectid="3"/>'), "contains itself")


def test_too_many_triangles_through_instances():
    model = Gltf(faces=np.zeros((20_000, 3)))
    model.document["nodes"] = [{"mesh": 0}] * 6000
    refused("a.glb", model.glb(), "with all its instances")
