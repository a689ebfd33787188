"""Seeded clouds for the benchmarks."""

import os
from functools import cache
from pathlib import Path

import numpy as np

AWKWARD = ("outlier", "lidar", "sheet", "duplicates")


def _mesh_files():
    folder = os.environ.get("SHAPECHAT_DATA")
    files = Path(folder, "meshes").glob("*") if folder else []
    return sorted(file for file in files if file.suffix in (".glb", ".obj", ".ply", ".stl"))


def source():
    """Where the surfaces come from, in words."""
    return f"{len(_mesh_files())} real meshes" if _mesh_files() else "a generated mesh"


@cache
def _meshes():
    """Arrays of triangles [T, 3, 3]. Without real ones, a knobbly ring, which needs no trimesh."""
    if files := _mesh_files():
        import trimesh

        return [np.asarray(trimesh.load_mesh(file).triangles) for file in files]
    u, v = np.meshgrid(*[np.linspace(0, 2 * np.pi, 65)] * 2)
    tube = 0.3 + 0.1 * np.sin(5 * u) * np.cos(3 * v)
    radius = 1 + tube * np.cos(v)
    grid = np.stack([radius * np.cos(u), radius * np.sin(u), tube * np.sin(v)], 2)
    halves = [(corner, grid[1:, :-1], grid[:-1, 1:]) for corner in (grid[:-1, :-1], grid[1:, 1:])]
    return [np.concatenate([np.stack(half, 2).reshape(-1, 3, 3) for half in halves])]


def _surface(size, seed):
    random = np.random.default_rng(seed)
    triangles = _meshes()[seed % len(_meshes())]
    corner, edges = triangles[:, 0], triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    faces = random.choice(len(areas), size, p=areas / areas.sum())
    weights = random.random((size, 2, 1))
    weights = np.where(weights.sum(1, keepdims=True) > 1, 1 - weights, weights)
    return corner[faces] + (weights * edges[faces]).sum(1)


def _lidar(size, random):
    """64 beams from 1.8 m up, sweeping a street 16 m wide and 160 m long, in firing order."""
    pitch = np.radians(np.linspace(-25, 3, 64))[np.arange(size) % 64]
    yaw = np.linspace(0, 2 * np.pi, size)
    rays = np.stack([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), np.sin(pitch)], 1)
    nearness = np.max([abs(rays[:, 0]) / 80, abs(rays[:, 1]) / 8, -rays[:, 2] / 1.8], axis=0)
    return rays * (1 / nearness + random.normal(0, 0.02, size))[:, None]


def cloud(kind, size, seed):
    """float32 [size, 3]. Successive seeds take successive meshes."""
    random = np.random.default_rng(seed)
    if kind == "lidar":
        points = _lidar(size, random)
    elif kind == "sheet":
        points = random.random((size, 3)) * [1, 1, 0]
    elif kind == "duplicates":  # Each point occurs about ten times, and one is a fifth of them all.
        points = _surface(size // 10, seed)[random.integers(size // 10, size=size)]
        points[random.random(size) < 0.2] = points[1]
    else:
        points = _surface(size, seed)
        if kind == "outlier":
            points[size // 2] += 10_000 * np.ptp(points)
    return np.ascontiguousarray(points, np.float32)
