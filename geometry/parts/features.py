"""Pieces as numbers: each one's shape, place and look, and how each lies to every other.

A piece is described along its own axes: outwards, across and up. So a quarter turn of the object,
or its mirror image, has the same description.
"""

from typing import NamedTuple

import numpy as np

from ..jit import compiled
from .pieces import FACING, MM, MN, NN, NORMAL, PAINT, PN, POSITION, PP, Pieces, padded, volume

#: The last features of a piece, and the last relations, tell how the mesh was put together.
FEATURES, BUILD_FEATURES, RELATIONS, BUILD_RELATIONS = 79, 8, 20, 2
#: The features that tell its colour.
COLOR_FEATURES = slice(0, 4)


class Layout(NamedTuple):
    """What `relations` reads."""

    boxes: np.ndarray  # float32 [N, 2, 3], in units of the object's longest side
    sides: np.ndarray  # [N]: the one of the four level `SIDES` that each piece faces
    colors: np.ndarray
    owners: np.ndarray


def facing(pieces: Pieces) -> np.ndarray:
    """The side from which each shows most; if it is hidden, the nearest."""
    low, high = pieces.boxes[:, 0, :2] - pieces.bounds[0, :2], pieces.bounds[1] - pieces.boxes[:, 1]
    depths = np.stack([high[:, 0], low[:, 0], high[:, 1], low[:, 1]], axis=1) / pieces.size
    seen = pieces.seen[:, :4] / pieces.size**2
    return (seen * (1 + 0.3 * _busy(pieces) - 0.2 * depths) - 1e-5 * depths).argmax(1)


def roundness(pieces: Pieces) -> np.ndarray:
    """[N, 3]: 0 for a surface of revolution about that axis through the centre of its box."""
    centre, means = pieces.boxes.mean(1), pieces.means
    nn, mn = means[:, NN].reshape(-1, 3, 3), means[:, MN].reshape(-1, 2, 3)
    y, z = [1, 2, 0], [2, 0, 1]
    cy, cz = centre[:, y], centre[:, z]
    squares = means[:, MM] - 2 * (cy * mn[:, 1] - cz * mn[:, 0])
    squares += cy**2 * nn[:, z, z] - 2 * cy * cz * nn[:, y, z] + cz**2 * nn[:, y, y]
    extent = np.diff(padded(pieces.boxes, pieces.size), axis=1)[:, 0]
    around = (nn[:, y, y] + nn[:, z, z]).clip(min=0.01)
    return np.sqrt(squares.clip(min=0) / around) / np.maximum(extent[:, y], extent[:, z])


def spread(pieces: Pieces) -> np.ndarray:
    """[N, 3, 3]: the covariance of each surface."""
    centre = pieces.means[:, POSITION]
    return pieces.means[:, PP].reshape(-1, 3, 3) - centre[:, :, None] * centre[:, None]


