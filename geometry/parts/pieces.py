"""The pieces of a mesh that could be parts, or belong to one.

A mesh is cut in several ways, so pieces overlap: a welded cabinet is a piece, and so is each front
that a crease or a colour sets off. The file's nodes, names and order play no role.
"""

from typing import NamedTuple

import numpy as np

from ...shapes.geometry import Triangles
from ...shapes.render import raster
from ..jit import compiled
from ..matching import components
from .graph import (
    COLOR,
    CREASE,
    JUNCTION,
    OUTGROWTH,
    Surface,
    outgrowths,
    paints,
    seams,
    weld,
)

#: The seams at which each way of cutting parts a mesh. The first two give shells and solids.
CUTS = (0, JUNCTION, COLOR, JUNCTION | CREASE, JUNCTION | CREASE | COLOR, OUTGROWTH)
#: The sides from which a piece may be seen.
SIDES = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1]], np.float32)
#: The least side of a box, as a share of the object's longest, so that a sheet has a volume.
THINNEST = 0.005
MOST_PIECES = 160
_MOST_PATCHES, _PIXELS = 16_384, 144
#: Columns of `Pieces.means`, with p a position, n the normal there, and m = p x n.
POSITION, NORMAL, FACING, PAINT = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 13)
PP, NN, MM, MN, PN = slice(13, 22), slice(22, 31), slice(31, 34), slice(34, 40), 40


class Pieces(NamedTuple):
    """In a frame with Z up and the object's walls along X and Y."""

    turn: np.ndarray  # [3, 3]: that frame's axes, as rows, in the frame that was given
    bounds: np.ndarray  # [2, 3], of the whole object
    boxes: np.ndarray  # [N, 2, 3]
    areas: np.ndarray  # [N]
    means: np.ndarray  # [N, 41], over each piece's surface
    seen: np.ndarray  # [N, sides]: the area that shows from each of `SIDES`
    cuts: np.ndarray  # bool [N, cuts]: which of `CUTS` give this piece
    owners: np.ndarray  # [N, 2]: a number for the shell, and the solid, that it starts in

    @property
    def size(self) -> float:
        return float(np.ptp(self.bounds, axis=0).max())


def find_pieces(mesh: Triangles, rotation: np.ndarray) -> Pieces | None:
    """The `MOST_PIECES` that show most, of a scene that `rotation` stands upright."""
    surface = weld(mesh.vertices @ rotation.T.astype(np.float32), mesh.faces)
    if not len(surface.faces):
        return None
    surface, turn = _squared(surface)
    paint = paints(mesh, surface.source)
    pairs, reasons = seams(surface, paint, outgrowths(surface))
    patch = components(len(paint), pairs, reasons == 0)
    areas = np.bincount(patch, surface.areas)
    links, reasons = patch[pairs[reasons > 0]], reasons[reasons > 0]
    groups = np.stack([components(len(areas), links, reasons & each == 0) for each in CUTS])

    # The smallest patches of a shattered mesh still connect others, but are not measured.
    largest = np.argsort(-areas, kind="stable")[:_MOST_PATCHES]
    rows = np.full(len(areas), -1, np.int32)
    rows[largest] = np.arange(len(largest))
    patch, areas = rows[patch], areas[largest]
    boxes, sums = _measure(surface, paint, patch, len(areas))
    seen = _seen(mesh, surface, patch, len(areas))
    groups = np.stack([np.unique(each, return_inverse=True)[1] for each in groups[:, largest]])
    bounds = enclosing(boxes)

    member, cuts = _choose(groups, areas, seen.sum(1), boxes, np.ptp(bounds, axis=0).max())
    first = np.where(member >= 0, np.arange(len(areas)), len(areas))
    starts = np.full(len(cuts) + 1, len(areas))
    np.minimum.at(starts, member.ravel(), first.ravel())
    boxes, sums = _gather(member, len(cuts), boxes, np.column_stack([sums, seen, areas]))
    means, seen, areas = np.split(sums, [PN + 1, -1], axis=1)
    owners = groups[:2, starts[:-1]].T
    return Pieces(turn, bounds, boxes, areas[:, 0], means / areas, seen, cuts, owners)


def padded(boxes: np.ndarray, size: float) -> np.ndarray:
    """[..., 2, 3] boxes with no side under `THINNEST` of an object's `size`."""
    extra = (THINNEST * size - np.diff(boxes, axis=-2)).clip(min=0) / 2
    return boxes + np.concatenate([-extra, extra], axis=-2)


def volume(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 1, :] - boxes[..., 0, :]).clip(min=0).prod(-1)


