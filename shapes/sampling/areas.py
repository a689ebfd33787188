"""Areas and bounds of a primitive in world space, without making a copy for each instance."""

from dataclasses import dataclass

import numpy as np

from ..errors import Unreadable
from ..geometry import Primitive, compact

_BLOCK = 1 << 14


@dataclass
class Measured:
    primitive: Primitive
    normals: np.ndarray  # [3, F], twice as long as the triangle's area; zero if it is not finite
    cofactors: np.ndarray  # [K, 3, 3], which carry such normals into the world
    areas: np.ndarray  # [K]
    boxes: np.ndarray  # [K, 2, 3]
    non_finite: int  # vertices

    def face_areas(self, instance: int) -> np.ndarray:
        return _lengths(self.cofactors[instance] @ self.normals)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...cf,...cf->...f", vectors, vectors))


def place(placements: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Apply matrices [..., 4, 4] to points [..., 3], with broadcasting."""
    return np.einsum("...ij,...j->...i", placements[..., :3, :3], xyz) + placements[..., :3, 3]


def measure(primitive: Primitive) -> Measured:
    for corners in (primitive.positions, primitive.colors, primitive.uv):
        if corners and not 0 <= corners.index.min() <= corners.index.max() < len(corners.values):
            raise Unreadable("a face refers to a vertex that is not in the file")
    if not np.isfinite(primitive.placements).all():
        raise Unreadable("a transform in its scene is not finite")
    rows, faces = compact(primitive.positions.index, len(primitive.positions.values))
    vertices = primitive.positions.values[rows]
    normals = np.empty((3, len(faces)))
    used = np.zeros(len(vertices), dtype=bool)
    for start in range(0, len(faces), _BLOCK):
        block = faces[start : start + _BLOCK].T.astype(np.intp, order="C")
        a, b, c = vertices.take(block, axis=0).astype(np.float64, copy=False)
        (ux, uy, uz), (vx, vy, vz) = (b - a).T, (c - a).T
        normal = np.array([uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx])
        length = _lengths(normal)
        real = np.isfinite(length) & (length > 0)
        normals[:, start : start + _BLOCK] = np.where(real, normal, 0)
        used[block if real.all() else block[:, real]] = True
    non_finite = 0
    if not normals.any(axis=0).all():
        non_finite = int((~np.isfinite(vertices[np.unique(faces)])).any(axis=1).sum())

    linear = primitive.placements[:, :3, :3]
    cofactors = np.cross(linear[:, [1, 2, 0]], linear[:, [2, 0, 1]])
    columns = np.compress(used, vertices, axis=0).T.astype(np.float64, order="C")
    areas, boxes = np.zeros(len(linear)), np.zeros((len(linear), 2, 3))
    step = max(_BLOCK // len(faces), 1)
    for start in range(0, len(linear) if used.any() else 0, step):
        some = slice(start, start + step)
        areas[some] = _lengths(cofactors[some] @ normals).sum(axis=1)
        turned = linear[some] @ columns
        boxes[some] = np.stack([turned.min(axis=2), turned.max(axis=2)], axis=1)
    boxes += primitive.placements[:, None, :3, 3]
    return Measured(primitive, normals, cofactors, areas, boxes, non_finite)
