"""Pictures of a cloud, for image models."""

import numpy as np

_ELEVATION = np.radians(25)
#: In pixels of a 112-pixel picture of 2,048 points, which just closes most surfaces.
_RADIUS = 2.2


def splat_views(points: np.ndarray, count: int = 4, side: int = 112) -> np.ndarray:
    """uint8 [count, side, side, 3]: a Z-up [N, 6] cloud on white, seen from around and above."""
    turns = np.radians(30) + np.arange(count) * 2 * np.pi / count
    return np.stack([_splat(points, turn, side) for turn in turns])


def _splat(points: np.ndarray, turn: float, side: int) -> np.ndarray:
    right = np.array([np.cos(turn), np.sin(turn), 0])
    away = np.array([-right[1], right[0], 0]) * np.cos(_ELEVATION) - [0, 0, np.sin(_ELEVATION)]
    seen = points[:, :3] @ np.stack([np.cross(away, right), right, away], axis=1)
    seen -= (seen.min(0) + seen.max(0)) / 2
    seen *= 0.43 * side / max(np.abs(seen[:, :2]).max(), 1e-9)

    radius = _RADIUS * side / 112 * np.sqrt(2048 / max(len(points), 2048))
    span = np.arange(-int(radius), int(radius) + 1)
    disc = (span[:, None] * side + span)[np.hypot(span[:, None], span) <= radius]
    rows, columns = (seen[:, :2] + side / 2).astype(np.intp).T
    # Painted from far to near, so the last point written to a pixel is the one that shows.
    order = np.argsort(-seen[:, 2], kind="stable")
    shown = np.full(side * side, len(points))
    shown[((rows * side + columns)[order, None] + disc).ravel()] = order.repeat(len(disc))

    depth = np.append(seen[:, 2] / side, 1)[shown].reshape(side, side)
    # Eye-dome lighting: a pixel darkens by how far it lies behind its neighbours.
    step = max(side // 56, 1)
    behind = sum(
        (depth - np.roll(depth, shift, axis)).clip(0.01, 0.15) - 0.01
        for shift in (-step, step)
        for axis in (0, 1)
    )
    light = np.exp(-2.5 * behind) * (0.9 - 0.5 * depth)
    colors = np.vstack([0.12 + 0.8 * points[:, 3:], np.ones(3)])[shown].reshape(side, side, 3)
    picture = np.where(depth[..., None] < 1, colors * light[..., None], 1)
    return (picture.clip(0, 1) * 255).astype(np.uint8)
