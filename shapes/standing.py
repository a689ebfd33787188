"""Finding the pose that a model gave an object, from the up axis in its reply."""

from .cloud import Cloud
from .frames import TO_Z_UP, stand_on, tightest_axes


def stood_on(cloud: Cloud, up: str) -> Cloud:
    """`cloud` must be loaded as the model loaded it, for its front to be the model's too."""
    if cloud.up_from in ("user", "file"):
        return cloud
    axes = tightest_axes(cloud.points[:, :3])
    for start in [cloud] if axes is None else [cloud.turned(axes), cloud]:
        for turn in TO_Z_UP.values():
            if (pose := start.turned(turn)).up == up:
                return pose
    # Another release sampled other points, and so found slightly other axes.
    return cloud.turned(stand_on(up, cloud.points[:, :3] @ cloud.rotation) @ cloud.rotation.T)
