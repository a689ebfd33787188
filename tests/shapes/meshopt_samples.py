"""Plain encoders for meshopt's streams, and a KTX2 image of one colour."""

import struct

import numpy as np

from .gltf_samples import Gltf
from .samples import BOX, ORANGE, Y_UP


def _group(deltas, bits):
    if bits in (0, 8):
        return bytes(deltas[: 2 * bits])
    top = (1 << bits) - 1
    digits = np.minimum(deltas, top)[:, None] >> np.arange(bits)[::-1] & 1
    packed = np.packbits(digits, bitorder="little" if bits == 1 else "big")
    return packed.tobytes() + bytes(deltas[deltas >= top])


def attributes(rows, version=0):
    """In version 1, the channels take turns at deltas of bytes, of pairs and by turned XOR."""
    rows = np.ascontiguousarray(rows).view("u1")
    stride, deltas = rows.shape[1], []
    modes = [(0, 1, 0x32)[channel % 3] * version for channel in range(stride // 4)]
    for channel, mode in enumerate(modes):
        values = rows[:, 4 * channel : 4 * channel + 4].copy().view(("i1", "<i2", "<u4")[mode & 15])
        before = np.vstack([values[:1], values[:-1]])
        step, changed = values - before, values ^ before
        zigzag = step << 1 ^ step >> 8 * values.itemsize - 1
        deltas.append((changed << 3 | changed >> 29 if mode & 2 else zigzag).view("u1"))
    deltas, stream = np.hstack(deltas), bytes([0xA0 + version])
    widths, block, parts = ((0, 2, 4, 8), (1, 2, 4, 8))[version], min(8192 // stride & ~15, 256), []
    for start in range(0, len(rows), block):
        parts.append(b"\x55" * (version * stride // 4))
        for column in deltas[start : start + block].T:
            codes, groups = 0, []
            for number, group in enumerate(np.pad(column, (0, -len(column) % 16)).reshape(-1, 16)):
                ways = {n: _group(group, w) for n, w in enumerate(widths) if w or not group.any()}
                code = min(ways, key=lambda n: len(ways[n]))
                codes |= code << 2 * number
                groups.append(ways[code])
            parts += [codes.to_bytes((len(groups) + 3) // 4, "little"), *groups]
    tail = rows[0].tobytes() + bytes(modes) * version
    return stream + b"".join(parts) + tail.rjust(24 if version else 32, b"\0")


def _varints(indices, spare_bits=0):
    stream = bytearray()
    for step in np.diff(np.ravel(indices).astype(int), prepend=0).tolist():
        value = (step << 1 ^ step >> 31) << spare_bits
        while value > 127:
            stream.append(value & 127 | 128)
            value >>= 7
        stream.append(value)
        yield bytes(stream)
        stream.clear()


def triangles(faces):
    numbers = list(_varints(faces))
    data = b"".join(b"\xff" + b"".join(numbers[n : n + 3]) for n in range(0, len(numbers), 3))
    return b"\xe1" + b"\xff" * len(faces) + data + bytes(16)


def sequence(indices):
    return b"\xd1" + b"".join(_varints(indices, 1)) + bytes(4)


def meshopt(vertices=Y_UP, faces=BOX.faces, name="EXT_meshopt_compression"):
    model = Gltf(vertices[:0], faces[:0], ORANGE)
    positions = attributes(vertices.astype("<f4"), int(name.startswith("KHR")))
    streams = (
        (positions, len(vertices), 12, "ATTRIBUTES"),
        (triangles(faces), faces.size, 4, "TRIANGLES"),
    )
    for accessor, (data, count, stride, mode) in zip(
        model.document["accessors"], streams, strict=True
    ):
        accessor |= {"bufferView": model.view(data), "count": count}
        packed = model.document["bufferViews"].pop() | {
            "count": count,
            "byteStride": stride,
            "mode": mode,
        }
        view = {"buffer": 1, "byteLength": count * stride, "extensions": {name: packed}}
        model.document["bufferViews"].append(view)
    model.document["extensionsRequired"] = [name]
    return model


def ktx2(rgb):
    """One UASTC block in its mode for a solid colour."""
    block = (0x17 | int.from_bytes(bytes([*rgb, 255]), "little") << 5).to_bytes(16, "little")
    descriptor = struct.pack(
        "<2I2H8B8BH2B3I",
        44,
        0,
        2,
        40,
        166,
        1,
        2,
        0,
        3,
        3,
        0,
        0,
        16,
        *[0] * 7,
        0,
        127,
        0,
        0,
        0,
        2**32 - 1,
    )
    head = b"\xabKTX 20\xbb\r\n\x1a\n" + struct.pack("<9I", 0, 1, 4, 4, 0, 0, 1, 1, 0)
    head += struct.pack("<4I2Q", 104, 44, 0, 0, 0, 0) + struct.pack("<3Q", 160, 16, 16)
    return (head + descriptor).ljust(160, b"\0") + block
