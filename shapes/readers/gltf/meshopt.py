"""Buffer views under EXT_meshopt_compression and KHR_meshopt_compression.

Written from their specification, since no binding has wheels for every supported Python.
"""

from typing import Any

import numba
import numpy as np

from ...errors import Unreadable

_compiled = numba.njit(cache=True, boundscheck=True, nogil=True)
_GROUP = 16
#: The bits of a delta for each group's code: in version 0, then under version 1's two controls.
_BITS = np.array([[0, 2, 4, 8], [0, 1, 2, 4], [1, 2, 4, 8]])
_ZEROS, _LITERAL = 2, 3
_WORD = 0xFFFFFFFF


def decode(data: memoryview, view: dict[str, Any]) -> memoryview:
    """The bytes of a buffer view, from the extension's entry for it."""
    stream, count, stride = np.array(data, np.uint8), int(view["count"]), int(view["byteStride"])
    try:
        if view["mode"] == "ATTRIBUTES":
            rows = _FILTERS[view.get("filter", "NONE")](_attributes(stream, count, stride))
        else:
            indices = {"TRIANGLES": _triangles, "INDICES": _sequence}[view["mode"]](stream, count)
            rows = indices.astype(f"<u{stride}")
    except (IndexError, KeyError, TypeError, ValueError):
        raise Unreadable("its meshopt compression is damaged or cut short") from None
    return memoryview(rows.tobytes())


def compile_loops() -> None:
    stream = np.zeros(32, np.uint8)
    _unpack_deltas(stream, np.zeros((0, 4), np.uint8), 0)
    _unpack_triangles(stream, np.zeros((0, 3), np.uint32))


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the stream breaks the specification")


