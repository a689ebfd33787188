"""Matrices from translations, quaternions and scales."""

import numpy as np


def compose(translation: np.ndarray, rotation: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """[K, 4, 4] that scale, turn by quaternions [K, 4] written x, y, z, w, and then move."""
    length = np.linalg.norm(rotation, axis=1, keepdims=True)
    unit = rotation / np.where(length > 0, length, 1)
    axis, cosine = unit[:, None, :3], unit[:, None, 3:]
    twice = 2 * np.cross(axis, np.eye(3))
    turned_axes = np.eye(3) + cosine * twice + np.cross(axis, twice)
    matrices = np.tile(np.eye(4), (len(unit), 1, 1))
    matrices[:, :3, :3] = turned_axes.transpose(0, 2, 1) * scale[:, None]
    matrices[:, :3, 3] = translation
    return matrices
