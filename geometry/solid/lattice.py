"""A lattice of nodes through an object, and what a flood from outside makes of them."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from ..jit import compiled

#: The lattice leans on every axis. Flat walls then pass evenly between its planes, so that counting
#: nodes measures even a wall far thinner than a cell.
_LEAN = np.linalg.qr([[1, -0.093, 0.071], [0.093, 1, -0.113], [-0.059, 0.113, 1]])[0]
_LEAN *= np.sign(np.diag(_LEAN))
#: Levels are whole numbers, this many to a cell's height.
STEPS = 16
UNREACHED = -1
#: Less than this depth, in cells, or share of the object's box is the lattice's own roughness.
_LEAST_DEPTH, _LEAST_SHARE = 1.5, 0.001
#: Sheets are a whole vessel if they hold this share of their box, up to this share of its height.
_ROOMY, _BRIMFUL = 0.08, 0.8


class Solid(NamedTuple):
    """In the upright frame of a `Cloud`'s points. None is what the surface does not show."""

    volume: float | None = None
    capacity: float | None = None
    center: np.ndarray | None = None
    #: The scatter of a scan's points about its surface.
    noise: float = 0.0


@dataclass(frozen=True)
class Lattice:
    """A position `xyz` lies at the node `xyz @ matrix + offset`."""

    matrix: np.ndarray
    offset: np.ndarray
    shape: tuple[int, int, int]
    cell: np.ndarray
    #: The object's, [2, 3].
    box: np.ndarray

    @classmethod
    def around(cls, box: np.ndarray, cell: np.ndarray, margin: float) -> "Lattice":
        """With `margin` cells to spare on every side of a box [2, 3]."""
        matrix = _LEAN / cell[:, None]
        corners = np.array(list(product(*box.T))) @ matrix
        x, y, z = np.ceil(np.ptp(corners, axis=0) + 2 * margin + 1.37).astype(int).tolist()
        return cls(matrix, margin + 0.37 - corners.min(axis=0), (x, y, z), cell, box)

    @property
    def node_volume(self) -> float:
        return float(self.cell.prod())

    def place(self, xyz: np.ndarray) -> np.ndarray:
        return xyz @ self.matrix + self.offset

    def centroid(self, nodes: np.ndarray) -> np.ndarray:
        plan = nodes.sum(axis=2, dtype=np.int32)
        counts = plan.sum(axis=1), plan.sum(axis=0), nodes.sum(axis=(0, 1), dtype=np.int32)
        mean = np.array([count @ np.arange(len(count)) / count.sum() for count in counts])
        return (mean - self.offset) @ np.linalg.inv(self.matrix)

    def heights(self) -> np.ndarray:
        """The level of each node."""
        x, y, z = ((np.arange(n) * _LEAN[2, i] * STEPS) for i, n in enumerate(self.shape))
        plan = (x[:, None] + y + self._lift).round().astype(np.int16)
        return plan[..., None] + z.round().astype(np.int16)

    def level_of(self, z: float) -> float:
        return float((z / self.cell[2] + self.offset @ _LEAN[2]) * STEPS + self._lift)

    @property
    def _lift(self) -> float:
        """What keeps every level positive."""
        return float(np.abs(_LEAN[2, :2]) @ self.shape[:2] * STEPS)

    def pools(self, levels: np.ndarray, heights: np.ndarray) -> tuple[float, bool]:
        """The volume of the nodes under liquid, and whether the largest pool is a vessel's."""
        size = self.box[1] - self.box[0]
        within = np.prod(np.maximum(size / self.cell, 1))
        wet = levels > heights
        surfaces, depths = levels[wet], levels[wet] - heights[wet]
        counts = np.bincount(surfaces, minlength=1)
        is_deep = np.bincount(surfaces[depths > _LEAST_DEPTH * STEPS], minlength=len(counts)) > 0
        counts *= is_deep & (counts > _LEAST_SHARE * within)
        brim = self.level_of(self.box[0, 2] + _BRIMFUL * size[2])
        is_vessel = counts.max() >= _ROOMY * within and counts.argmax() >= brim
        return float(counts.sum()) * self.node_volume, bool(is_vessel)


@compiled
def flood(walls: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The level to which liquid at each node must rise to run away, or `UNREACHED`.

    Bit `axis` of `walls` bars the way to the next node along that axis. This is the priority flood
    of terrain analysis, in three dimensions, with a list of nodes for each level.
    """
    nx, ny, nz = walls.shape
    barred, height = walls.ravel(), heights.ravel()
    levels = np.full(walls.size, UNREACHED, np.int16)
    first, after = np.full(heights.max() + 1, -1, np.int32), np.empty(walls.size, np.int32)
    for x in range(nx):
        for y in range(ny):
            is_side = x == 0 or y == 0 or x == nx - 1 or y == ny - 1
            for z in range(0, nz, 1 if is_side else nz - 1):
                node = (x * ny + y) * nz + z
                levels[node], after[node] = height[node], first[height[node]]
                first[height[node]] = node
    for level in range(len(first)):
        while first[level] >= 0:
            node = first[level]
            first[level] = after[node]
            for axis, stride in enumerate((ny * nz, nz, 1)):
                # A step off one side lands on the other, which is already reached.
                for other in (node - stride, node + stride):
                    if other < 0 or other >= len(levels) or levels[other] != UNREACHED:
                        continue
                    if not barred[min(node, other)] >> axis & 1:
                        reached = max(level, height[other])
                        levels[other], after[other] = reached, first[reached]
                        first[reached] = other
    return levels.reshape(walls.shape)
