"""What a reader returns, as flat arrays of bounded size for the renderer."""

import math
from typing import Any

import numpy as np

from ..cloud import Cloud
from ..colors import to_srgb
from ..geometry import Corners, Mesh, Points, Primitive, Scene, Surfels, Triangles, compact
from ..sampling.painting import layers
from ..sampling.surface import sample_surface
from ..sampling.thinning import thin

REPEAT, CLAMP, MIRROR = range(3)
MATERIAL = np.dtype(
    [
        *((name, np.float32) for name in ("red", "green", "blue", "opacity", "cutoff")),
        # A width of 0 is no texture.
        *((name, np.int32) for name in ("start", "width", "height", "wrap_u", "wrap_v")),
        *((name, np.bool_) for name in ("has_colors", "blends")),
    ],
    align=True,
)
#: A mesh with more is drawn from a sample of its surface.
_MOST_TRIANGLES = 3_000_000
_MOST_SURFELS = 150_000
_MOST_TEXELS, _LONGEST_SIDE = 1 << 23, 1024
#: Clear glass would leave no picture.
_LEAST_OPACITY = 0.35
_UNPAINTED = 0.72
_WRAPS = {"repeat": REPEAT, "clamp": CLAMP, "mirror": MIRROR}
_PROBES, _NEIGHBOURS = 48, 12


def to_scene(shape: Mesh | Points, cloud: Cloud) -> Scene:
    rng = np.random.default_rng(0)
    if isinstance(shape, Points):
        sample = thin(shape, min(cloud.read - cloud.dropped, _MOST_SURFELS), rng)
    elif cloud.read > _MOST_TRIANGLES:
        sample = sample_surface(shape, _MOST_SURFELS, rng)
    else:
        return _triangles([each for each in shape.primitives if len(each.positions.index)], cloud)
    return surfels((sample.xyz - cloud.center) / cloud.radius, sample.rgb)


def surfels(xyz: np.ndarray, rgb: np.ndarray | None) -> Surfels:
    """From points that lie about the unit ball."""
    xyz = np.ascontiguousarray(xyz, np.float32)
    rgb = np.full(xyz.shape, _UNPAINTED) if rgb is None else rgb
    gaps, columns = [], np.ascontiguousarray(xyz.T)
    for probe in xyz[:: max(len(xyz) // _PROBES, 1)]:
        squares = sum(
            np.square(column - value) for column, value in zip(columns, probe, strict=True)
        )
        # Repeated points close no gaps.
        nearest = np.unique(np.partition(squares, min(len(xyz) - 1, 200))[:200])
        gaps.append(nearest[: _NEIGHBOURS + 1][-1])
    spacing = math.sqrt(np.quantile(gaps, 0.6) * math.pi / _NEIGHBOURS)
    return Surfels(xyz, np.ascontiguousarray(rgb, np.float32), spacing)


class _Table:
    """Values at the corners of triangles, from many primitives."""

    def __init__(self, width: int) -> None:
        self._values, self._faces = [np.zeros((1, width), np.float32)], [np.zeros((0, 3), np.int32)]
        self._count = 1

    def add(self, values: np.ndarray, faces: np.ndarray) -> None:
        self._values.append(values.astype(np.float32, copy=False))
        self._faces.append(np.add(faces, self._count, dtype=np.int32, casting="unsafe"))
        self._count += len(values)

    def skip(self, count: int) -> None:
        self._faces.append(np.broadcast_to(np.int32(0), (count, 3)))

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        faces = np.concatenate(self._faces if self._count > 1 else self._faces[:1])
        return np.concatenate(self._values), np.ascontiguousarray(faces)


def _used(corners: Corners) -> tuple[np.ndarray, np.ndarray]:
    rows, faces = compact(corners.index, len(corners.values))
    return corners.values[rows], faces


def _triangles(primitives: list[Primitive], cloud: Cloud) -> Triangles:
    positions, colors, uv = _Table(3), _Table(3), _Table(2)
    texels, places = _atlas(primitives if cloud.has_color else [])
    materials, counts = np.zeros(len(primitives), MATERIAL), []
    for number, primitive in enumerate(primitives):
        (local, faces), matrices = _used(primitive.positions), primitive.placements
        copies = np.arange(len(matrices))[:, None, None]
        world = local @ matrices[:, :3, :3].swapaxes(1, 2) + (
            matrices[:, None, :3, 3] - cloud.center
        )
        positions.add(
            (world / cloud.radius).reshape(-1, 3), (faces + copies * len(local)).reshape(-1, 3)
        )
        counts.append(len(faces) * len(matrices))

        texture, own = primitive.texture, primitive.colors and _used(primitive.colors)
        place = places.get(id(texture.data)) if texture and primitive.uv else None
        has_colors, has_color = layers(primitive, own and own[0], place is not None)
        encode = to_srgb if primitive.linear else np.asarray
        tint = np.full(3, 1 if cloud.has_color and (place or has_colors) else _UNPAINTED)
        if has_color and cloud.has_color:
            tint = encode(np.asarray(primitive.color))
        if own and has_colors:
            colors.add(np.nan_to_num(encode(own[0])), np.tile(own[1], (len(matrices), 1)))
        else:
            colors.skip(counts[-1])
        if place and primitive.uv:
            values, index = _used(primitive.uv)
            uv.add(np.nan_to_num(values).clip(-1e4, 1e4), np.tile(index, (len(matrices), 1)))
        else:
            uv.skip(counts[-1])
        clear = place and texture and texture.has_alpha
        materials[number] = (
            *np.nan_to_num(tint).clip(0, 1),
            np.nan_to_num(primitive.opacity, nan=1).clip(_LEAST_OPACITY, 1),
            primitive.cutoff if clear else 0,
            *(place or (0, 0, 0)),
            *(_WRAPS[wrap] for wrap in (texture.wrap if texture else ("repeat", "repeat"))),
            has_colors,
            bool(clear and primitive.blends),
        )
    material = np.arange(len(primitives), dtype=np.int32).repeat(counts)
    return Triangles(
        *positions.arrays(), material, *colors.arrays(), *uv.arrays(), materials, texels
    )


def _atlas(primitives: list[Primitive]) -> tuple[np.ndarray, dict[int, tuple[int, int, int]]]:
    """All the texels, and the start, width and height of each image by the identity of its data."""
    textures = {id(p.texture.data): p.texture for p in primitives if p.texture and p.uv}
    side = min(_LONGEST_SIDE, max(math.isqrt(_MOST_TEXELS // max(len(textures), 1)), 1))
    rows, places, start = [np.zeros((0, 4), np.uint8)], {}, 0
    for key, texture in textures.items():
        image: Any = texture.decode(side)
        if image is not None:
            image = image.reduce(tuple(math.ceil(length / side) for length in image.size))
            rows.append(np.asarray(image.convert("RGBA")).reshape(-1, 4))
            places[key], start = (start, *image.size), start + len(rows[-1])
    return np.concatenate(rows), places
