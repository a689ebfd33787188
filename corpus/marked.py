"""Meshes whose parts are all marked, for training and scoring the piece head."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..geometry.results import Joint, Part
from ..shapes import Cloud
from ..shapes.errors import reading
from ..shapes.files.packing import borrow
from ..shapes.frames import TO_Z_UP
from ..shapes.geometry import Mesh
from ..shapes.load import to_cloud
from ..shapes.readers import read
from ..shapes.render.scene import to_scene
from .objects import CorpusError
from .splits import part_split

#: The name of a box within which the marks say nothing.
UNSURE = "unsure"
#: Marks give positions in these fractions of the object's width, depth and height.
STEPS = 10_000
TEST_AUTHORS = ("Kator Legaz", "eTeks")


class MarkedMesh(NamedTuple):
    kind: str
    #: With Z up.
    mesh: Mesh
    parts: list[Part]
    #: The names of parts that it has, but that no box could be drawn for.
    unplaced: tuple[str, ...] = ()

    def cloud(self, count: int = 64) -> Cloud:
        """With its scene, in which nothing tells one node from another."""
        cloud = to_cloud(self.mesh, count, "z", 0)
        return replace(cloud, scene=to_scene(self.mesh, cloud))


@dataclass(frozen=True)
class Marks:
    """One source file's entry in a table of marks."""

    file: str
    kind: str
    family: str
    author: str
    #: Each is a name and six `STEPS`, then for a known joint its type and axis.
    parts: list[list[Any]]
    unplaced: tuple[str, ...] = ()
    #: How its catalogue shows it: a rotation's nine numbers, and the size that it is stretched to.
    turn: list[float] | None = None
    size: list[float] | None = None
    up: str = "y"

    @property
    def split(self) -> str:
        """The test split has `part_test_families`, and whole authors besides."""
        return "test" if self.author in TEST_AUTHORS else part_split(self.family)

    def locate(self, sources: Path) -> Path:
        if not (sources / self.file).is_file():
            raise CorpusError(f"{sources} lacks the marked mesh {self.file}.")
        return sources / self.file

    def load(self, sources: Path) -> MarkedMesh:
        path = self.locate(sources)
        with reading(self.file):
            mesh = read(borrow(path))
        assert isinstance(mesh, Mesh)
        mesh = moved(mesh, TO_Z_UP[self.up] @ np.reshape(self.turn or np.eye(3), (3, 3)))
        bounds = to_cloud(mesh, 64, "z", 0).bounds
        if self.size:
            stretch = self.size / np.ptp(bounds, axis=0).clip(min=1e-9)
            mesh, bounds = moved(mesh, np.diag(stretch)), bounds * stretch
        parts = [_part(bounds, *row) for row in self.parts]
        return MarkedMesh(self.kind, mesh, parts, tuple(self.unplaced))


def read_marks(path: Path) -> Iterator[Marks]:
    for author, files in tomllib.loads(path.read_text(encoding="utf-8")).items():
        for file, entry in files.items():
            yield Marks(file, **{"family": file, "parts": []} | entry, author=author)


def moved(mesh: Mesh, matrix: np.ndarray) -> Mesh:
    placement = np.eye(4)
    placement[:3, :3] = matrix
    primitives = [replace(p, placements=placement @ p.placements) for p in mesh.primitives]
    return Mesh(primitives)


def _part(bounds: np.ndarray, name: str, steps: list[int], *motion: Any) -> Part:
    """The marks give no joint an origin."""
    box = bounds[0] + np.reshape(steps, (2, 3)) / STEPS * np.ptp(bounds, axis=0)
    joint = Joint(motion[0], np.eye(3)["xyz".index(motion[1])].tolist(), []) if motion else None
    return Part(name, box.ravel().tolist(), joint=joint)
