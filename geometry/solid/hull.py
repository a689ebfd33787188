"""What the outermost points decide: the tightest box, and the tilt at which an object tips."""

import numpy as np
from scipy.spatial import ConvexHull

from ..jit import compiled
from .scans import bounds

_DIRECTIONS, _MOST_POINTS, _MOST_FACETS = 96, 8192, 64
#: Points within this share of the object's height from the ground may bear it.
_FOOT = 0.01


def _spiral(count: int) -> np.ndarray:
    """Directions spread evenly over half a sphere."""
    z, turn = (np.arange(count) + 0.5) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack(
        [np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]
    )


@compiled
def _best_turn(
    xyz: np.ndarray, ups: np.ndarray, edges: np.ndarray, beside: np.ndarray
) -> np.ndarray:
    """The axes of the smallest box with a face across one of `ups` and one along a hull's edge.

    `edges` [E, 3] are their directions, and `beside` [E, 2, 3] the normals of their two facets.
    """
    best, least, axes = np.eye(3), np.inf, np.empty((3, 3))
    for up in ups:
        x, y, z = up[0], up[1], up[2]
        for e in range(len(edges)):
            one = beside[e, 0, 0] * x + beside[e, 0, 1] * y + beside[e, 0, 2] * z
            other = beside[e, 1, 0] * x + beside[e, 1, 1] * y + beside[e, 1, 2] * z
            if (one > 1e-6) == (other > 1e-6):  # not on the outline, seen along `up`
                continue
            ex, ey, ez = edges[e, 0], edges[e, 1], edges[e, 2]
            a, b, c = y * ez - z * ey, z * ex - x * ez, x * ey - y * ex
            length = np.sqrt(a * a + b * b + c * c)
            if length < 1e-9:
                continue
            a, b, c = a / length, b / length, c / length
            axes[0, 0], axes[0, 1], axes[0, 2] = x, y, z
            axes[1, 0], axes[1, 1], axes[1, 2] = a, b, c
            axes[2, 0], axes[2, 1], axes[2, 2] = y * c - z * b, z * a - x * c, x * b - y * a
            volume = 1.0
            for k in range(3):
                low, high = np.inf, -np.inf
                for p in range(len(xyz)):
                    along = xyz[p, 0] * axes[k, 0] + xyz[p, 1] * axes[k, 1] + xyz[p, 2] * axes[k, 2]
                    low, high = min(low, along), max(high, along)
                volume *= high - low + 1e-4
            if volume < least:
                best, least = axes.copy(), volume
    return best


def tightest_box(xyz: np.ndarray) -> np.ndarray:
    """Its sides, longest first. It is chosen on a rough hull, and measured on every point."""
    few = xyz[np.random.default_rng(0).choice(len(xyz), min(len(xyz), _MOST_POINTS), replace=False)]
    spreads, principal = np.linalg.eigh(np.cov(few.T))
    # Directions are even after the object is stretched round, so a rod's ends do not take them all.
    directions = _spiral(_DIRECTIONS) / np.sqrt(spreads.clip(0) + 1e-8) @ principal.T
    along = directions.astype(np.float32) @ few.T.astype(np.float32)
    outline = few[np.unique([along.argmin(axis=1), along.argmax(axis=1)])]
    turns = [np.eye(3), principal.T]
    if len(outline) > 3:
        hull = ConvexHull(outline, qhull_options="QJ")
        corners, normals = outline[hull.simplices], hull.equations[:, :3]
        edges = np.roll(corners, 1, axis=1) - np.roll(corners, 2, axis=1)
        areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
        ups = np.concatenate([*turns, normals[np.argsort(-areas, kind="stable")[:_MOST_FACETS]]])
        facet, side = np.nonzero(hull.neighbors > np.arange(len(normals))[:, None])
        beside = np.stack([normals[facet], normals[hull.neighbors[facet, side]]], axis=1)
        turns.append(_best_turn(outline, ups, edges[facet, side], beside))
    boxes = [np.ptp(turn @ xyz.T, axis=1) for turn in turns]
    return np.sort(min(boxes, key=lambda sides: np.prod(sides + 1e-4)))[::-1]


def tipping_degrees(xyz: np.ndarray, center: np.ndarray, noise: float) -> float:
    """Of upright points with a centre of mass. It is 0 for what rolls or cannot stand."""
    low, high = bounds(xyz)
    ground = low[2] + 3 * noise
    height, slacks = max(center[2] - ground, 1e-9), _FOOT * (high - low)
    # What does not stand as it is given may settle a little, as on a domed or warped base.
    for slack in slacks[2], 3 * slacks.max():
        feet = xyz[xyz[:, 2] <= ground + 3 * noise + slack]
        out, lift = feet[:, :2] - center[:2], feet[:, 2] - ground - 3 * noise
        # A foot that is a little short still bears. The side of a ball is as far from the centre as
        # the ground is, and never does.
        bears = lift <= (np.hypot(np.linalg.norm(out, axis=1), height) - height) / 2
        if np.count_nonzero(bears) >= 3:
            reach = -ConvexHull(out[bears], qhull_options="QJ").equations[:, 2].max() - 2 * noise
            if reach > 1e-6:
                return float(np.degrees(np.arctan2(reach, height)))
    return 0.0
