"""Up axes, and the rotations that stand an object on them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

# Rotations, never mirrors, that turn each axis to +Z.
TO_Z_UP = {
    "x": np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "z": np.eye(3),
    "-x": np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]]),
    "-y": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "-z": np.diag([1.0, -1, -1]),
}
UP_AXES = tuple(TO_Z_UP)
#: An axis such as "-y", or a vector, as three numbers or as text such as "0,0.6,0.8".
Up = str | Sequence[float]
#: Who chose it: the "format" fixes it for every file, and a "convention" is only the usual one.
UpFrom = Literal["user", "file", "format", "convention", "model"]

#: A box must be this much smaller than the one along the file's axes to be preferred to it.
_CLEARLY_TIGHTER = 0.86
_YAWS = np.radians(np.arange(0, 90, 1.5))
_HULL_POINTS, _MOST_FACETS = 2048, 48


def up_name(up: Up, error: type[ValueError] = ValueError) -> str:
    """One spelling: an axis's name, or else a unit vector with commas."""
    if isinstance(up, str) and up in TO_Z_UP:
        return up
    try:
        vector = np.array(up.split(",") if isinstance(up, str) else up, dtype=np.float64)
    except (TypeError, ValueError):
        vector = np.zeros(3)
    if vector.shape != (3,) or not 0 < np.abs(vector).max() < np.inf:
        raise error(
            f"The up axis is one of {', '.join(UP_AXES)} or a vector x,y,z, not {up!r:.40}."
        )
    vector = vector / np.abs(vector).max()
    if (length := np.linalg.norm(vector)) < 1 + 1e-9:
        return next(name for name, turn in TO_Z_UP.items() if turn[2] @ vector > 0.9)
    return ",".join(f"{value + 0:g}" for value in (vector / length).round(4))


def stand_on(up: str, xyz: np.ndarray) -> np.ndarray:
    """The rotation [3, 3] whose rows are the new axes. For a vector, it also squares `xyz` up."""
    if up in TO_Z_UP:
        return TO_Z_UP[up]
    return _squared_up(np.array(up.split(","), dtype=np.float64), xyz)[0]


def tightest_axes(xyz: np.ndarray) -> np.ndarray | None:
    """The rotation to the axes of an object that lies askew, or None if one of its own will do.

    Things are made to rest on a large facet of their convex hull, so those are the ones tried.
    """
    from scipy.spatial import ConvexHull

    hull = ConvexHull(xyz[:_HULL_POINTS], qhull_options="QJ")
    corners, normals = hull.points[hull.simplices], hull.equations[:, :3]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    largest = np.argsort(-areas, kind="stable")[:_MOST_FACETS]
    outline = hull.points[hull.vertices]
    own = min(_squared_up(axis, outline)[1] for axis in np.eye(3))
    principal = np.linalg.eigh(np.cov(hull.points.T))[1].T
    boxes = (_squared_up(axis, outline) for axis in (*normals[largest], *principal))
    rotation, volume = min(boxes, key=lambda box: box[1])
    return rotation if volume < _CLEARLY_TIGHTER * own else None


def _squared_up(up: np.ndarray, xyz: np.ndarray) -> tuple[np.ndarray, float]:
    """The turn about `up` that gives the smallest footprint, and that box's padded volume."""
    up = up / np.linalg.norm(up)
    across = np.cross(np.eye(3)[np.abs(up).argmin()], up)
    across /= np.linalg.norm(across)
    widths = np.outer(np.cos(_YAWS), across) + np.outer(np.sin(_YAWS), np.cross(up, across))
    depths = np.cross(up, widths)
    width, depth, height = (np.ptp(axes @ xyz.T, axis=-1) for axes in (widths, depths, up))
    # Padded, so that a sheet's thickness does not count for more than its other sides.
    pad = 0.02 * max(width.max(), height)
    volumes = (width + pad) * (depth + pad) * (height + pad)
    best = volumes.argmin()
    return np.array([widths[best], depths[best], up]), float(volumes[best])
