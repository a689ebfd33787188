"""The ways in which a real file may differ from a clean, upright cloud."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

Array = NDArray[np.float32]


def turn(angle: float, axis: str = "z") -> Array:
    """A rotation that multiplies rows."""
    return Rotation.from_euler(axis, angle).as_matrix().T.astype(np.float32)


def distortion(rng: np.random.Generator, askew_share: float) -> Array:
    """Stretch, perhaps mirror, and turn about Z, mostly by right angles as modellers do."""
    quarters = rng.uniform(0, 4) if rng.random() < askew_share else rng.integers(4)
    stretch = np.exp(rng.uniform(-0.17, 0.17, 3)) * [1 - 2 * rng.integers(2), 1, 1]
    return stretch[:, None].astype(np.float32) * turn(quarters * np.pi / 2)


def bend(xyz: Array, rng: np.random.Generator, amount: float) -> Array:
    """Move points along each axis by a smooth function of it, which keeps planes square."""
    bounds = np.array([(1.5, 4), (0, 2 * np.pi), (0, amount)])
    waves, phases, slopes = rng.uniform(bounds[:, :1], bounds[:, 1:], (3, 3)).astype(np.float32)
    return xyz + slopes / waves * np.sin(xyz * waves + phases)


def visible(xyz: Array, azimuth: float, elevation: float, grid: float = 22) -> NDArray[np.bool_]:
    """The points that a depth camera far off in that direction would see, `grid` pixels across."""
    across, depth, height = (xyz @ (turn(azimuth) @ turn(elevation, "x"))).T
    scale = (grid - 1) / max(np.sqrt(np.ptp(across) * np.ptp(height)), 0.2)
    columns, rows = (((v - v.min()) * scale).astype(np.intp) for v in (across, height))
    cells = rows * (columns.max() + 1) + columns
    nearest = np.full(cells.max() + 1, np.inf, np.float32)
    np.minimum.at(nearest, cells, depth)
    return depth < nearest[cells] + 1.2 / scale


def scanned(xyz: Array, rng: np.random.Generator, cameras: int) -> NDArray[np.bool_]:
    """What cameras spaced around the object, and somewhat above it, see between them."""
    azimuths = rng.uniform(0, 2 * np.pi) + np.arange(cameras) * 2 * np.pi / cameras
    elevation, grid = rng.uniform(0.05, 0.9), rng.uniform(14, 24)
    return np.any([visible(xyz, azimuth, elevation, grid) for azimuth in azimuths], axis=0)


def recolor(rgb: Array, rng: np.random.Generator) -> Array:
    """Other lighting, and sometimes other paint, so that colour alone names nothing."""
    chance = rng.random()
    if chance < 0.15:
        rgb = rgb[:, rng.permutation(3)]
    elif chance < 0.25:
        rgb = (0.6 + 0.5 * rgb[:, 1:2]) * rng.random(3, np.float32)
    gains = (rng.normal(1, 0.03, 3) * rng.normal(1, 0.12)).astype(np.float32)
    return (rgb * gains).clip(0, 1)


def nonsense(clouds: list[Array], rng: np.random.Generator) -> Array:
    """A cloud that is no one object: noise, or `clouds` as the furniture of a room."""
    count = len(clouds[0])
    if rng.random() < 0.4:
        xyz = rng.normal(size=(count, 3)) if rng.random() < 0.5 else rng.random((count, 3))
        if rng.random() < 0.3:
            xyz *= rng.random((count, 1)) ** (1 / 3) / np.linalg.norm(xyz, axis=1, keepdims=True)
        rgb = rng.random((count, 3)) if rng.random() < 0.5 else clouds[0][:, 3:]
        return np.hstack([xyz * np.exp(rng.normal(0, 0.2, 3)), rgb], dtype=np.float32)
    room = np.array([*rng.uniform(3, 7, 2), rng.uniform(2, 3)])
    pieces = []
    for cloud in clouds:
        xyz = (cloud[:, :3] - [0, 0, cloud[:, 2].min()]) * rng.uniform(0.5, 1.2)
        pieces.append(np.hstack([xyz + room * [*rng.uniform(0.15, 0.85, 2), 0], cloud[:, 3:]]))
    for axis, side in [(2, 0), (0, 0), (1, 0), (0, 1), (1, 1), (2, 1)][: rng.integers(7)]:
        xyz = rng.random((count * rng.integers(1, 4), 3)) * room
        xyz[:, axis] = side * room[axis]
        pieces.append(np.hstack([xyz, np.broadcast_to(rng.uniform(0.3, 1, 3), xyz.shape)]))
    points = np.concatenate(pieces, dtype=np.float32)
    return points[rng.choice(len(points), count, replace=False)]