def describe(pieces: Pieces) -> tuple[np.ndarray, Layout]:
    """float32 [N, FEATURES], and what their relations follow from."""
    size, means, sides = pieces.size, pieces.means, facing(pieces)
    rows, axis = np.arange(len(sides))[:, None], sides // 2
    axes = np.stack([axis, 1 - axis, np.full_like(axis, 2)], axis=1)
    views = np.stack([sides, sides ^ 1, sides ^ 2, sides ^ 3], axis=1)
    sign = 1 - 2 * (sides % 2)

    def signed(vectors: np.ndarray) -> np.ndarray:
        out, across, up = vectors[rows, axes].T
        return np.column_stack([out * sign, abs(across), up])

    def by_view(values: np.ndarray) -> np.ndarray:
        return np.column_stack([values[:, :2], np.sort(values[:, 2:4], axis=1)])

    boxes, bounds = padded(pieces.boxes, size), padded(pieces.bounds, size)
    extent, whole = boxes[:, 1] - boxes[:, 0], bounds[1] - bounds[0]
    faces = extent.prod(1, keepdims=True) / extent
    room = np.stack([bounds[1] - boxes[:, 1], boxes[:, 0] - bounds[0]], axis=2) / whole[:, None]
    room = np.column_stack([by_view(room.reshape(-1, 6)[rows, views]), room[:, 2]])
    shown = pieces.seen / faces[:, [0, 0, 1, 1, 2]]
    covariance, paint = spread(pieces), means[:, PAINT]
    lengths = np.sqrt(np.linalg.eigvalsh(covariance).clip(min=1e-6 * size**2))
    enclosed = (means[:, PN] - (boxes.mean(1) * means[:, NORMAL]).sum(1)) * pieces.areas / 3
    usual = np.average(paint[:, :3], axis=0, weights=pieces.seen.sum(1) + 1e-9)
    shape = np.column_stack([np.sort(extent[:, :2], axis=1), extent[:, 2]])
    twins = (abs(shape[:, None] - shape) < 0.03 * shape).all(2).sum(1)
    biggest = [np.zeros(owner.max() + 1) for owner in pieces.owners.T]
    for areas, owner in zip(biggest, pieces.owners.T, strict=True):
        np.maximum.at(areas, owner, pieces.areas)
    columns = [
        2 * paint[:, :3].mean(1) - 1,
        2 * np.ptp(paint[:, :3], axis=1),
        np.tanh(5 * abs(paint[:, :3] - usual).max(1)),
        2 - 2 * paint[:, 3],
        np.log(extent / size)[rows, axes] / 1.5 + 1.5,
        (extent / whole)[rows, axes] * 2 - 0.7,
        np.log(extent / extent.max(1, keepdims=True))[rows, axes] / 1.2 + 1,
        np.tanh(6 * abs(np.log(extent / extent[:, [1, 2, 0]])))[rows, (axes + 1) % 3],
        np.log(whole / size)[axes] + 0.5,
        room * 3 - 1,
        np.tanh(room * 25),
        by_view(shown[rows, views]).clip(max=1.2),
        shown[:, 4].clip(max=1.2),
        np.log(pieces.seen.sum(1) / size**2 + 1e-5) / 3 + 2,
        by_view(_busy(pieces)[views]),
        np.log(pieces.areas / size**2 + 1e-7) / 3 + 1.3,
        np.log(pieces.areas / faces.sum(1) + 0.01),
        (enclosed / volume(boxes)).clip(-1, 1.5),
        2 * means[:, FACING][rows, axes],
        2 * means[:, NN][:, ::4][rows, axes],
        2 * signed(means[:, NORMAL]),
        5 * signed((means[:, POSITION] - boxes.mean(1)) / extent),
        (np.sqrt(covariance[:, range(3), range(3)].clip(min=0)) / extent)[rows, axes] * 8 - 2.5,
        np.log(lengths / size) / 1.5 + 2.3,
        np.log(roundness(pieces) + 0.005)[rows, axes] + 2.7,
        np.linalg.eigvalsh(means[:, NN].reshape(-1, 3, 3)) * 3 - 1,
        np.log(twins) / 1.5,
        twins == 1,
        np.full(len(sides), np.log(len(sides)) / 2 - 1.5),
        pieces.cuts,
        *(
            pieces.areas / areas[owner]
            for areas, owner in zip(biggest, pieces.owners.T, strict=True)
        ),
    ]
    layout = Layout((boxes / size).astype("f4"), sides, paint[:, :3].astype("f4"), pieces.owners)
    return np.column_stack(columns).astype(np.float32).clip(-5, 5), layout


def _busy(pieces: Pieces) -> np.ndarray:
    """For each level side, how many pieces show from it, beside the most. A front has many."""
    counts = (pieces.seen[:, :4] > 0.1 * pieces.seen.max(1, keepdims=True) + 1e-9).sum(0)
    return counts / max(counts.max(), 1)


@compiled
def relations(layout: Layout, out: np.ndarray) -> None:
    """Fill [N, N, RELATIONS] with how the second piece lies along the first one's axes."""
    boxes, sides, colors, owners = layout
    for i in range(len(boxes)):
        axis, back = sides[i] // 2, sides[i] % 2
        for j in range(len(boxes)):
            row, farthest, inside, around, unlike, step = out[i, j], -1.0, 1.0, 1.0, 0.0, 0.0
            for k, a in enumerate((axis, 1 - axis, 2)):
                own, other = boxes[i, 1, a] - boxes[i, 0, a], boxes[j, 1, a] - boxes[j, 0, a]
                low, high = boxes[i, 0, a] - boxes[j, 0, a], boxes[j, 1, a] - boxes[i, 1, a]
                if (k == 0 and back) or (k == 1 and low > high):
                    low, high = high, low
                gap, scale = -min(own + high, own + low, own, other), 0.008 + 0.15 * own
                row[4 * k], row[4 * k + 1] = low / (abs(low) + scale), high / (abs(high) + scale)
                row[4 * k + 2] = gap / (abs(gap) + 0.015)
                row[4 * k + 3] = (other - own) / (other + own)
                inside, around = inside * max(-gap, 0) / other, around * max(-gap, 0) / own
                farthest, unlike = max(farthest, gap), max(unlike, abs(row[4 * k + 3]))
                step = max(step, abs(colors[i, k] - colors[j, k]))
            row[12], row[13] = 1 / (1 + 100 * max(farthest, 0)), 1 / (1 + 8 * max(farthest, 0))
            row[14], row[15], row[16] = inside, around, 1 / (1 + 50 * unlike)
            row[17] = step / (step + 0.05)
            row[18], row[19] = owners[i, 0] == owners[j, 0], owners[i, 1] == owners[j, 1]
