"""Euler angles, as URDF and ShapeLLM both write them."""

import numpy as np

from ..shapes.readers.transforms import compose


def rotation(angles: np.ndarray) -> np.ndarray:
    """Rz @ Ry @ Rx, for angles in radians about x, y and z."""
    quaternions = np.column_stack([np.diag(np.sin(angles / 2)), np.cos(angles / 2)])
    x, y, z = compose(np.zeros((3, 3)), quaternions, np.ones((3, 3)))[:, :3, :3]
    return z @ y @ x
