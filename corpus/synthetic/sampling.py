"""Turns a sketch into a coloured, normalised cloud and its parts."""

import numpy as np
from numpy.typing import NDArray

from ..objects import CorpusPart
from .sketch import Sketch

POINTS = 2048


def sample(sketch: Sketch) -> tuple[NDArray[np.float32], tuple[CorpusPart, ...]]:
    rng = np.random.default_rng(sketch.random.getrandbits(64))
    pieces = sketch.pieces
    triangles = np.concatenate([piece.triangles for piece in pieces])
    owners = np.repeat(np.arange(len(pieces)), [len(piece.triangles) for piece in pieces])
    edges = triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    chosen = rng.permutation(
        np.repeat(np.arange(len(areas)), rng.multinomial(POINTS, areas / areas.sum()))
    )
    u, v = rng.random((2, POINTS, 1))
    outside = u + v > 1
    xyz = (
        triangles[chosen, 0]
        + abs(outside - u) * edges[chosen, 0]
        + abs(outside - v) * edges[chosen, 1]
    )
    centre = xyz.mean(0)
    radius = np.linalg.norm(xyz - centre, axis=1).max()
    xyz = (xyz - centre) / radius

    part_of = np.array([piece.part for piece in pieces])[owners]
    parts = []
    for index, (name, joint) in enumerate(sketch.parts):
        on_part = part_of == index
        corners = triangles[on_part].reshape(-1, 3)
        box = (np.array([corners.min(0), corners.max(0)]) - centre) / radius
        parts.append(CorpusPart(name, joint, box.astype(np.float32), on_part[chosen]))
    rgb = _colours(sketch, xyz, owners[chosen], rng)
    return np.concatenate([xyz, rgb], axis=1, dtype=np.float32), tuple(parts)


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
