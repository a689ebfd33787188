"""What the viewer draws: the object, its points or its patches, with boxes around parts."""

import colorsys
from collections.abc import Sequence
from io import BytesIO
from itertools import product
from typing import Any

import numpy as np
import trimesh
from trimesh import creation
from trimesh.exchange.gltf import export_glb
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from ..serve import ModelInfo, Part
from ..serve.threads import on_temporary_thread
from ..shapes import Cloud, Upload, load_cloud
from ..shapes.colors import to_linear
from ..shapes.frames import TO_Z_UP
from ..shapes.render.preview import DOTS, preview_glb

Color = tuple[int, int, int]

_PART_COLORS: list[Color] = [
    (0, 122, 255),
    (255, 0, 140),
    (0, 200, 90),
    (255, 190, 0),
    (150, 60, 255),
    (0, 205, 220),
]
_EDGE_RADIUS = 0.005
_IN_NO_PATCH = 0.7
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def part_colors(parts: Sequence[Part]) -> dict[str, Color]:
    """A colour for each name."""
    names = sorted({part.name for part in parts})
    return {name: _PART_COLORS[index % len(_PART_COLORS)] for index, name in enumerate(names)}


class Scene:
    def __init__(self, upload: Upload, up: str | None) -> None:
        self._glb = preview_glb(upload, up)
        #: The preview is centred and scaled as this cloud is.
        self.cloud = load_cloud(upload, DOTS, up=up)

    def glb(self, parts: Sequence[Part] = ()) -> bytes:
        if not parts:
            return self._glb
        scene = trimesh.load_scene(BytesIO(self._glb), "glb", process=False)
        for name, color in part_colors(parts).items():
            boxes = [self._placed(part.box) for part in parts if part.name == name]
            edges: Any = trimesh.util.concatenate([bar for box in boxes for bar in _edges(box)])
            # Lit from within, a box keeps the colour of its entry in the legend.
            glow = to_linear(np.array(color) / 255)
            material = PBRMaterial(baseColorFactor=(0, 0, 0, 255), emissiveFactor=glow)
            edges.visual = TextureVisuals(material=material)
            scene.add_geometry(edges)
        return export_glb(scene, include_normals=False)

    def _placed(self, box: Sequence[float]) -> np.ndarray:
        """A box in the file's frame, as its least and greatest corners in the viewer's."""
        return np.sort(self.cloud.box_from_file_frame(box) @ TO_Z_UP["y"], axis=0)


def _edges(box: np.ndarray) -> list[trimesh.Trimesh]:
    """Twelve thin bars, since web viewers draw lines a pixel wide."""
    bars = []
    for axis, sides in product(range(3), product((0, 1), repeat=2)):
        across = [other for other in range(3) if other != axis]
        bar = box.copy()
        bar[:, across] = box[sides, across]
        bars.append(creation.box(bounds=bar + np.array([[-_EDGE_RADIUS], [_EDGE_RADIUS]])))
    return bars


def points_scene(upload: Upload, up: str | None, info: ModelInfo) -> Scene:
    cloud = load_cloud(upload, info.points, up=up)
    return _dotted(cloud, cloud.points[:, :3], cloud.points[:, 3:])


def patches_scene(upload: Upload, up: str | None, info: ModelInfo) -> Scene:
    """The encoder's first view, with a hue for each patch and its centre black."""
    cloud = load_cloud(upload, info.points, up=up)
    xyz = cloud.points[: info.view_points, :3]
    patches = on_temporary_thread(_patches, xyz, info.groups, info.group_size)
    hues = [colorsys.hsv_to_rgb(i * _GOLDEN_RATIO % 1, 0.75, 0.85) for i in range(info.groups)]
    rgb = np.full(xyz.shape, _IN_NO_PATCH)
    # Patches overlap. Painting from the rim inwards gives a point to the one it is deepest in.
    for ring in patches.T[::-1]:
        rgb[ring] = hues
    rgb[patches[:, 0]] = 0
    return _dotted(cloud, xyz, rgb)


def _patches(xyz: np.ndarray, count: int, size: int) -> np.ndarray:
    """Indices [count, size], each row starting at its centre."""
    # Imported late, so that the page comes up without waiting for torch.
    import torch

    from ..kernels.fps import farthest_point_sample
    from ..kernels.knn import knn

    points = torch.tensor(xyz)[None]
    return knn(points, points[:, farthest_point_sample(points, count)[0]], size)[0].numpy()


def _dotted(cloud: Cloud, xyz: np.ndarray, rgb: np.ndarray) -> Scene:
    np.savez(file := BytesIO(), xyz=cloud.to_file_frame(xyz), rgb=rgb)
    return Scene(Upload("points.npz", file.getvalue()), cloud.up)
