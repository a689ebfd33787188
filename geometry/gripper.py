"""The parallel gripper that grasps are planned for, in metres.

Its frame has the origin midway between the contacts, x from the first contact to the second, z
along the approach, and y = z cross x. A frame is those axes as the rows of a matrix.
"""

from dataclasses import dataclass

import numpy as np

FINGER_THICKNESS, FINGER_WIDTH, FINGER_LENGTH = 0.010, 0.020, 0.050
#: Along y. Along x it overhangs the fully open fingers by `PALM_OVERHANG` on each side.
PALM_THICKNESS, PALM_OVERHANG = 0.050, 0.010
#: How far the tips go past the contacts, unless they would come within `GROUND_GAP` of the support.
TIP_REACH, GROUND_GAP = 0.010, 0.0005
#: Between each finger and its contact during the approach, if the opening allows.
CLEARANCE = 0.008


def frames(closing: np.ndarray, approach: np.ndarray) -> np.ndarray:
    """[..., 3, 3], from unit vectors at right angles."""
    return np.stack(np.broadcast_arrays(closing, np.cross(approach, closing), approach), axis=-2)


def boxes(low: tuple, high: tuple) -> np.ndarray:
    """[..., 2, 3], from two corners whose coordinates broadcast."""
    values = np.stack(np.broadcast_arrays(*low, *high), axis=-1)
    return values.reshape(*values.shape[:-1], 2, 3)


@dataclass(frozen=True)
class Gripper:
    opening: float = 0.08

    @property
    def palm_width(self) -> float:
        return self.opening + 2 * (FINGER_THICKNESS + PALM_OVERHANG)

    def gap(self, width: np.ndarray) -> np.ndarray:
        """Between the fingers while they approach contacts that are `width` apart."""
        return np.minimum(width + 2 * CLEARANCE, self.opening)

    def tip(self, frame: np.ndarray, width: np.ndarray, height: np.ndarray) -> np.ndarray:
        """The z of the fingertips, with the origin at `height` over the support.

        It is negative where the gripper cannot reach the contacts from above the support.
        """
        x, y, z = np.moveaxis(frame[..., 2], -1, 0)
        fingers = (self.gap(width) / 2 + FINGER_THICKNESS) * abs(x) + FINGER_WIDTH / 2 * abs(y)
        palm = (self.palm_width * abs(x) + PALM_THICKNESS * abs(y)) / 2 + FINGER_LENGTH * z
        room = height - GROUND_GAP - np.maximum(fingers, palm)
        return np.where(z > 1e-3, -1, np.clip(room / np.maximum(-z, 1e-9), -1, TIP_REACH))
