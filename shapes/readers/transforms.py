"""Matrices from the translation, rotation and scale that a file gives."""

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import Unreadable


def compose(translation: np.ndarray, rotation: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """[K, 4, 4] that scale, turn by quaternions [K, 4] written x, y, z, w, and then move."""
    if not np.isfinite(rotation).all():
        raise Unreadable("a transform in its scene is not finite")
    turns = Rotation.from_quat(np.where(rotation.any(1, keepdims=True), rotation, [0, 0, 0, 1]))
    matrices = np.tile(np.eye(4), (len(rotation), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = turns.as_matrix() * scale[:, None], translation
    return matrices
