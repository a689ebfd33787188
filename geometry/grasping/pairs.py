"""Pairs of opposed contacts: lines through the surface along its normals."""

from typing import NamedTuple

import numpy as np

from ..gripper import FINGER_THICKNESS, boxes, frames
from .surface import Surface, draw, unit
from .tree import sweep

_POOL, _SEEDS, _HANDLE_SEEDS = 2048, 128, 64
#: Half of what a line searches to find a wall or a handle that has more of the object behind it.
_NEAR = 0.022
#: Contacts are never closer, so that those on a sheet still give the closing axis.
LEAST_WIDTH = 0.001
#: Of the opening, kept free so that the fingers can pass.
_SPARE = 0.003
#: About 35 degrees, between a contact's normal and the line.
_LEAST_COSINE = 0.82


class Pairs(NamedTuple):
    center: np.ndarray  # [n, 3]
    axis: np.ndarray  # [n, 3], unit
    width: np.ndarray
    cosine: np.ndarray  # between the axis and the normal that is further from it

    def take(self, rows: np.ndarray) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


def downward(axis: np.ndarray) -> np.ndarray:
    """The unit vector at right angles to each axis that points down the most."""
    down = np.array([1e-6, 2e-6, -1])
    return unit(down - axis * (axis @ down)[..., None])


def _seeds(
    surface: Surface, count: int, balance: np.ndarray | None, box: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Points, and the direction of a line through each. More lie over or under `balance`."""
    points, rows = surface.sample(_POOL // (4 if surface.spacing or box is not None else 1), box)
    normals, weights = surface.normals(rows), np.ones(len(points))
    if balance is not None:
        weights /= 1 + np.square((points - balance)[:, :2] / 0.04).sum(axis=1)
    # Most of a flat thing faces up or down, but only its edge can be taken from a table.
    steep = 1 - normals[:, 2] ** 2
    plain, level = (np.unique(draw(weights * bias, count)) for bias in (steep + 0.1, steep**3))
    axes = np.vstack([normals[plain], unit(normals[level] * [1, 1, 0])])
    return points[np.concatenate([plain, level])], axes


def _close(
    surface: Surface, points: np.ndarray, axes: np.ndarray, back: np.ndarray, ahead: np.ndarray
) -> tuple[Pairs, np.ndarray]:
    """What two thin fingers meet, from `back` behind each point and `ahead` of it.

    Also the mean of the two normals. The outermost surfaces are met, so inner faces do not count.
    """
    radius = max(0.8 * surface.spacing, 2e-5)
    both = frames(np.stack([axes, -axes]), downward(axes))
    start = np.stack([back, ahead])
    lines = boxes((-start, -radius, -radius), (start[::-1], radius, radius))
    depth, rows = sweep(surface.tree, points, both, lines)
    met = (rows >= 0).all(axis=0)
    depth, axes, normals = depth[:, met], axes[met], surface.normals(rows[:, met])
    cosines = (normals * axes).sum(axis=-1)
    center = points[met] + axes * (depth[0] - depth[1])[:, None] / 2
    width = np.maximum(-depth.sum(axis=0, dtype=np.float64), LEAST_WIDTH)
    mean = unit((normals * np.sign(cosines)[..., None]).sum(axis=0))
    return Pairs(center, axes, width, abs(cosines).min(axis=0)), mean


def _joined(*many: Pairs) -> Pairs:
    return Pairs(*map(np.concatenate, zip(*many, strict=True)))


def _distinct(pairs: Pairs) -> Pairs:
    cells = np.column_stack([pairs.center / 0.004, pairs.width / 0.004, abs(pairs.axis) * 8])
    keys = cells.round().astype(np.int64) @ 509 ** np.arange(7)
    return pairs.take(np.sort(np.unique(keys, return_index=True)[1]))


def opposed_pairs(
    surface: Surface, balance: np.ndarray, handles: list[np.ndarray], opening: float
) -> Pairs:
    """Those that fit the opening, with more of them in the `handles` boxes [2, 3]."""
    seeds = [_seeds(surface, _SEEDS, balance)]
    seeds += [_seeds(surface, max(_HANDLE_SEEDS // len(handles), 8), None, box) for box in handles]
    points, axes = map(np.concatenate, zip(*seeds, strict=True))
    # A normal may point either way, so each line is searched to both sides, and then close by.
    near = min(_NEAR, opening / 2)
    spans = np.array([[FINGER_THICKNESS, opening], [opening, FINGER_THICKNESS], [near, near]])
    back, ahead = spans.repeat(len(points), axis=0).T
    pairs, mean = _close(surface, np.tile(points, (3, 1)), np.tile(axes, (3, 1)), back, ahead)
    # Between faces that are not parallel, the line that halves their angle holds best.
    skew = (pairs.cosine > 0.5) & ((mean * pairs.axis).sum(axis=1) < 0.997)
    reach = pairs.width[skew] / 2 + FINGER_THICKNESS
    pairs = _joined(pairs, _close(surface, pairs.center[skew], mean[skew], reach, reach)[0])
    pairs = pairs.take((pairs.cosine >= _LEAST_COSINE) & (pairs.width <= opening - _SPARE))
    return _distinct(pairs.take(np.argsort(-pairs.cosine, kind="stable")))
