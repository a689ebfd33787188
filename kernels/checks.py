"""What the kernels accept. Every device raises the same errors."""

import torch
from torch import Tensor

COORDINATE_LIMIT = 2.0**60  # Up to here, squared distances are finite in float32.
MOST_POINTS = 2**29  # Up to here, offsets within one cloud fit in int32.


def _check_cloud(name: str, cloud: Tensor) -> None:
    if cloud.ndim != 3 or cloud.shape[2] < 3:
        raise ValueError(
            f"{name} must have shape [batch, {name}, channels] with x, y and z first, "
            f"not {list(cloud.shape)}"
        )
    if not cloud.is_floating_point():
        raise TypeError(f"{name} must be floating point, not {cloud.dtype}")


def check_points(points: Tensor, lengths: Tensor | None) -> None:
    """Check the shapes and types of a batch of clouds."""
    _check_cloud("points", points)
    batch, size, _ = points.shape
    if size == 0:
        raise ValueError("the clouds are empty")
    if size > MOST_POINTS:
        raise ValueError(f"a cloud may have at most {MOST_POINTS} points, not {size}")
    if lengths is not None:
        if lengths.shape != (batch,):
            raise ValueError(f"lengths must have shape [{batch}], not {list(lengths.shape)}")
        if lengths.is_floating_point() or lengths.dtype == torch.bool:
            raise TypeError(f"lengths must be integers, not {lengths.dtype}")


def check_queries(points: Tensor, queries: Tensor) -> None:
    """Check that `queries` go with `points`."""
    _check_cloud("queries", queries)
    if queries.shape[0] != points.shape[0]:
        raise ValueError(
            f"points have a batch of {points.shape[0]}, but queries of {queries.shape[0]}"
        )
    if queries.device != points.device:
        raise ValueError(f"points are on {points.device}, but queries on {queries.device}")


def check_amount(points: Tensor, name: str, amount: int) -> None:
    """Check a number of samples or neighbours."""
    _, size, channels = points.shape
    if amount < 1:
        raise ValueError(f"{name} must be at least 1, not {amount}")
    if amount > size:
        hint = "; channels go last, so the input may be transposed" if channels > size else ""
        raise ValueError(f"{name} is {amount}, but a cloud has only {size} points{hint}")


def check_start(points: Tensor, start: int) -> None:
    """Check the index of the first sample."""
    if not 0 <= start < points.shape[1]:
        raise ValueError(f"start must be from 0 to {points.shape[1] - 1}, not {start}")


def check_lengths(lengths: Tensor, needed: int, size: int) -> None:
    """Check that every cloud has from `needed` to `size` points. Waits for the device."""
    for cloud, length in enumerate(lengths.tolist()):
        if length > size:
            raise ValueError(f"lengths[{cloud}] is {length}, but points has room for only {size}")
        if length < 1:
            raise ValueError(f"lengths[{cloud}] is {length}, but a cloud cannot be empty")
        if length < needed:
            raise ValueError(f"cloud {cloud} has only {length} points, but {needed} are needed")


def bad_coordinates() -> ValueError:
    """The error for coordinates that cannot be measured."""
    return ValueError(f"coordinates must not be NaN, infinite or beyond {COORDINATE_LIMIT:.3g}")


def present(points: Tensor, lengths: Tensor | None) -> Tensor:
    """A mask [B, N] of the points that are not padding."""
    batch, size, _ = points.shape
    if lengths is None:
        return torch.ones(batch, size, dtype=torch.bool, device=points.device)
    return torch.arange(size, device=points.device) < lengths[:, None]


def can_wait(tensor: Tensor) -> bool:
    """Whether values can be read back, which they cannot while a CUDA graph is being captured."""
    return not (tensor.is_cuda and torch.cuda.is_current_stream_capturing())


def check_coordinates(points: Tensor, lengths: Tensor | None = None) -> None:
    """Check the values of float32 points. Waits for the device."""
    if not can_wait(points):
        return
    xyz = points[..., :3]
    if lengths is not None:
        xyz = xyz.where(present(points, lengths)[..., None], 0)
    if not torch.linalg.vector_norm(xyz, torch.inf).item() <= COORDINATE_LIMIT:
        raise bad_coordinates()
