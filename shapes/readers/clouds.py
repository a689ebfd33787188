"""The points in a scene, as one cloud."""

from dataclasses import dataclass

import numpy as np

from ..colors import GREY
from ..geometry import Mesh, Points
from ..limits import MAX_POINTS, check
from ..sampling.areas import place
from .splats import from_splats
from .visibility import left_out


@dataclass
class Patch:
    xyz: np.ndarray
    placements: np.ndarray
    rgb: np.ndarray | None = None  # sRGB, from 0 to 1
    opacity: np.ndarray | None = None
    is_splats: bool = False


def merge(patches: list[Patch], mesh: Mesh) -> Mesh | Points:
    """A scene with both is its splats, or else its surfaces."""
    count = sum(len(patch.xyz) * len(patch.placements) for patch in patches)
    is_splats = any(patch.is_splats for patch in patches)
    if not count or (mesh.primitives and not is_splats):
        mesh.notes += left_out(count, "loose point")
        return mesh
    check(count, MAX_POINTS, "points with all its instances")

    def column(name: str, default: list[float] | float) -> np.ndarray | None:
        if all(getattr(patch, name) is None for patch in patches):
            return None
        copies = []
        for patch in patches:
            values = default if (own := getattr(patch, name)) is None else own
            shape = (len(patch.placements), len(patch.xyz), *np.shape(default))
            copies.append(np.broadcast_to(values, shape).reshape(-1, *np.shape(default)))
        return np.concatenate(copies).T

    xyz = np.concatenate([place(p.placements[:, None], p.xyz).reshape(-1, 3) for p in patches])
    rgb, opacity = column("rgb", [GREY] * 3), column("opacity", 1.0)
    points = Points(list(xyz.T), None if rgb is None else list(rgb))
    if is_splats:
        points = from_splats(points.xyz, points.rgb, opacity)
    elif opacity is not None:
        points.drop(opacity == 0, "transparent point")
    points.notes += mesh.notes + left_out(len(mesh.primitives), "mesh", "meshes")
    points.up, points.metres = mesh.up, mesh.metres
    return points
