"""Random Z-up objects, in metres, whose measurements are known exactly."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from shapechat.geometry.measurements import measure
from shapechat.shapes import load_cloud


@dataclass
class Known:
    mesh: trimesh.Trimesh
    volume_l: float
    capacity_l: float
    center: np.ndarray
    #: What a scanner can reach, where shells overlap.
    skin: trimesh.Trimesh | None = None

    @property
    def tipping_degrees(self):
        xyz = self.mesh.vertices
        feet = xyz[xyz[:, 2] < xyz[:, 2].min() + 1e-9]
        reach = -ConvexHull(feet[:, :2] - self.center[:2]).equations[:, 2].max()
        return np.degrees(np.arctan2(max(reach, 0), self.center[2] - feet[0, 2]))


def turned(profile, sections=48):
    return trimesh.creation.revolve(np.array(profile, float), sections=sections)


def whole(mesh, capacity=0.0):
    return Known(mesh, mesh.volume * 1000, capacity * 1000, mesh.center_mass)


def vessel(radii, heights, wall, sections=48):
    inner = [(r - wall, max(z, wall)) for r, z in zip(radii, heights, strict=True)]
    mesh = turned([(0, 0), *zip(radii, heights, strict=True), *inner[::-1], (0, wall)], sections)
    return whole(mesh, turned([(0, wall), *inner, (0, heights[-1])], sections).volume)


def union(boxes, capacity=0.0):
    """Of boxes that may overlap, each its own shell. Their planes cut space into exact cells."""
    boxes = np.array(boxes, float)
    planes = [np.unique(boxes[..., axis]) for axis in range(3)]
    low, high = (
        np.stack(np.meshgrid(*(p[part] for p in planes)), -1).reshape(-1, 3)
        for part in (slice(-1), slice(1, None))
    )

    def holds(xyz):
        return ((xyz[:, None] > boxes[:, 0]) & (xyz[:, None] < boxes[:, 1])).all(2).any(1)

    full = holds((low + high) / 2)
    low, high = low[full], high[full]
    volumes = (high - low).prod(1)
    mesh, skin = (
        trimesh.util.concatenate([trimesh.creation.box(bounds=box) for box in some])
        for some in (boxes, np.stack([low, high], 1))
    )
    skin.update_faces(~holds(skin.triangles_center + 1e-7 * skin.face_normals))
    center = volumes @ (low + high) / 2 / volumes.sum()
    return Known(mesh, volumes.sum() * 1000, capacity * 1000, center, skin)


def block(u):
    return union([[(0, 0, 0), (u(0.03, 0.3), u(0.03, 0.3), u(0.03, 0.3))]])


def cone(u):
    radius, height = u(0.03, 0.1), u(0.05, 0.3)
    return whole(turned([(0, 0), (radius, 0), (radius * u(0.05, 1.4), height), (0, height)]))


def pipe(u):
    outer, height = u(0.04, 0.08), u(0.05, 0.2)
    inner = outer * u(0.5, 0.85)
    return whole(turned([(inner, 0), (outer, 0), (outer, height), (inner, height), (inner, 0)]))


def cup(u):
    radius = u(0.03, 0.05)
    return vessel([radius * u(0.7, 1), radius], [0, u(0.07, 0.13)], u(0.003, 0.007))


def bowl(u):
    radius, angles = u(0.06, 0.1), np.linspace(u(0.4, 0.6), np.pi / 2, 9)
    heights = (np.cos(angles[0]) - np.cos(angles)) * radius * u(0.7, 1)
    return vessel(radius * np.sin(angles), heights, u(0.006, 0.01))


def pan(u):
    radius = u(0.1, 0.15)
    return vessel([radius * u(0.85, 1), radius], [0, u(0.03, 0.07)], u(0.004, 0.008))


def bottle(u):
    radius, neck, height = u(0.03, 0.045), u(0.015, 0.02), u(0.18, 0.3)
    heights = height * np.array([0, u(0.5, 0.65), 0.8, 1])
    return vessel([radius, radius, neck, neck], heights, u(0.003, 0.005))


def tub(u):
    x, y, z, t = u(0.3, 0.6), u(0.2, 0.4), u(0.1, 0.3), u(0.008, 0.02)
    front = z * u(0.6, 1)
    walls = [[(0, 0, 0), corner] for corner in ((x, y, t), (x, t, front), (t, y, z))]
    walls += [[corner, (x, y, z)] for corner in ((x - t, 0, 0), (0, y - t, 0))]
    return union(walls, (x - 2 * t) * (y - 2 * t) * (front - t))


def chair(u):
    x, y, seat, top, leg, t = (
        *(u(0.4, 0.5), u(0.4, 0.5), u(0.4, 0.5)),
        *(u(0.8, 1), u(0.03, 0.06), u(0.03, 0.06)),
    )
    legs = [[(a, b, 0), (a + leg, b + leg, seat)] for a in (0, x - leg) for b in (0, y - leg)]
    return union([*legs, [(0, 0, seat - t), (x, y, seat)], [(0, y - t, seat - t), (x, y, top)]])


FAMILIES = (block, cone, pipe, cup, bowl, pan, bottle, tub, chair)


def make(family, rng):
    return family(lambda low, high: round(rng.uniform(low, high), 4))


def as_mesh(known, rng):
    return {"xyz": known.mesh.vertices, "faces": known.mesh.faces}


def as_damaged(known, rng):
    """Unwelded, with 1% of the faces missing, a third flipped and a tenth doubled."""
    mesh = known.mesh
    while len(mesh.faces) < 8000:
        mesh = mesh.subdivide()
    corners = mesh.triangles[rng.random(len(mesh.faces)) > 0.01]
    corners = np.concatenate([corners, corners[::10]])
    flipped = rng.random(len(corners)) < 1 / 3
    corners[flipped] = corners[flipped, ::-1]
    return {"xyz": corners.reshape(-1, 3), "faces": np.arange(corners.size // 3).reshape(-1, 3)}


def as_points(known, rng, count=16_000, noise=0.0):
    """`noise` is the deviation on each axis, as a share of the longest side."""
    xyz, _ = trimesh.sample.sample_surface(
        known.skin or known.mesh, count, seed=rng.integers(2**31)
    )
    return xyz + rng.normal(0, noise * known.mesh.extents.max(), xyz.shape)


def as_scan(known, rng):
    return as_points(known, rng, 100_000, 0.002)


def loaded(source, units="m", up="z"):
    return load_cloud(source, 2048, up=up, units=units, scene=True)


def measured(source, **options):
    return measure(loaded(source, **options))