def _attributes(stream: np.ndarray, count: int, stride: int) -> np.ndarray:
    version = int(stream[0]) - 0xA0
    _require(version in (0, 1) and stride in range(4, 257, 4))
    _require(0 <= count * stride <= len(stream) * (1024 if version else 64))
    tail = stride + version * stride // 4
    deltas = np.zeros((count, stride), np.uint8)
    end = _unpack_deltas(stream, deltas, version)
    _require(end == len(stream) - max(tail, 24 if version else 32))
    baseline = stream[-tail:][:stride].copy()
    for channel, mode in enumerate(stream[-tail:][stride:].tolist() or [0] * (stride // 4)):
        columns = slice(4 * channel, 4 * channel + 4)
        kind = ("u1", "<u2", "<u4")[mode & 15]
        steps, first = deltas[:, columns].copy().view(kind), baseline[columns].view(kind)
        if mode & 15 == 2:
            turn = mode >> 4
            steps = steps >> turn | steps << (32 - turn & 31)
            values = np.bitwise_xor.accumulate(steps) ^ first
        else:
            values = np.cumsum(steps >> 1 ^ -(steps & 1), axis=0, dtype=kind) + first
        deltas[:, columns] = values.view(np.uint8)
    return deltas


@_compiled
def _unpack_deltas(stream: np.ndarray, deltas: np.ndarray, version: int) -> int:
    count, stride = deltas.shape
    block, at = min(8192 // stride & ~15, 256), 1
    for start in range(0, count, block):
        size, controls = min(block, count - start), at
        groups = (size + _GROUP - 1) // _GROUP
        at += version * stride // 4
        for byte in range(stride):
            control = stream[controls + byte // 4] >> byte % 4 * 2 & 3 if version else 0
            if control == _LITERAL:
                for row in range(size):
                    deltas[start + row, byte] = stream[at + row]
                at += size
            elif control != _ZEROS:
                codes = at
                at += (groups + 3) // 4
                for group in range(groups):
                    code = stream[codes + group // 4] >> group % 4 * 2 & 3
                    bits, packed = _BITS[version + control, code], at
                    at += 2 * bits
                    for n in range(_GROUP if bits else 0):
                        shift = n % 8 if bits == 1 else 8 - bits - n * bits % 8
                        value = stream[packed + n * bits // 8] >> shift & (1 << bits) - 1
                        if bits < 8 and value == (1 << bits) - 1:
                            value = stream[at]
                            at += 1
                        if group * _GROUP + n < size:
                            deltas[start + group * _GROUP + n, byte] = value
    return at


def _triangles(stream: np.ndarray, count: int) -> np.ndarray:
    _require(stream[0] == 0xE1 and count % 3 == 0 and 0 <= count // 3 <= len(stream) - 17)
    triangles = np.zeros((count // 3, 3), np.uint32)
    _require(_unpack_triangles(stream, triangles) == len(stream) - 16)
    return triangles


@_compiled
def _next_index(stream: np.ndarray, at: int, last: int) -> tuple[int, int]:
    """The index that a zigzag varint makes of the last, and where the varint ends."""
    value = 0
    for shift in range(0, 35, 7):
        value |= (stream[at] & 127) << shift
        at += 1
        if stream[at - 1] < 128:
            break
    value &= _WORD
    return last + (value >> 1 ^ -(value & 1)) & _WORD, at


@_compiled
def _unpack_triangles(stream: np.ndarray, triangles: np.ndarray) -> int:
    # Two rings of the 16 latest entries, each with a count of all that it has been given.
    edges, vertices = np.zeros((16, 2), np.int64), np.zeros(16, np.int64)
    edge_count = vertex_count = fresh = last = 0
    at, corners, codes = 1 + len(triangles), np.zeros(3, np.int64), np.zeros(3, np.int64)
    for number in range(len(triangles)):
        high, low = stream[1 + number] >> 4, stream[1 + number] & 15
        on_edge = high < 15
        if on_edge:
            corners[0], corners[1] = (
                edges[edge_count - 1 - high & 15, 0],
                edges[edge_count - 1 - high & 15, 1],
            )
            codes[2] = low
        else:
            pair = stream[len(stream) - 16 + low] if low < 14 else stream[at]
            at += low >= 14
            if low >= 14 and pair == 0:
                fresh = 0
            codes[0], codes[1], codes[2] = 15 if low == 15 else 0, pair >> 4, pair & 15
        known = vertex_count
        for corner in range(2 if on_edge else 0, 3):
            code = codes[corner]
            if code == 0:
                corners[corner] = fresh
                fresh += 1
            elif code == 15:
                last, at = _next_index(stream, at, last)
                corners[corner] = last
            elif on_edge and code >= 13:
                last = corners[corner] = last + (1 if code == 14 else -1) & _WORD
            else:
                corners[corner] = vertices[known - code - on_edge & 15]
        for corner in range(3):
            triangles[number, corner], code = corners[corner], codes[corner]
            if (corner == 2 or not on_edge) and (code == 0 or code >= (13 if on_edge else 15)):
                vertices[vertex_count & 15] = corners[corner]
                vertex_count += 1
            if corner or not on_edge:
                edges[edge_count & 15, 0] = corners[(corner + 1) % 3]
                edges[edge_count & 15, 1] = corners[corner]
                edge_count += 1
    return at


def _sequence(stream: np.ndarray, count: int) -> np.ndarray:
    """Varints, whose lowest bit says which of two running values each one changes."""
    body = stream[1:-4]
    ends = np.flatnonzero(body < 128) + 1
    _require(stream[0] == 0xD1 and len(ends) == count and ends[-1] == len(body))
    starts = np.append(0, ends[:-1])
    shifts = 7 * (np.arange(len(body)) - starts.repeat(ends - starts))
    values = np.add.reduceat((body & 127).astype(np.int64) << shifts, starts) & _WORD
    steps, second = values >> 2 ^ -(values >> 1 & 1), values & 1
    return np.where(second, np.cumsum(steps * second), np.cumsum(steps * (1 - second)))


def _exponential(rows: np.ndarray) -> np.ndarray:
    words = rows.view("<i4")
    return np.ldexp((words << 8 >> 8).astype(np.float32), words >> 24)


def _quaternion(rows: np.ndarray) -> np.ndarray:
    words = rows.view("<i2").reshape(len(rows), 4)
    three = words[:, :3] / (words[:, 3:] | 3) / np.sqrt(2)
    largest = np.sqrt(np.maximum(1 - np.square(three).sum(axis=1), 0))
    order = (np.arange(4) - (words[:, 3:] & 3)) % 4
    turns = np.take_along_axis(np.column_stack([largest, three]), order, axis=1)
    return np.rint(turns * 32767).astype("<i2")


def _color(rows: np.ndarray) -> np.ndarray:
    """YCoCg, with the number of bits given by the highest one of alpha."""
    size = rows.shape[1] // 4
    luma, _, _, alpha = rows.view(f"<u{size}").T.astype(np.int32)
    _, orange, green, _ = rows.view(f"<i{size}").T.astype(np.int32)
    top = (1 << np.frexp(alpha)[1]) - 1
    alpha = (alpha & top >> 1) << 1 | alpha & 1
    rgba = np.column_stack([luma + orange - green, luma + green, luma - orange - green, alpha])
    full = 256**size - 1
    return np.rint(rgba * (full / np.maximum(top, 1))[:, None]).clip(0, full).astype(f"<u{size}")


# The octahedral filter is for normals, which are never read.
_FILTERS = {
    "NONE": np.asarray,
    "EXPONENTIAL": _exponential,
    "QUATERNION": _quaternion,
    "COLOR": _color,
}
