"""Device functions that the Triton kernels share.

The kernels read a cloud as planes: all its x, then all y, then all z, so that loads coalesce.
They handle squared distances as int32 bits, which keep their order and reduce in one instruction.
Loops over run-time bounds use `while`, since `range` fails on them in Triton 3.6's interpreter.
"""

# Triton's compiler types this code; its Python signatures do not describe it.
# pyright: reportGeneralTypeIssues=false, reportOperatorIssue=false, reportArgumentType=false
# pyright: reportAttributeAccessIssue=false, reportAssignmentType=false, reportReturnType=false

import triton
import triton.language as tl

from ..checks import COORDINATE_LIMIT

_LIMIT = tl.constexpr(COORDINATE_LIMIT)
FAR = tl.constexpr(0x7FFFFFFF)  # Above the bits of every distance, and above every index.
CLOSED = tl.constexpr(-1)  # The gap of a point that cannot be chosen.


@triton.jit
def cloud_length(lengths: tl.tensor, cloud: tl.tensor, size: tl.tensor) -> tl.tensor:
    """The number of points in a cloud. `lengths` may be None."""
    length = size
    if lengths is not None:
        length = tl.load(lengths + cloud).to(tl.int32)
    return length


@triton.jit
def load_points(planes: tl.tensor, size: tl.tensor, index: tl.tensor, mask: tl.tensor) -> tl.tuple:
    """The (x, y, z) at `index`, or zeros where `mask` is false."""
    at = planes + index
    return tl.load(at, mask, 0.0), tl.load(at + size, mask, 0.0), tl.load(at + 2 * size, mask, 0.0)


@triton.jit
def flag_faults(rows: tl.tuple, fault: tl.tensor) -> None:
    """Set `fault`, unless it is None, if any of a tuple of (x, y, z) cannot be measured."""
    if fault is not None:
        fine = tl.full(rows[0][0].shape, True, tl.int1)
        for row in tl.static_range(len(rows)):
            for axis in tl.static_range(3):
                fine &= tl.abs(rows[row][axis]) <= _LIMIT
        tl.store(fault + tl.zeros(fine.shape, tl.int32), 1, ~fine)


@triton.jit(do_not_specialize=["size"])
def to_planes(
    points: tl.tensor,
    lengths: tl.tensor,
    planes: tl.tensor,
    fault: tl.tensor,
    size: tl.tensor,
    stride: tl.tensor,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Check [B, size, CHANNELS] points, and copy them to [B, 3, stride], padded with infinity."""
    blocks = stride // BLOCK
    cloud = (tl.program_id(0) // blocks).to(tl.int64)
    index = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    present = index < cloud_length(lengths, cloud, size)
    point = load_points(points, 1, (cloud * size + index) * CHANNELS, present)
    flag_faults((point,), fault)
    for axis in tl.static_range(3):
        padded = tl.where(present, point[axis], float("inf"))
        tl.store(planes + (3 * cloud + axis) * stride + index, padded)


@triton.jit
def load_row(rows: tl.tensor, row: tl.tensor) -> tl.tuple:
    """The (x, y, z) of a row of an [M, 3] array."""
    return tl.load(rows + 3 * row), tl.load(rows + 3 * row + 1), tl.load(rows + 3 * row + 2)


@triton.jit
def record_sample(
    planes: tl.tensor,
    size: tl.tensor,
    index: tl.tensor,
    samples: tl.tensor,
    centres: tl.tensor,
    step: tl.tensor,
) -> tl.tuple:
    """Write point `index` and its coordinates as sample `step`, and return the coordinates."""
    point = (
        tl.load(planes + index),
        tl.load(planes + size + index),
        tl.load(planes + 2 * size + index),
    )
    tl.store(samples + step, index)
    for axis in tl.static_range(3):
        tl.store(centres + 3 * step + axis, point[axis])
    return point


@triton.jit
def distance_bits(points: tl.tuple, point: tl.tuple) -> tl.tensor:
    """The bits of the squared distances between two (x, y, z) that broadcast together."""
    x, y, z = points[0] - point[0], points[1] - point[1], points[2] - point[2]
    return (x * x + y * y + z * z).to(tl.int32, bitcast=True)


@triton.jit
def pack(high: tl.tensor, low: tl.tensor) -> tl.tensor:
    """An int64 key that orders by `high`, then by `low`, which is not negative."""
    return high.to(tl.int64) << 32 | low.to(tl.int64)
