"""The normalised cloud that the model sees."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

import numpy as np

from .frames import UpFrom, up_name
from .geometry import Scene
from .units import METRES


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points with their centroid at the origin, the farthest at radius 1, and +Z up."""

    points: np.ndarray = field(repr=False)  # float32 [count, 6]: xyz, then sRGB from 0 to 1
    has_color: bool
    rotation: np.ndarray  # [3, 3]: the points' axes, as rows, in the file's frame
    up_from: UpFrom
    center: np.ndarray  # this and the next two are in the file's frame and units
    radius: float
    bounds: np.ndarray  # [2, 3], of everything kept and not only of `points`
    kind: str  # "mesh" or "points"
    read: int  # triangles or points in the file
    dropped: int
    assumed: tuple[str, ...]
    scene: Scene | None = field(default=None, repr=False)
    units: str | None = None  # "m", "cm", "mm" or "in"
    #: The length of the unit that the file declares, which may be none of those. None if overruled.
    declared_metres: float | None = None

    @property
    def metres(self) -> float | None:
        """In one of the file's units, if that is known."""
        return METRES[self.units] if self.units else self.declared_metres

    @property
    def up(self) -> str:
        """The file's axis, or the direction in it, that became +Z."""
        return up_name(self.rotation[2].tolist())

    @property
    def upright_size(self) -> list[float]:
        """Width, depth and height, in the file's units. Along other axes, those of the points."""
        if np.count_nonzero(self.rotation) == 3:
            return np.abs(self.rotation @ (self.bounds[1] - self.bounds[0])).tolist()
        return (np.ptp(self.points[:, :3], axis=0).astype(np.float64) * self.radius).tolist()

    def turned(self, turn: np.ndarray) -> Self:
        """As the model stands it: the rows of `turn` are the new axes, in the points' frame."""
        points = np.hstack([self.points[:, :3] @ turn.T, self.points[:, 3:]], dtype=np.float32)
        return replace(self, points=points, rotation=turn @ self.rotation, up_from="model")

    def box_in_file_frame(self, box: np.ndarray) -> np.ndarray:
        """[2, 3]: the least and greatest corner of what holds a box [2, 3] of the points' frame."""
        corners = self.to_file_frame(list(product(*box.T)))
        return np.array([corners.min(0), corners.max(0)]).clip(*self.bounds)

    def box_from_file_frame(self, box: Any) -> np.ndarray:
        corners = self.from_file_frame(np.array(list(product(*np.reshape(box, (2, 3)).T))))
        return np.array([corners.min(0), corners.max(0)])

    def from_file_frame(self, xyz: Any) -> np.ndarray:
        return (xyz - self.center) / self.radius @ self.rotation.T

    def to_file_frame(self, xyz: Any) -> np.ndarray:
        """Normalised positions [..., 3] in the file's own axes and units, as float64."""
        return np.asarray(xyz, dtype=np.float64) @ self.rotation * self.radius + self.center

    def summary(self) -> dict[str, Any]:
        """What was read, assumed and dropped, ready for JSON."""
        mean_color = self.points[:, 3:].mean(axis=0, dtype=np.float64).round(4).tolist()
        return {
            "kind": self.kind,
            "triangles" if self.kind == "mesh" else "points": self.read,
            "sampled": len(self.points),
            "size": [float(f"{side:.7g}") for side in self.bounds[1] - self.bounds[0]],
            "center": self.bounds.mean(axis=0).tolist(),
            "up": self.up,
            "units": self.units,
            "mean_color": mean_color if self.has_color else None,
            "dropped": self.dropped,
            "assumed": list(self.assumed),
        }
