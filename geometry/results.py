"""What geometry finds, as plain records. Positions are in the file's own frame and units."""

from dataclasses import dataclass
from typing import Literal

JointType = Literal["revolute", "prismatic"]


@dataclass(frozen=True)
class Measurements:
    """Each is None where it cannot be known, and those in a unit when the units are unknown."""

    #: Width, depth and height, as it stands.
    size_m: list[float] | None = None
    #: The sides of the tightest box in any orientation, longest first.
    oriented_size_m: list[float] | None = None
    #: Of the material, so without what a vessel could hold.
    volume_l: float | None = None
    #: The liquid that stays in it when it is filled from above as it stands.
    capacity_l: float | None = None
    #: At one density throughout.
    center_of_mass: list[float] | None = None
    #: The least tilt of the ground at which it falls over.
    tipping_degrees: float | None = None


@dataclass(frozen=True)
class Joint:
    """A part turns about, or slides along, the unit vector `axis` through `origin`."""

    type: JointType
    axis: list[float]
    origin: list[float]


@dataclass(frozen=True)
class Part:
    name: str
    #: The least x, y, z and then the greatest.
    box: list[float]
    #: From 0 to 1.
    score: float | None = None
    #: None for a part that does not move.
    joint: Joint | None = None


@dataclass(frozen=True)
class Grasp:
    """For a parallel gripper."""

    #: The two points that the fingers touch.
    contacts: list[list[float]]
    #: The unit vector along which the gripper moves towards the object.
    approach: list[float]
    #: Between the contacts.
    width_m: float
    #: From 0 to 1.
    score: float
