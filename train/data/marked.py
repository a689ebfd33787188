"""The pieces of marked meshes, cut once and kept on disk, with the part that each belongs to."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ...common.atomic import replacing
from ...corpus.marked import UNSURE, MarkedMesh, read_marks
from ...corpus.synthetic.meshes import generate_marked
from ...geometry.parts.pieces import Pieces, find_pieces, overlap, padded, shared_volume, volume
from ...shapes.geometry import Triangles
from ..stages import PiecesStage

MARKS = Path(__file__).parents[1] / "marks.toml"
BODY, IGNORED = -1, -2
_STRETCH = 0.3


class Example(NamedTuple):
    kind: str
    #: "train" or "validation" for a real mesh, or else "generated".
    split: str
    pieces: Pieces
    #: Of each part.
    names: list[str]
    #: For each piece, its part's index, `BODY` or `IGNORED`.
    owners: np.ndarray


class MarkedMeshes:
    """Those of `marks.toml` outside its test split, and generated ones."""

    def __init__(self, corpus: Path, stage: PiecesStage) -> None:
        self.stage, self._sources = stage, corpus / stage.corpus
        self._marks = [m for m in read_marks(MARKS) if m.split != "test"] if stage.corpus else []
        for marks in self._marks:
            marks.locate(self._sources)
        self.digest = _digest(self._marks)

    def examples(self, seed: int, folder: Path) -> list[Example]:
        key = _digest((self.digest, self.stage.generated, self.stage.variants, seed))
        if not (cache := folder / f"pieces-{key[:16]}.npz").exists():
            with replacing(cache) as draft:
                _write(list(tqdm(self._cut(seed), "cutting")), draft)
        return _read(cache)

    def _cut(self, seed: int) -> Iterator[Example]:
        rng = np.random.default_rng(seed)
        for marks in self._marks:
            copies = self.stage.variants if marks.parts else min(self.stage.variants, 3)
            yield from _examples(marks.load(self._sources), marks.split, copies, rng)
        for marked in generate_marked(self.stage.generated, seed):
            yield from _examples(marked, "generated", 1, rng)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _write(examples: list[Example], path: Path) -> None:
    columns = list(zip(*((*each.pieces, each.owners) for each in examples), strict=True))
    lengths = [list(map(len, column)) for column in columns]
    labels = json.dumps([(each.kind, each.split, each.names) for each in examples])
    np.savez(path, *map(np.concatenate, columns), lengths=lengths, labels=labels)


def _read(path: Path) -> list[Example]:
    with np.load(path) as stored:
        ends, labels = stored["lengths"].cumsum(1), json.loads(stored["labels"].item())
        columns = [np.split(stored[f"arr_{i}"], each[:-1]) for i, each in enumerate(ends)]
    return [
        Example(kind, split, Pieces(*arrays), names, owned)
        for (kind, split, names), *arrays, owned in zip(labels, *columns, strict=True)
    ]


def _examples(
    marked: MarkedMesh, split: str, copies: int, rng: np.random.Generator
) -> Iterator[Example]:
    """The mesh as it is, then stretched, and every third time without its colours."""
    cloud, names = marked.cloud(), [part.name for part in marked.parts]
    if not isinstance(scene := cloud.scene, Triangles):
        return
    boxes = np.reshape([cloud.box_from_file_frame(part.box) for part in marked.parts], (-1, 2, 3))
    grey = np.zeros_like(scene.materials)
    grey["red"] = grey["green"] = grey["blue"] = 0.72
    grey["opacity"] = 1
    for copy in range(copies):
        stretch = np.exp(rng.uniform(-_STRETCH, _STRETCH, 3) * (copy > 0 or split == "generated"))
        if rng.random() < 0.6:
            stretch[:] = stretch[[0, 0, 2]] if "wheel" not in names else 1
        shown = scene._replace(materials=grey) if copy % 3 == 2 else scene
        pieces = find_pieces(shown, np.diag(stretch))
        # The marks' boxes would be loose in a frame that has been turned.
        if pieces and (pieces.turn[0, 0] == 1 or not names):
            yield Example(marked.kind, split, pieces, names, owners(pieces, boxes * stretch, names))


def owners(pieces: Pieces, boxes: np.ndarray, names: list[str]) -> np.ndarray:
    """Each piece belongs to the smallest part whose box holds it."""
    if not names:
        return np.full(len(pieces.boxes), BODY)
    own, boxes = padded(pieces.boxes, pieces.size)[:, None], padded(boxes, pieces.size)
    slack = np.array([[-1], [1]]) * 0.003 * pieces.size
    holds = shared_volume(own, boxes + slack) > 0.9 * volume(own)
    found = np.where(holds, volume(boxes), np.inf).argmin(1)
    unsure = np.array([name == UNSURE for name in names])[found]
    near_miss = overlap(own, boxes).max(1) > 0.5
    return np.select([holds.any(1) & ~unsure, holds.any(1) | near_miss], [found, IGNORED], BODY)
