import numpy as np
import pytest
from shapechat.shapes.readers.gltf.meshopt import decode

from .meshopt_samples import attributes, meshopt, sequence, triangles
from .samples import TALL, check, load, refused


def decoded(stream, count, stride, kind, mode="ATTRIBUTES", **more):
    view = {"count": count, "byteStride": stride, "mode": mode} | more
    return np.frombuffer(decode(memoryview(stream), view), kind).tolist()


@pytest.mark.parametrize("seed", range(12))
def test_random_streams_come_back(seed):
    rng = np.random.default_rng(seed)
    count, stride = int(rng.integers(1, 400)), 4 * int(rng.integers(1, 11))
    steps = rng.integers(256, size=(count, stride)) >> rng.integers(9, size=stride)
    values = steps.cumsum(axis=0).astype("u1")
    assert decoded(attributes(values, seed % 2), count, stride, "u1") == values.ravel().tolist()
    indices = rng.integers(10**6, size=3 * count).tolist()
    assert decoded(sequence(indices), 3 * count, 4, "<u4", "INDICES") == indices
    assert (
        decoded(triangles(np.reshape(indices, (-1, 3))), 3 * count, 4, "<u4", "TRIANGLES")
        == indices
    )


def test_triangles_that_draw_on_recent_edges_and_vertices():
    # Three new corners; an edge and a new one; a recent one; index 9; the next; the one before.
    stream = b"\xe1\xf0\x10\x02\x0f\x0e\x0d" + b"\x12" + bytes(16)
    expected = [0, 1, 2, 2, 1, 3, 2, 3, 1, 2, 1, 9, 2, 9, 10, 2, 10, 9]
    assert decoded(stream, 18, 2, "<u2", "TRIANGLES") == expected


def test_filters():
    def filtered(values, stored, name, kind):
        rows = np.array([values], stored)
        return decoded(attributes(rows), 1, rows.nbytes, kind, filter=name)

    assert filtered([-2 << 24 | -5 & 0xFFFFFF], "<i4", "EXPONENTIAL", "<f4") == [-1.25]
    assert filtered([2047, 0, 0, 2047], "<i2", "QUATERNION", "<i2") == [23170, 0, 0, 23170]
    assert filtered([100, 20, 256 - 10, 255], "u1", "COLOR", "u1") == [130, 90, 90, 255]


def test_the_khronos_form():
    check(load("a.glb", meshopt(name="KHR_meshopt_compression").glb()), TALL)


def test_a_count_that_the_stream_cannot_hold():
    model = meshopt()
    model.document["bufferViews"][2]["extensions"]["EXT_meshopt_compression"]["count"] = 10**8
    refused("a.glb", model.glb(), "meshopt compression is damaged")
