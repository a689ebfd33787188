"""Gaussian splats in their layouts. Each gives its centre and its base colour."""

import struct
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import Unreadable
from ..geometry import Points
from ..limits import MAX_POINTS, check, check_present
from ..upload import Upload

_SH_ZERO = 0.28209479177387814
_FAINTEST = 0.05
_GREATEST_LOGIT = 50
_RECORD = np.dtype([("xyz", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("turn", "u1", 4)])
_CHUNK = 256
#: The web viewers that define two of the layouts keep a camera's axes, in which Y points down.
_VIEWERS_UP = "-y"
_SPZ_HEADER = struct.Struct("<4s2I4B")
_SPZ_COLOR_SCALE = 0.15


def read(upload: Upload) -> Points:
    if upload.suffix == ".spz":
        return _read_spz(upload.data)
    if len(upload.data) % _RECORD.itemsize:
        raise Unreadable("it is cut short, or is not made of splats of 32 bytes")
    records = np.frombuffer(upload.data, _RECORD)
    # It has no header, so only its values can show that it is something else.
    if not (records["scale"] >= 0).mean() > 0.9:
        raise Unreadable("its records are not those of Gaussian splats")
    *rgb, alpha = records["rgba"].T
    return from_splats(list(records["xyz"].T), rgb, alpha / np.float32(255), _VIEWERS_UP)


def base_color(harmonic: np.ndarray) -> np.ndarray:
    return (0.5 + _SH_ZERO * harmonic).clip(0, 1)


def stored_opacity(column: np.ndarray) -> np.ndarray:
    """A logit as a rule. Converters also write bytes, or the opacity itself."""
    if column.dtype == np.uint8:
        return column / np.float32(255)
    if column.min(initial=0) >= 0 and column.max(initial=0) <= 1 and column.any():
        return column
    if column.min(initial=0) >= 0 and column.max(initial=0) > _GREATEST_LOGIT:
        return column / np.float32(255)
    return 1 / (1 + np.exp(-column.astype(np.float32)))


def from_splats(
    xyz: Sequence[np.ndarray],
    rgb: Sequence[np.ndarray] | None,
    opacity: np.ndarray | None,
    up: str = "z",
) -> Points:
    points = Points(
        xyz, rgb, notes=["It holds Gaussian splats, whose centres are taken as points."], up=up
    )
    if opacity is not None:
        points.drop(~(opacity > _FAINTEST), "nearly transparent splat")
    return points


def from_chunks(vertex: Mapping[str, np.ndarray], chunk: Mapping[str, np.ndarray]) -> Points:
    """PlayCanvas's compressed PLY: fixed-point values within the range of each 256 splats."""
    count = len(vertex["packed_position"])
    check_present(-(-count // _CHUNK), len(chunk.get("min_x", ())), "chunks of splats")

    def unpack(column: str, name: str, shift: int, bits: int) -> np.ndarray:
        top = (1 << bits) - 1
        unit = (vertex[column].astype(np.uint32) >> shift & top).astype(np.float32) / top
        if f"min_{name}" not in chunk:
            return unit
        low, high = (
            chunk[f"{end}_{name}"][: count // _CHUNK + 1].repeat(_CHUNK)[:count]
            for end in ("min", "max")
        )
        return low + unit * (high - low)

    xyz = [
        unpack("packed_position", *each) for each in (("x", 21, 11), ("y", 11, 10), ("z", 0, 11))
    ]
    *rgb, alpha = (unpack("packed_color", name, 24 - 8 * n, 8) for n, name in enumerate("rgba"))
    return from_splats(xyz, [channel.clip(0, 1) for channel in rgb], alpha, _VIEWERS_UP)


def _read_spz(data: bytes) -> Points:
    """Niantic's SPZ. Positions, opacities and colours come first, so the rest stays packed."""
    if data.startswith(b"NGSP"):
        raise Unreadable("it is SPZ version 4 or later; export it as PLY")
    stream = zlib.decompressobj(wbits=31)
    magic, version, count, _, fraction, *_ = _SPZ_HEADER.unpack(stream.decompress(data, 16))
    if magic != b"NGSP" or version not in (2, 3):
        raise Unreadable("it is not SPZ version 2 or 3; export it as PLY")
    check(count, MAX_POINTS, "splats")
    if not count:
        raise Unreadable("it has no points")
    body = np.frombuffer(stream.decompress(stream.unconsumed_tail, 13 * count), np.uint8)
    check_present(13 * count, len(body), "bytes once unpacked")
    fixed, alpha, colors = np.split(body, [9 * count, 10 * count])
    whole = np.pad(fixed.reshape(-1, 3), [(0, 0), (1, 0)]).view("<i4").reshape(-1, 3) >> 8
    rgb = base_color((colors.reshape(-1, 3) / np.float32(255) - 0.5) / _SPZ_COLOR_SCALE)
    points = from_splats(list(whole.T), list(rgb.T), alpha / np.float32(255), "y")
    points.scale = np.full(3, 0.5**fraction)
    return points
