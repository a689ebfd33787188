"""Tell a few far outliers from the object, so that they cannot shrink it to a dot."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Fence:
    """A ball around the object."""

    center: np.ndarray
    radius: float

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        return np.linalg.norm(xyz - self.center, axis=-1) <= self.radius


def find_fence(xyz: np.ndarray, share: float, gap: float) -> Fence:
    """Fence off at most `share` of a fair sample `xyz` [n, 3], or an eighth of a tiny one.

    Going outwards from the median, the object ends where the next point is `gap` times as far. A
    tail with no such gap is cut only if it runs on for many times the object's size.
    """
    center = np.median(xyz, axis=0)
    distances = np.sort(np.linalg.norm(xyz - center, axis=1))
    suspects = max(int(len(xyz) * share), min(len(xyz) // 8, 12))
    tail = distances[-suspects - 1 :]
    if len(xyz) < 10 or tail[0] == 0:
        return Fence(center, np.inf)
    gaps = np.flatnonzero(tail[1:] > gap * tail[:-1])
    edge = tail[gaps[0]] if len(gaps) else tail[-1]
    return Fence(center, gap * float(tail[0] if edge > 3 * gap * tail[0] else edge))
