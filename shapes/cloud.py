"""The normalised cloud that the model sees."""

from dataclasses import dataclass, field
from typing import Any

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


def check_up(up: str | None, error: type[ValueError] = ValueError) -> None:
    if up not in (None, *UP_AXES):
        raise error(f"The up axis is one of {', '.join(UP_AXES)}, not {up!r:.40}.")


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points with their centroid at the origin, the farthest at radius 1, and +Z up."""

    points: np.ndarray = field(repr=False)  # float32 [count, 6]: xyz, then sRGB from 0 to 1
    has_color: bool
    up: str  # the file's axis that became +Z
    center: np.ndarray  # this and the next two are in the file's frame and units
    radius: float
    bounds: np.ndarray  # [2, 3], of everything kept and not only of `points`
    kind: str  # "mesh" or "points"
    read: int  # triangles or points in the file
    dropped: int
    assumed: tuple[str, ...]

    @property
    def upright_size(self) -> list[float]:
        """Width, depth and height, in the file's units."""
        return np.abs(TO_Z_UP[self.up] @ (self.bounds[1] - self.bounds[0])).tolist()

    def to_file_frame(self, xyz: Any) -> np.ndarray:
        """Normalised positions [..., 3] in the file's own axes and units, as float64."""
        return np.asarray(xyz, dtype=np.float64) @ TO_Z_UP[self.up] * self.radius + self.center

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
            "mean_color": mean_color if self.has_color else None,
            "dropped": self.dropped,
            "assumed": list(self.assumed),
        }
