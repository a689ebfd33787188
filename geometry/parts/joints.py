"""How each named part moves, from its shape, its place and its handle."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ...shapes import Cloud
from ..results import Joint, JointType, Part
from .features import facing, roundness, spread
from .pieces import FACING, NN, SIDES, Pieces, enclosing, padded

_AXES = np.eye(3)
_Z = _AXES[2]
_Motion = tuple[JointType, np.ndarray, np.ndarray]


class Group(NamedTuple):
    """The pieces that make up one part."""

    name: str
    members: np.ndarray
    score: float


def to_parts(groups: Sequence[Group], pieces: Pieces, cloud: Cloud) -> list[Part]:
    """In the file's frame, from the pieces of `cloud`'s scene."""
    parts = []
    for group in groups:
        corners = np.array(list(product(*_box(group, pieces).T))) @ pieces.turn
        corners = cloud.to_file_frame(corners).clip(*cloud.bounds)
        joint = None
        if motion := _motion(group, groups, pieces):
            kind, axis, origin = motion
            axis = (axis @ pieces.turn @ cloud.rotation).round(6) + 0
            joint = Joint(kind, axis.tolist(), cloud.to_file_frame(origin @ pieces.turn).tolist())
        box = [*corners.min(0).tolist(), *corners.max(0).tolist()]
        parts.append(Part(group.name, box, round(group.score, 4), joint))
    return parts


def _box(group: Group, pieces: Pieces) -> np.ndarray:
    return enclosing(pieces.boxes[group.members])


def _motion(group: Group, groups: Sequence[Group], pieces: Pieces) -> _Motion | None:
    box, main = _box(group, pieces), group.members[pieces.areas[group.members].argmax()]
    centre, extent = box.mean(0), np.ptp(padded(box, pieces.size), axis=0)
    handles = [_box(other, pieces) for other in groups if other.name == "handle"]
    handles = [each for each in handles if _gap(each, box) < 0.015 * pieces.size]
    grip = enclosing(np.array(handles)) if handles else None
    if group.name == "door":
        others = [_box(g, pieces) for g in groups if g.name == "door" and g is not group]
        return _door(box, grip, others, _outwards(group, pieces, int(extent[:2].argmin())), pieces)
    if group.name == "drawer":
        out = SIDES[pieces.seen[group.members, :4].max(0).argmax()]
        if grip is not None and (beyond := _beyond(grip, box)).max() > 0:
            out = SIDES[beyond.argmax()]
        return "prismatic", out, centre + out * extent / 2
    if group.name == "lid":
        return _lid(box, main, pieces)
    if group.name == "wheel":
        return "revolute", _spindle(main, extent, pieces, level=True), centre
    if group.name in ("knob", "button"):
        axis = _spindle(main, extent, pieces, level=False)
        shown = pieces.seen[group.members].sum(0) @ SIDES @ axis
        axis = axis * (-1 if shown < 0 else 1)
        return ("revolute", axis, centre) if group.name == "knob" else ("prismatic", -axis, centre)
    return None


def _gap(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.maximum(first[0] - second[1], second[0] - first[1]).max())


def _beyond(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """How far `inner` reaches past `outer` on each level side."""
    return np.stack([inner[1] - outer[1], outer[0] - inner[0]], axis=1)[:2].ravel()


def _outwards(group: Group, pieces: Pieces, axis: int) -> np.ndarray:
    return SIDES[2 * axis + pieces.seen[group.members, 2 * axis : 2 * axis + 2].max(0).argmax()]


def _door(
    box: np.ndarray,
    grip: np.ndarray | None,
    others: list[np.ndarray],
    out: np.ndarray,
    pieces: Pieces,
) -> _Motion:
    """It slides if it passes behind another, and is otherwise hinged opposite its handle."""
    across, centre, extent = np.cross(_Z, out), box.mean(0), box[1] - box[0] + 1e-9
    width, height = abs(across) @ extent, extent[2]
    for other in others:
        shared = np.minimum(box[1], other[1]) - np.maximum(box[0], other[0])
        passes = 0.02 * width < abs(across) @ shared < 0.7 * width and shared[2] > 0.8 * height
        if passes and -0.1 * width < abs(out) @ shared < 0.3 * abs(out) @ extent:
            return "prismatic", across * np.sign(across @ (other.mean(0) - centre)), centre
    if grip is None:
        free = across @ (pieces.bounds.mean(0) - centre) / width, float(width > 2 * height)
    else:
        offset, reach = grip.mean(0) - centre, grip[1] - grip[0]
        free = across @ offset / width, offset[2] / height
        if reach[2] > 1.5 * abs(across) @ reach or abs(free[0]) > 0.15 or abs(free[1]) < 0.15:
            free = free[0], 0.0
    if abs(free[1]) > abs(free[0]):
        edge = -np.sign(free[1]) * _Z * height / 2
    else:
        edge = (1 if free[0] < 0 else -1) * across * width / 2
    axis = np.cross(out, edge)
    return "revolute", axis / np.linalg.norm(axis), centre + edge + out * extent / 2


def _lid(box: np.ndarray, main: int, pieces: Pieces) -> _Motion:
    """A round cap turns and a round cover lifts off. Any other is hinged along its back."""
    centre, extent = box.mean(0), box[1] - box[0] + 1e-9
    wide, whole = extent[:2].max(), np.ptp(pieces.bounds, axis=0)
    if extent[:2].min() > 0.85 * wide and roundness(pieces)[main, 2] < 0.07:
        is_flat = pieces.means[main, FACING][2] > 0.3
        is_cap = extent[2] > (0.15 if is_flat else 0.45) * wide
        return "revolute" if is_cap else "prismatic", _Z, centre
    lengths, directions = np.linalg.eigh(spread(pieces)[main])
    tilt, behind = abs(directions[:2, 0]), pieces.bounds.mean(0) - centre
    if tilt.max() > 0.25 and lengths[0] < 0.5 * lengths[1]:  # It stands open.
        depth = int(tilt.argmax())
        back = directions[depth, 0] * directions[2, 0] if tilt.max() < 0.99 else behind[depth]
    elif pieces.bounds[1, 2] - box[1, 2] > 0.2 * whole[2]:  # Something rises behind it.
        depth = int(abs(behind[:2]).argmax())
        back = behind[depth]
    else:
        depth = int(extent[:2].argmin())
        sides = np.bincount(facing(pieces), minlength=4)[2 * depth : 2 * depth + 2]
        back = sides[1] - sides[0]
    rear = _AXES[depth] * (1 if back >= 0 else -1)
    return "revolute", np.cross(_Z, rear), centre + (rear - _Z) * extent / 2


def _spindle(main: int, extent: np.ndarray, pieces: Pieces, level: bool) -> np.ndarray:
    """The axis about which a piece is round, or else along which it is mounted."""
    normals = pieces.means[main, NN].reshape(3, 3)
    if level:
        lengths, directions = np.linalg.eigh(spread(pieces)[main, :2, :2])
        if lengths[0] < 0.7 * lengths[1] and abs(directions[:, 0]).max() < 0.99:
            return np.append(directions[:, 0], 0)
        return _AXES[abs(np.log(extent[1::-1] / extent[2])).argmin()]
    round_about = roundness(pieces)[main]
    if round_about.min() < 0.4 * np.median(round_about):
        return _AXES[round_about.argmin()]
    seen = pieces.seen[main]
    one_sided = abs(seen @ SIDES) * [1, 1, 0.5] / (extent.prod() / extent)
    return _AXES[(one_sided + normals.diagonal() - extent / extent.max()).argmax()]
