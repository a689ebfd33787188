"""A mesh or a point cloud as one thing to touch: upright, in metres, about the cloud's centre."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ...shapes.cloud import Cloud
from ...shapes.geometry import Scene, Surfels
from .tree import areas, build_tree

_MOST_FITTED, _NEIGHBOURS = 20_000, 14


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def draw(weights: np.ndarray, count: int) -> np.ndarray:
    """Indices at even steps through the weights, which spreads them more evenly than chance."""
    totals = np.cumsum(weights)
    if not len(totals) or not totals[-1] > 0:
        return np.zeros(0, np.int64)
    return np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])


class Surface:
    """A point is a triangle of no size, so that the same tree serves both."""

    def __init__(self, cloud: Cloud, scene: Scene, metres: float) -> None:
        self._cloud, self._scale = cloud, cloud.radius * metres
        vertices = scene.vertices @ (cloud.rotation.T * self._scale).astype(np.float32)
        #: Between a cloud's points, and 0 for a mesh.
        self.spacing, self._neighbours = 0.0, None
        if isinstance(scene, Surfels):
            faces = np.arange(len(vertices), dtype=np.int32).repeat(3).reshape(-1, 3)
            self.spacing = scene.spacing * self._scale
            some = np.random.default_rng(0).permutation(len(vertices))[:_MOST_FITTED]
            self._neighbours = KDTree(vertices[some], balanced_tree=False)
        else:
            faces = scene.faces
        # A scene still has the stray triangles that the cloud's bounds leave out.
        self.tree = build_tree(vertices, faces, self.box_from_file_frame(cloud.bounds))

    def stops(self, thickness: float) -> bool:
        """Whether there is enough of it that a finger so thick could not pass through."""
        least = 1 if self._neighbours is None else _NEIGHBOURS
        return len(self.tree.corners) >= least and self.spacing <= thickness

    def box_from_file_frame(self, box: Any) -> np.ndarray:
        """[2, 3], a little larger so that it holds what lies on its faces."""
        return (self._cloud.box_from_file_frame(box) + np.array([[-0.01], [0.01]])) * self._scale

    def from_file_frame(self, xyz: np.ndarray) -> np.ndarray:
        return self._cloud.from_file_frame(xyz) * self._scale

    def to_file_frame(self, xyz: np.ndarray) -> np.ndarray:
        return self._cloud.to_file_frame(xyz / self._scale)

    def normals(self, rows: np.ndarray) -> np.ndarray:
        """Unit vectors [..., 3] to either side of those rows of the tree."""
        corners = self.tree.corners[rows].astype(np.float64)
        a, b, c = np.moveaxis(corners, -2, 0)
        if self._neighbours is None:
            return unit(np.cross(b - a, c - a))
        near = self._neighbours.data[self._neighbours.query(a, _NEIGHBOURS)[1]]
        near = near - near.mean(axis=-2, keepdims=True)
        return np.linalg.eigh(near.swapaxes(-1, -2) @ near)[1][..., 0]

    def sample(self, count: int, box: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Points spread evenly over it, or over the faces centred in `box`, and their rows."""
        corners = self.tree.corners
        within = np.array([[-np.inf] * 3, [np.inf] * 3]) if box is None else box
        rows = draw(areas(corners, within, float(self._neighbours is not None)), count)
        shares = np.random.default_rng(0).dirichlet(np.ones(3), len(rows))
        return np.einsum("nc,ncd->nd", shares, corners[rows]), rows
