"""Draw points from a mesh in proportion to area."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import Unreadable
from ..geometry import Mesh, Primitive, SampledPoints, dropped_notes
from ..limits import MAX_INSTANCES, MAX_TRIANGLES, check
from .areas import Measured, measure, place
from .outliers import Fence, find_fence
from .painting import Painter, by_texture, is_unpainted

_LEAST_DRAW = 4096  # enough to judge outliers and holes by, however few points are wanted
_MOST_DRAW = 1 << 20
# A modelled part stands apart on purpose far more often than a scanned point does.
_OUTLIER_SHARE, _OUTLIER_GAP = 0.02, 15.0


@dataclass
class _Draw:
    xyz: np.ndarray
    rgb: np.ndarray
    solid: np.ndarray
    colored: bool


def sample_surface(mesh: Mesh, count: int, rng: np.random.Generator) -> SampledPoints:
    primitives = [each for each in by_texture(mesh.primitives) if len(each.positions.index)]
    if not primitives:
        raise Unreadable("it has no faces or points")
    triangles = sum(len(each.positions.index) * len(each.placements) for each in primitives)
    check(sum(len(primitive.placements) for primitive in primitives), MAX_INSTANCES, "instances")
    check(triangles, MAX_TRIANGLES, "triangles with all its instances")
    measured = [measure(primitive) for primitive in primitives]
    if not 0 < sum(m.areas.sum() for m in measured) < np.inf:
        raise Unreadable("its surface has collapsed, so that no triangle has any area")

    painter, notes = Painter(), []
    draw = _draw(measured, max(count, _LEAST_DRAW), painter, rng)
    fence = find_fence(draw.xyz, _OUTLIER_SHARE, _OUTLIER_GAP)
    if share := (draw.solid & fence.holds(draw.xyz)).mean():
        if share * len(draw.xyz) < count:
            wanted = min(int(1.3 * count / share), max(_MOST_DRAW, count))
            draw = _draw(measured, wanted, painter, rng)
        if not draw.solid.all():
            notes.append("Transparent parts of its textures are left out.")
    usable = fence.holds(draw.xyz)
    if (usable & draw.solid).any():
        usable &= draw.solid
    rows = np.resize(rng.permutation(np.flatnonzero(usable)), count)

    bounds, outliers = _bounds(measured, fence)
    non_finite = sum(m.non_finite for m in measured)
    notes += dropped_notes("mesh point", non_finite, 0, outliers)
    rgb = draw.rgb[rows] if draw.colored else None
    if is_unpainted(primitives):
        rgb = None
        notes.append("Its one material is an exporter's default grey, which counts as no colour.")
    notes += painter.notes
    return SampledPoints(draw.xyz[rows], rgb, bounds, triangles, outliers + non_finite, notes)


def draw_points(
    measured: list[Measured], count: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, Primitive, np.ndarray, np.ndarray]]:
    """One point from each of `count` equal slices of the area, so that none is missed.

    Primitive by primitive: the positions, the primitive, their faces and barycentric weights.
    """
    totals = np.array([m.areas.sum() for m in measured])
    for index, own_marks in _split(totals, (np.arange(count) + rng.random(count)) / count):
        item, instances, faces = measured[index], [], []
        for instance, marks in _split(item.areas, own_marks):
            faces.append(_locate(item.face_areas(instance), marks)[0])
            instances.append(np.full(len(marks), instance))
        face, primitive = np.concatenate(faces), item.primitive
        weights = rng.dirichlet(np.ones(3), len(face))
        placements = primitive.placements[np.concatenate(instances)]
        yield place(placements, primitive.positions.at(face, weights)), primitive, face, weights


def _draw(
    measured: list[Measured], count: int, painter: Painter, rng: np.random.Generator
) -> _Draw:
    drawn = ((each[0], *painter.paint(*each[1:])) for each in draw_points(measured, count, rng))
    xyz, rgb, solid, colored = zip(*drawn, strict=True)
    return _Draw(np.concatenate(xyz), np.concatenate(rgb), np.concatenate(solid), any(colored))


def _locate(sizes: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay `sizes` end to end over [0, 1): which one each mark is in, and how far along it."""
    ends = np.cumsum(sizes)
    distance = np.minimum(marks * ends[-1], np.nextafter(ends[-1], 0))
    index = np.searchsorted(ends, distance, side="right")
    return index, (1 - (ends[index] - distance) / sizes[index]).clip(0, 1)


def _split(sizes: np.ndarray, marks: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Share ascending marks among `sizes`, stretching each share to [0, 1) again."""
    index, along = _locate(sizes, marks)
    hit, starts = np.unique(index, return_index=True)
    return zip(hit.tolist(), np.split(along, starts[1:]), strict=True)


def _bounds(measured: list[Measured], fence: Fence) -> tuple[np.ndarray, int]:
    """The box around the surface inside the fence, and the number of vertices outside."""
    corners, outliers = [], 0
    for item in measured:
        reach = np.linalg.norm(np.abs(item.boxes - fence.center).max(axis=1), axis=1)
        inside = reach <= fence.radius
        corners.append(item.boxes[inside & (item.areas > 0)].reshape(-1, 3))
        for xyz in _vertices(item.primitive, item.normals, ~inside & (item.areas > 0)):
            held = fence.holds(xyz)
            outliers += int((~held).sum())
            if held.any():
                corners.append(np.array([xyz[held].min(axis=0), xyz[held].max(axis=0)]))
    points = np.concatenate(corners)
    return np.array([points.min(axis=0), points.max(axis=0)]), outliers


def _vertices(
    primitive: Primitive, normals: np.ndarray, instances: np.ndarray
) -> Iterator[np.ndarray]:
    if instances.any():
        used = primitive.positions.values[np.unique(primitive.positions.index[normals.any(axis=0)])]
        for placement in primitive.placements[instances]:
            yield place(placement, used)
