"""Leaving out of a mesh what no viewer would draw."""

from dataclasses import replace

import numpy as np

from ..geometry import Corners, Mesh, Primitive
from ..sampling.painting import by_texture
from ..texture import Texture

#: Anything with less opacity cannot be seen.
FAINTEST = 0.02
_MASK_SIDE = 1024


def left_out(count: int, noun: str, plural: str = "") -> list[str]:
    """The note, if there is anything to say."""
    return [f"Left out {count:,} {noun if count == 1 else plural or noun + 's'}."] * bool(count)


def with_faces(primitive: Primitive, rows: np.ndarray) -> Primitive:
    def some(corners: Corners) -> Corners:
        return Corners(corners.values, corners.index[rows])

    colors, uv = (each and some(each) for each in (primitive.colors, primitive.uv))
    return replace(primitive, positions=some(primitive.positions), colors=colors, uv=uv)


def mend_inverted_opacity(primitives: list[Primitive]) -> None:
    """Some exporters of the older formats write 0 for opaque, and then nothing has 1."""
    if all(primitive.opacity < 1 - FAINTEST for primitive in primitives):
        for primitive in primitives:
            primitive.opacity = primitive.opacity if primitive.opacity >= FAINTEST else 1.0


def drop_invisible(mesh: Mesh) -> None:
    """Transparent materials, and triangles whose texels all are. If that is all, it stays."""
    shown: dict[int, Primitive] = {}
    key, sums = None, None
    for primitive in by_texture(mesh.primitives):
        if primitive.opacity < FAINTEST or not len(primitive.positions.index):
            continue
        shown[id(primitive)], texture = primitive, primitive.texture
        if texture and texture.has_alpha and primitive.uv and primitive.cutoff:
            if key != (id(texture.data), primitive.cutoff):
                key, sums = (id(texture.data), primitive.cutoff), _solid(texture, primitive.cutoff)
            if sums is not None:
                rows = _touches(sums, texture, primitive.uv)
                shown[id(primitive)] = with_faces(primitive, rows)
    kept = [shown[id(each)] for each in mesh.primitives if id(each) in shown]
    before, after = (sum(len(p.positions.index) for p in ps) for ps in (mesh.primitives, kept))
    if after:
        mesh.primitives = [each for each in kept if len(each.positions.index)]
        mesh.notes += left_out(before - after, "fully transparent triangle")
    elif before:
        mesh.primitives = [replace(each, opacity=1.0, cutoff=0.0) for each in mesh.primitives]
        mesh.notes.append("All of it is transparent, so it is read as opaque.")


def _solid(texture: Texture, cutoff: float) -> np.ndarray | None:
    """A summed-area table of the texels that are not holes, or None if there are no holes."""
    image = texture.decode()
    if image is None or (solid := np.asarray(image.getchannel("A")) >= 255 * cutoff).all():
        return None
    for axis, size in enumerate(solid.shape):
        starts = np.arange(min(size, _MASK_SIDE)) * size // min(size, _MASK_SIDE)
        solid = np.logical_or.reduceat(solid, starts, axis)
    return np.pad(solid.cumsum(0, np.int32).cumsum(1, np.int32), [(1, 0), (1, 0)])


def _touches(sums: np.ndarray, texture: Texture, uv: Corners) -> np.ndarray:
    """For each triangle, whether the box around its texels holds a solid one."""
    spans = []
    for axis, wrap in enumerate(texture.wrap):
        values = np.nan_to_num(uv.values[:, axis])[uv.index.T]
        low, high, size = values.min(axis=0), values.max(axis=0), sums.shape[1 - axis] - 1
        if wrap != "clamp":
            tile = np.where(high <= 1, np.minimum(np.floor(low), 0), np.floor(low))
            whole = (high - tile > 1) | ((wrap == "mirror") & (tile != 0))
            low, high = np.where(whole, 0, low - tile), np.where(whole, 1, high - tile)
        low, high = (1 - high, 1 - low) if axis else (low, high)
        first = np.floor(low * size).clip(0, size - 1).astype(np.intp)
        spans.append((first, np.ceil(high * size).clip(first + 1, size).astype(np.intp)))
    (left, right), (top, bottom) = spans
    return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left] > 0
