"""A 3D file on its way into a corpus."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..geometry.grasps import find_grasps
from ..geometry.measurements import measure
from ..geometry.words import significant
from ..shapes import Cloud
from ..shapes.errors import reading
from ..shapes.files.packing import borrow
from ..shapes.geometry import Mesh, Points
from ..shapes.load import to_cloud
from ..shapes.readers import read
from ..shapes.render.scene import to_scene
from ..shapes.render.views import render_views
from .objects import MEASURED, CorpusObject, QuantisedCloud
from .signature import signature
from .views import save_views

#: In the unit ball. A part's surface lies on its box, so rounding alone would leave half of it out.
_BOX_MARGIN = 0.005


def read_file(path: Path) -> Mesh | Points:
    return read(borrow(path))


def _measured(cloud: Cloud) -> dict[str, float]:
    found = measure(cloud)
    values = {name: getattr(found, name) for name in MEASURED}
    grasps = find_grasps(cloud, found.center_of_mass, [])
    values["grasp_width_m"] = grasps[0].width_m if grasps else None
    return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True, eq=False, slots=True)
class ShapeFile:
    #: What is known beforehand. Any boxes are in the file's own axes and units.
    item: CorpusObject
    path: Path
    #: The split that it must go to, if any.
    split: str | None = None
    #: The file's up axis; None follows the format's convention.
    up: str | None = None
    #: [3, 3], which multiplies the rows of the normalised cloud.
    turn: np.ndarray | None = None
    reader: Callable[[Path], Mesh | Points] = read_file
    #: False takes the item's own units, even None, in place of the file's.
    reads_units: bool = True

    def sample(
        self, count: int, seed: int, corpus: Path | None, side: int
    ) -> tuple[CorpusObject, np.ndarray]:
        """The object with its cloud, and its shape's signature. Raises `ShapeError`.

        Its views are kept in `corpus`, if that is given, `side` pixels wide, and it is measured.
        """
        with reading(self.path.name):
            shape = self.reader(self.path)
            cloud, mark = to_cloud(shape, count, self.up, seed), signature(shape)
            scene = to_scene(shape, cloud) if corpus else None
        size, measured = cloud.upright_size, None
        if not self.reads_units:
            cloud = replace(cloud, units=self.item.units, declared_metres=None)
        if self.turn is not None:
            cloud = cloud.turned(self.turn.T)
            size = np.ptp(cloud.points[:, :3], axis=0) * cloud.radius
        if corpus:
            cloud = replace(cloud, scene=scene)
            save_views(corpus, self.item.id, render_views(cloud, side=side))
            measured = _measured(cloud)
        xyz = cloud.points[:, :3]
        placed = [part for part in self.item.parts if part.box is not None]
        boxes = np.reshape([cloud.box_from_file_frame(p.box) for p in placed], (-1, 2, 3)).round(4)
        owners = np.zeros(count, np.min_scalar_type(len(boxes)))
        # The smallest box comes last, so that a handle is not lost in its door.
        for index in np.argsort(-(np.ptp(boxes, axis=1) + 2 * _BOX_MARGIN).prod(1), kind="stable"):
            low, high = boxes[index]
            owners[((low - _BOX_MARGIN <= xyz) & (xyz <= high + _BOX_MARGIN)).all(1)] = index + 1
        item = replace(
            self.item,
            parts=tuple(replace(part, box=box) for part, box in zip(placed, boxes, strict=True)),
            unplaced_parts=tuple(part for part in self.item.parts if part.box is None),
            has_color=cloud.has_color,
            size=[significant(length, 6) for length in size],
            units=cloud.units,
            measured=measured,
            cloud=QuantisedCloud.of(cloud.points, owners),
        )
        return item, mark
