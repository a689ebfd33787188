"""Lit, textured pictures of a mesh or cloud, with no graphics driver. They are deterministic."""

from collections.abc import Sequence

import numpy as np

from ..cloud import Cloud
from ..geometry import Scene, Surfels
from . import raster

#: A turn about the up axis from the front, and a rise above the level, in degrees.
Camera = tuple[float, float]

SIDE = 224
_FILL = 0.86
#: A surfel's radius, in spacings, and its least and greatest in pictures.
_OVERLAP, _LEAST_RADIUS, _MOST_RADIUS = 2.3, 1 / 130, 1 / 14


def around(count: int = 4) -> list[Camera]:
    return [(30 + 360 * index / count, 25) for index in range(count)]


def render_views(cloud: Cloud, cameras: Sequence[Camera] = (), side: int = SIDE) -> np.ndarray:
    """uint8 [views, side, side, 3] on white, of a cloud that was loaded with its scene."""
    if cloud.scene is None:
        raise ValueError("The cloud was loaded without its scene.")
    return render_scene(cloud.scene, cloud.rotation, cameras or around(), side)


def render_scene(
    scene: Scene, rotation: np.ndarray, cameras: Sequence[Camera], side: int
) -> np.ndarray:
    views = np.full((len(cameras), side, side, 3), 255, np.uint8)
    for view, (turn, rise) in zip(views, np.radians(cameras), strict=True):
        right = np.array([np.cos(turn), np.sin(turn), 0])
        away = np.array([-right[1] * np.cos(rise), right[0] * np.cos(rise), -np.sin(rise)])
        axes = (np.array([right, np.cross(away, right), away]) @ rotation).astype(np.float32)
        if isinstance(scene, Surfels):
            seen, scale = raster.project(scene.vertices, axes, side, _FILL)
            radius = np.clip(_OVERLAP * scene.spacing * scale / side, _LEAST_RADIUS, _MOST_RADIUS)
            picture, depth = raster.splat(seen, scene.colors, radius * side, side)
            raster.finish(picture, depth, 0.5 * radius * side, view)
        else:
            seen, _ = raster.project(scene.vertices, axes, 2 * side, _FILL)
            depth, shown = raster.rasterise(scene, seen, 2 * side)
            raster.finish(raster.shade(scene, seen, depth, shown), depth[0], 0.0, view)
    return views
