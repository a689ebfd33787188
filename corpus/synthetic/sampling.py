"""Turns a sketch into a coloured, normalised cloud and its parts."""

import numpy as np

from ...shapes.geometry import Corners, Primitive
from ...shapes.sampling.areas import measure
from ...shapes.sampling.surface import draw_points
from ..objects import PartLabel, QuantisedCloud
from .sketch import Sketch

POINTS = 2048


def sample(sketch: Sketch) -> tuple[QuantisedCloud, tuple[PartLabel, ...]]:
    rng = np.random.default_rng(sketch.random.getrandbits(64))
    pieces = sketch.pieces
    triangles = np.concatenate([piece.triangles for piece in pieces])
    owners = np.repeat(np.arange(len(pieces)), [len(piece.triangles) for piece in pieces])
    corners = Corners(triangles.reshape(-1, 3), np.arange(3 * len(triangles)).reshape(-1, 3))
    ((xyz, _, faces, _),) = draw_points([measure(Primitive(corners))], POINTS, rng)
    order = rng.permutation(POINTS)
    xyz, chosen = xyz[order], faces[order]
    centre = xyz.mean(0)
    radius = np.linalg.norm(xyz - centre, axis=1).max()
    xyz = (xyz - centre) / radius

    part_of = np.array([piece.part for piece in pieces])[owners]
    parts = []
    for index, (name, joint) in enumerate(sketch.parts):
        own = triangles[part_of == index].reshape(-1, 3)
        parts.append(PartLabel(name, joint, ([own.min(0), own.max(0)] - centre) / radius))
    points = np.hstack([xyz, _colours(sketch, xyz, owners[chosen], rng)])
    return QuantisedCloud.of(points, (part_of[chosen] + 1).astype(np.uint8)), tuple(parts)


def _colours(
    s: Sketch, xyz: np.ndarray, owners: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    rgb = np.array([piece.paint.rgb for piece in s.pieces])[owners]
    printed = np.array([piece.paint.printed for piece in s.pieces])[owners]
    if printed.any():
        inks = [s.plastic().rgb for _ in range(s.n(2, 5))]
        for _ in range(s.n(3, 10)):
            reach = rng.uniform(0.06, 0.45, 3)
            if s.p(0.3):
                reach = np.array([9, 9, s.u(0.03, 0.2)])
            blotch = (((xyz - xyz[s.n(0, POINTS - 1)]) / reach) ** 2).sum(1) < 1
            rgb[printed & blotch & (rng.random(POINTS) < s.pick(1, 1, 0.5))] = s.pick(*inks)
    # Untextured models have flat colours; scans and textures have baked light and grain.
    if s.p(0.65):
        light = xyz @ [s.u(-0.12, 0.12), s.u(-0.12, 0.12), s.u(0, 0.25)]
        mottle = np.sin(xyz @ rng.normal(0, 7, 3)) * s.u(0, 0.1)
        rgb *= (s.u(0.75, 1) + light + mottle + rng.normal(0, s.u(0, 0.1), POINTS))[:, None]
    return rgb.clip(0, 1)
