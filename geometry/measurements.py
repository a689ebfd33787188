"""Size, volume, capacity and balance, of the whole mesh or cloud as it stands."""

import numpy as np

from ..shapes import Cloud
from ..shapes.geometry import Triangles
from .results import Measurements
from .solid.hull import tightest_box, tipping_degrees
from .solid.lattice import Solid
from .solid.mending import weld
from .solid.meshes import mesh_solid
from .solid.scans import bounds, scan_solid, tidy
from .words import significant

_LITRES = 1000.0
#: Noise adds about this many deviations to the distance between a scan's outermost points.
_FUZZ = 5


def measure(cloud: Cloud) -> Measurements:
    """`cloud` is loaded with its scene, and stands upright."""
    xyz, solid = _solid(cloud)
    center, tipping = None, None
    if solid.center is not None:
        center = cloud.to_file_frame(solid.center).tolist()
        tipping = round(tipping_degrees(xyz, solid.center, solid.noise), 1)
    if cloud.metres is None:
        return Measurements(center_of_mass=center, tipping_degrees=tipping)
    scale = cloud.radius * cloud.metres
    volume, capacity = (
        None if value is None else significant(value * scale**3 * _LITRES, 4)
        for value in (solid.volume, solid.capacity)
    )
    size, tightest = (
        [significant(max(side - _FUZZ * solid.noise, 0) * scale, 5) for side in sides]
        for sides in (np.ptp(bounds(xyz), axis=0), tightest_box(xyz))
    )
    return Measurements(size, tightest, volume, capacity, center, tipping)


def _solid(cloud: Cloud) -> tuple[np.ndarray, Solid]:
    """The upright vertices or points, and what they enclose."""
    if (scene := cloud.scene) is None:
        raise ValueError("The cloud was loaded without its scene.")
    if not isinstance(scene, Triangles):
        xyz, spacing = tidy(scene.vertices @ cloud.rotation.T)
        return xyz, scan_solid(xyz, spacing, bounds(xyz))
    # The scene still holds the faces that sampling dropped as outliers.
    kept = (cloud.bounds - cloud.center) / cloud.radius + [[-1e-4], [1e-4]]
    vertices, faces = weld(scene.vertices, scene.faces, kept)
    if not len(faces):
        return cloud.points[:, :3].astype(np.float64), Solid()
    xyz = vertices @ cloud.rotation.T
    return xyz, mesh_solid(xyz, faces, bounds(xyz))