def shared_volume(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    low = np.maximum(first[..., 0, :], second[..., 0, :])
    return volume(np.stack([low, np.minimum(first[..., 1, :], second[..., 1, :])], axis=-2))


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of [..., 2, 3] boxes, with broadcasting."""
    shared = shared_volume(first, second)
    return shared / (volume(first) + volume(second) - shared)


def enclosing(boxes: np.ndarray) -> np.ndarray:
    return np.array([boxes[:, 0].min(0), boxes[:, 1].max(0)])


def _squared(surface: Surface) -> tuple[Surface, np.ndarray]:
    """Turned about Z until its walls face along the axes, if it has walls and they do not."""
    level = surface.normals[:, 0] + 1j * surface.normals[:, 1]
    level *= level
    total = (level * level) @ surface.areas
    angle = np.angle(total) / 4
    if abs(angle) < np.radians(3) or abs(total) < 0.3 * surface.areas.sum():
        return surface, np.eye(3)
    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]], np.float32)
    turned = {name: getattr(surface, name) @ turn.T for name in ("vertices", "centres", "normals")}
    return surface._replace(**turned), turn.astype(np.float64)


def _seen(mesh: Triangles, surface: Surface, patch: np.ndarray, count: int) -> np.ndarray:
    """[patches, sides], with every material taken as opaque."""
    opaque = np.zeros(1, mesh.materials.dtype)
    opaque["opacity"] = 1
    plain = mesh._replace(faces=surface.faces, material=np.zeros_like(patch), materials=opaque)
    seen = np.empty((count, len(SIDES)))
    for column, side in enumerate(SIDES):
        down = np.array([0, 1, 0] if side[2] else [0, 0, -1], np.float32)
        camera = np.stack([np.cross(down, -side), down, -side])
        flat, scale = raster.project(surface.vertices, camera, _PIXELS, 0.99)
        shown = raster.rasterise(plain, flat, _PIXELS)[1][0]
        seen[:, column] = np.bincount(patch[shown[shown >= 0]] + 1, None, count + 1)[1:] / scale**2
    return seen


def _choose(
    groups: np.ndarray, areas: np.ndarray, seen: np.ndarray, boxes: np.ndarray, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """[cuts, patches]: the chosen piece that each cut is first to put each patch in, or -1.

    And which cuts give each piece.
    """
    numbers = groups + np.cumsum([0, *groups.max(1)[:-1] + 1])[:, None]
    count = numbers.max() + 1
    # Groups with the same patches have the same sum of these.
    marks = np.random.default_rng(0).integers(1 << 36, size=len(areas))
    boxes, sums = _gather(numbers, count, boxes, np.column_stack([areas, seen, marks]))
    _, first, same = np.unique(sums[:, 2], return_index=True, return_inverse=True)
    cuts, solid = np.zeros((len(first), len(CUTS)), bool), np.empty(count, int)
    for column, row in enumerate(numbers):
        cuts[same[row], column], solid[row] = True, numbers[1]
    area, shows, boxes = sums[first, 0], sums[first, 1], padded(boxes, size)
    whole = cuts[:, :2].any(1)
    worth = np.where(whole, 12 * (shows + 0.04 * area), shows)
    worth[~whole & (overlap(boxes[first], boxes[solid[first]]) > 0.9)] = 0
    chosen = np.argsort(-worth, kind="stable")[:MOST_PIECES]
    chosen = chosen[worth[chosen] >= min(worth.max(), 1e-4 * size**2)]
    piece = np.full(count, -1)
    piece[first[chosen]] = np.arange(len(chosen))
    return piece[numbers], cuts[chosen]


@compiled
def _gather(
    member: np.ndarray, count: int, boxes: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's box and sum of values, from those of the patches."""
    joined, sums = _no_boxes(count), np.zeros((count, values.shape[1]))
    for groups in member:
        for patch, group in enumerate(groups):
            if group >= 0:
                for k in range(values.shape[1]):
                    sums[group, k] += values[patch, k]
                for k in range(3):
                    joined[group, 0, k] = min(joined[group, 0, k], boxes[patch, 0, k])
                    joined[group, 1, k] = max(joined[group, 1, k], boxes[patch, 1, k])
    return joined, sums


@compiled
def _no_boxes(count: int) -> np.ndarray:
    boxes = np.full((count, 2, 3), np.inf)
    boxes[:, 1] = -np.inf
    return boxes


@compiled
def _measure(
    surface: Surface, paint: np.ndarray, patch: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's box, and the integrals over it of what `Pieces.means` holds."""
    boxes, sums = _no_boxes(count), np.zeros((count, PN + 1))
    v, faces, p, n = surface.vertices, surface.faces, surface.centres, surface.normals
    for i, row in enumerate(patch):
        if row < 0:
            continue
        area, a, b, c = np.float64(surface.areas[i]), faces[i, 0], faces[i, 1], faces[i, 2]
        for x, y, z in (0, 1, 2), (1, 2, 0), (2, 0, 1):
            boxes[row, 0, x] = min(boxes[row, 0, x], v[a, x], v[b, x], v[c, x])
            boxes[row, 1, x] = max(boxes[row, 1, x], v[a, x], v[b, x], v[c, x])
            moment = np.float64(p[i, y]) * n[i, z] - np.float64(p[i, z]) * n[i, y]
            sums[row, x] += area * p[i, x]
            sums[row, 3 + x] += area * n[i, x]
            sums[row, 6 + x] += area * (abs(n[i, x]) > 0.98)
            sums[row, 9 + x] += area * paint[i, x]
            for k in range(3):
                corners = v[a, x] * v[a, k] + v[b, x] * v[b, k] + v[c, x] * v[c, k]
                sums[row, 13 + 3 * x + k] += area * (corners + 9.0 * p[i, x] * p[i, k]) / 12
                sums[row, 22 + 3 * x + k] += area * n[i, x] * n[i, k]
            sums[row, 31 + x] += area * moment * moment
            sums[row, 34 + x] += area * moment * n[i, y]
            sums[row, 37 + x] += area * moment * n[i, z]
            sums[row, PN] += area * p[i, x] * n[i, x]
        sums[row, 12] += area * paint[i, 3]
    return boxes, sums
