"""An object of a corpus, and the line of a shard that describes it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..geometry.results import Measurements
from ..shapes.units import METRES

MEASURED = ("volume_l", "capacity_l", "tipping_degrees")
JOINTS = ("revolute", "prismatic", "fixed")
_XYZ_SCALE = 32767


class CorpusError(ValueError):
    """A corpus that cannot be used. The message is one plain sentence."""


class QuantisedCloud(NamedTuple):
    xyz: NDArray[np.int16]
    rgb: NDArray[np.uint8]
    #: For each point, 0 on the body or else its part's number, from 1.
    part: NDArray[np.integer]

    @classmethod
    def of(cls, points: np.ndarray, part: np.ndarray | None = None) -> Self:
        xyz = np.rint(points[:, :3].clip(-1, 1) * _XYZ_SCALE).astype(np.int16)
        rgb = np.rint(points[:, 3:] * 255).astype(np.uint8)
        return cls(xyz, rgb, np.zeros(len(xyz), np.uint8) if part is None else part)


@dataclass(frozen=True, eq=False, slots=True)
class PartLabel:
    name: str
    #: One of `JOINTS`, or None if it is not known.
    joint: str | None = None
    #: [2, 3]: the least and greatest corner, in the frame of the object's points.
    box: np.ndarray | None = None
    extra: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Self:
        name, joint, box = row.pop("name"), row.pop("joint", None), row.pop("bbox", None)
        return cls(name, joint, None if box is None else np.reshape(box, (2, 3)), row)

    def to_row(self) -> dict[str, Any]:
        box = {} if self.box is None else {"bbox": self.box.tolist()}
        return {"name": self.name, "joint": self.joint} | box | self.extra


@dataclass(frozen=True, eq=False, slots=True)
class CorpusObject:
    id: str
    #: Variants of one design share a family.
    family: str
    label: str | None = None
    caption: str | None = None
    #: Those with a box, and those without.
    parts: tuple[PartLabel, ...] = ()
    unplaced_parts: tuple[PartLabel, ...] = ()
    has_color: bool = True
    #: The x, y and z extent with Z up, in the file's units.
    size: list[float] | None = None
    #: "m", "cm", "mm" or "in", if they are known.
    units: str | None = None
    #: Of the whole file, by name: `volume_l`, `capacity_l`, `tipping_degrees`, `grasp_width_m`.
    measured: dict[str, float] | None = None
    shard: str = ""
    #: The line's other fields, such as an author or a licence.
    extra: dict[str, Any] = field(default_factory=dict)
    #: None until a `CloudReader` has loaded it.
    cloud: QuantisedCloud | None = field(default=None, repr=False)
    #: The picture that holds its views, once it is loaded, if the corpus keeps one.
    views: Path | None = None

    @property
    def point_count(self) -> int:
        assert self.cloud is not None
        return len(self.cloud.xyz)

    @property
    def points(self) -> NDArray[np.float32]:
        """[N, 6]: xyz in the unit ball with Z up, and rgb from 0 to 1."""
        assert self.cloud is not None
        return np.hstack([self.cloud.xyz / _XYZ_SCALE, self.cloud.rgb / 255], dtype=np.float32)

    @property
    def source(self) -> dict[str, np.ndarray]:
        """The cloud as its file was: at its original size, and without colour if it had none."""
        xyz, rgb = np.hsplit(self.points, 2)
        if self.size is not None:
            xyz = xyz * (max(self.size) / np.ptp(xyz, axis=0).max())
        return {"xyz": xyz, "rgb": rgb} if self.has_color else {"xyz": xyz}

    @property
    def measurements(self) -> Measurements:
        size = (
            [side * METRES[self.units] for side in self.size] if self.units and self.size else None
        )
        known: dict[str, Any] = {name: (self.measured or {}).get(name) for name in MEASURED}
        return Measurements(size, **known)

    @property
    def grasp_width(self) -> float | None:
        return (self.measured or {}).get("grasp_width_m")

    @property
    def part_names(self) -> list[str]:
        return [part.name for part in self.parts + self.unplaced_parts]

    @classmethod
    def from_row(cls, row: dict[str, Any], shard: str) -> Self:
        fields = {name: row.pop(name) for name in ("id", "family", "label", "has_color")}
        fields |= {name: row.pop(name, None) for name in ("caption", "size", "units", "measured")}
        listed, unplaced = row.get("parts") or [], row.pop("unplaced_parts", None) or []
        parts, unplaced = (tuple(map(PartLabel.from_row, rows)) for rows in (listed[1:], unplaced))
        if any(part.box is None for part in parts):
            raise ValueError("one of its parts has no bbox")
        extra = row | {"parts": listed[:1]} if listed else row
        return cls(**fields, parts=parts, unplaced_parts=unplaced, shard=shard, extra=extra)

    def to_row(self) -> dict[str, Any]:
        row = {name: getattr(self, name) for name in ("id", "label", "family", "has_color")}
        body = self.extra.get("parts") or [PartLabel("body").to_row()]
        optional = {
            "size": self.size,
            "units": self.units,
            "measured": self.measured,
            "caption": self.caption,
            "parts": self.parts and body + [part.to_row() for part in self.parts],
            "unplaced_parts": [part.to_row() for part in self.unplaced_parts],
        }
        return row | self.extra | {name: value for name, value in optional.items() if value}
