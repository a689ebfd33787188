"""An object on its way into a corpus: where its shape is, and what is known about it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..shapes import Cloud
from ..shapes.cloud import TO_Z_UP
from ..shapes.errors import reading
from ..shapes.files.packing import borrow
from ..shapes.geometry import Mesh, Points
from ..shapes.load import to_cloud
from ..shapes.readers import read
from .shards import Packed, pack_object
from .signature import signature

JOINTS = ("revolute", "prismatic", "fixed")
#: In the unit ball. A part's surface lies on its box, so rounding alone would leave half of it out.
_BOX_MARGIN = 0.005


@dataclass(frozen=True, eq=False)
class PartLabel:
    name: str
    joint: str | None = None
    #: [corners, 3] in the file's own axes and units.
    corners: np.ndarray | None = None


def read_file(path: Path) -> Mesh | Points:
    return read(borrow(path))


@dataclass(frozen=True, eq=False, slots=True)
class Item:
    id: str
    family: str
    path: Path
    label: str | None = None
    caption: str | None = None
    parts: tuple[PartLabel, ...] = ()
    #: The split that it must go to, if any.
    split: str | None = None
    #: The file's up axis; None follows the format's convention.
    up: str | None = None
    #: [3, 3], which multiplies the rows of the normalised cloud.
    turn: np.ndarray | None = None
    reader: Callable[[Path], Mesh | Points] = read_file


def sample_item(item: Item, count: int, seed: int) -> tuple[Packed, np.ndarray]:
    """The object as a shard stores it, and its shape's signature. Raises `ShapeError`."""
    with reading(item.path.name):
        shape = item.reader(item.path)
        cloud = to_cloud(shape, count, item.up, seed)
        mark = signature(shape)
    points = cloud.points
    size = cloud.upright_size
    if item.turn is not None:
        points[:, :3] = points[:, :3] @ item.turn
        size = np.ptp(points[:, :3], axis=0) * cloud.radius
    parts, owner = _place_parts(item.parts, cloud)
    row = {"id": item.id, "label": item.label, "family": item.family, "has_color": cloud.has_color}
    row["size"] = [float(f"{side:.6g}") for side in size]
    unplaced = [{"name": p.name, "joint": p.joint} for p in item.parts if p.corners is None]
    extras = {"caption": item.caption, "parts": parts, "unplaced_parts": unplaced}
    return pack_object(row | {k: v for k, v in extras.items() if v}, points, owner), mark


def _place_parts(
    labels: tuple[PartLabel, ...], cloud: Cloud
) -> tuple[list[dict[str, Any]], np.ndarray]:
    """Rows for the body and each part that has a box, and the row that each point belongs to."""
    rows: list[dict[str, Any]] = [{"name": "body", "joint": None}]
    for label in labels:
        if label.corners is not None:
            corners = (label.corners - cloud.center) / cloud.radius @ TO_Z_UP[cloud.up].T
            box = np.round([corners.min(axis=0), corners.max(axis=0)], 4).tolist()
            rows.append({"name": label.name, "joint": label.joint, "bbox": box})
    xyz = cloud.points[:, :3]
    owner = np.zeros(len(xyz), np.min_scalar_type(len(rows)))
    boxes = {
        index: np.array(row["bbox"]) + np.array([[-_BOX_MARGIN], [_BOX_MARGIN]])
        for index, row in enumerate(rows[1:], 1)
    }
    # The smallest box comes last, so that a handle is not lost in its door.
    for index, box in sorted(boxes.items(), key=lambda pair: -np.ptp(pair[1], axis=0).prod()):
        owner[((box[0] <= xyz) & (xyz <= box[1])).all(axis=1)] = index
    return rows if boxes else [], owner
