"""Generated meshes whose parts are all marked."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from ...geometry.results import Joint, JointType, Part
from ...shapes.geometry import Corners, Mesh, Primitive
from ...shapes.modelling import Piece, around
from ..marked import MarkedMesh
from .rigs import JOINT, RIGS, Rig
from .sketch import BUILDERS

#: The builders of point clouds that leave no part unmarked.
_COMPLETE = (
    "cabinet, dresser, wardrobe, nightstand, desk, table, chair, sofa, stool, bed, shelf, bookcase,"
    " refrigerator, stove, door, window, toilet, laptop, monitor, speaker, bottle, bottle, jar,"
    " can, box, box, crate, barrel, chest, mug, mug, cup, bowl, vase, bucket, frying pan, toilet,"
    " flower pot, lamp, picture frame, radiator, ladder, book, ball, dice, fence, sign"
)
_OPEN_BACKS = 0.25


def generate_marked(count: int, seed: int = 0, kinds: Collection[str] = ()) -> Iterator[MarkedMesh]:
    """Each depends on its place and the seed alone."""
    turns = [(turn, kind, draw) for kind, (draw, weight) in RIGS.items() for turn in range(weight)]
    turns += [(0, kind, BUILDERS[kind][0]) for kind in _COMPLETE.split(", ")]
    turns = sorted((t for t in turns if not kinds or t[1] in kinds), key=lambda turn: turn[:2])
    for index in range(count):
        _, kind, draw = turns[index % len(turns)]
        s = Rig(f"marked/{seed}/{index}/{kind}")
        draw(s)
        if s.p(_OPEN_BACKS):
            _drop_backs(s)
        _roughen(s)
        s.turn(rz=s.pick(0, 90, 180, 270))
        yield _marked(kind, s)


def _drop_backs(s: Rig) -> None:
    """Modellers often leave out the side of a part that faces the body."""
    for piece in s.pieces:
        depths = piece.triangles[..., 1]
        shows = depths.min(1) < depths.max()
        if piece.part >= 0 and piece.paint != JOINT and shows.any():
            piece.triangles = piece.triangles[shows]


def _roughen(s: Rig) -> None:
    """Add what real meshes have and tidy ones lack: trim, labels, screws and odd colours."""
    drawn = [piece for piece in s.pieces if piece.paint != JOINT]
    size = np.ptp(np.concatenate([piece.triangles for piece in drawn]), axis=(0, 1)).max()
    for piece in s.random.sample(drawn, min(len(drawn), s.pick(0, 1, 3, 8))):
        centres = piece.triangles.mean(1)[:, s.n(0, 2)]
        band = centres > s.u(centres.min(), centres.max())
        if 0 < band.sum() < len(band):
            s.pieces.append(Piece(piece.triangles[band], s.plastic(), piece.part))
            piece.triangles = piece.triangles[~band]
    body = [piece for piece in drawn if piece.part < 0 or s.parts[piece.part][0] == "door"]
    for piece in s.random.choices(body, k=s.pick(0, 0, 1, 2, 5)) if body else ():
        corners = s.pick(*piece.triangles)
        x, y, z = np.average(corners, axis=0, weights=[s.u(0.1, 1) for _ in range(3)])
        sides = np.array([size * s.pick(s.u(0.004, 0.012), s.u(0.03, 0.2)) for _ in range(3)])
        sides = np.minimum(sides, np.ptp(corners, axis=0) / 2 + size * s.u(0.001, 0.004))
        s.box(around(x, sides[0]), around(y, sides[1]), around(z, sides[2]), s.plastic())
    if s.p(0.25):
        one, paints = s.pick(s.grey(), None), {}
        for piece in (piece for piece in s.pieces if piece.paint != JOINT):
            piece.paint = paints.setdefault((piece.paint, piece.part < 0), one or s.plastic())


def _marked(kind: str, s: Rig) -> MarkedMesh:
    drawn = [piece for piece in s.pieces if piece.paint != JOINT]
    markers = {piece.part: piece.triangles[0] for piece in s.pieces if piece.paint == JOINT}
    parts = []
    for index, (name, motion) in enumerate(s.parts):
        own = np.concatenate([p.triangles for p in drawn if p.part == index]).reshape(-1, 3)
        parts.append(Part(name, [*own.min(0).tolist(), *own.max(0).tolist()]))
        if index in markers:
            origin, tip, _ = markers[index]
            axis = (tip - origin) / np.linalg.norm(tip - origin)
            moves: JointType = "revolute" if motion == "revolute" else "prismatic"
            parts[-1] = replace(parts[-1], joint=Joint(moves, axis.tolist(), origin.tolist()))
    primitives = []
    for paint in dict.fromkeys(piece.paint for piece in drawn):
        xyz = np.concatenate([p.triangles for p in drawn if p.paint == paint]).reshape(-1, 3)
        corners = Corners(xyz, np.arange(len(xyz)).reshape(-1, 3))
        primitives.append(Primitive(corners, color=np.clip(paint.rgb, 0, 1)))
    return MarkedMesh(kind, Mesh(primitives), parts)
