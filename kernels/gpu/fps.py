"""Farthest point sampling of an object-sized cloud, held in the registers of one block.

The cloud is a tuple of rows with one point a thread, so 10,000 points take 40 rows of 256 and not
the 16,384 slots of a single tensor. A step reads only the new sample's coordinates from memory.
"""

# Triton's compiler types this code; its Python signatures do not describe it.
# pyright: reportGeneralTypeIssues=false, reportOperatorIssue=false, reportArgumentType=false
# pyright: reportAttributeAccessIssue=false, reportAssignmentType=false, reportReturnType=false
# pyright: reportCallIssue=false

import triton
import triton.language as tl

from .primitives import CLOSED, FAR, cloud_length, distance_bits, flag_faults, load_points, pack

_WARP = tl.constexpr(32)


@triton.jit
def _warp_farthest(gap: tl.tensor, index: tl.tensor) -> tl.tuple:
    """[warps]: each warp's widest gap, and the lowest index that has it."""
    gap = gap.reshape(gap.shape[0] // _WARP, _WARP)
    widest = tl.max(gap, 1)
    return widest, tl.min(tl.where(gap == widest[:, None], index.reshape(gap.shape), FAR), 1)


@triton.jit
def _farthest(gap: tl.tensor, index: tl.tensor) -> tl.tuple:
    """The block's widest gap and the lowest index that has it, in every thread.

    Each warp reads all the warps' results and reduces them again. That passes through shared
    memory once, where two reductions over the block would four times.
    """
    warps: tl.constexpr = gap.shape[0] // _WARP
    widest, first = _warp_farthest(gap, index)
    if warps > 1:
        keys = tl.gather(pack(widest, first), tl.arange(0, gap.shape[0]) % warps, 0)
        widest, first = _warp_farthest((keys >> 32).to(tl.int32), keys.to(tl.int32))
    widest = widest[:, None].broadcast_to(warps, _WARP).reshape(gap.shape)
    return widest, first[:, None].broadcast_to(warps, _WARP).reshape(gap.shape)


@triton.jit
def _record(
    points: tl.tensor,
    strides: tl.tuple,
    chosen: tl.tensor,
    samples: tl.tensor,
    centres: tl.tensor,
    step: tl.tensor,
) -> tl.tuple:
    """Write the point that every thread has `chosen` as sample `step`, and return it."""
    lane = tl.arange(0, chosen.shape[0])
    point = load_points(points, strides[1], chosen * strides[0], True)
    tl.store(samples + step + lane, chosen, lane == 0)
    if centres is not None:
        for axis in tl.static_range(3):
            tl.store(centres + 3 * step + axis + lane, point[axis], lane == 0)
    return point


@triton.jit(do_not_specialize=["size", "count", "start"])
def sample_in_registers(
    points: tl.tensor,
    lengths: tl.tensor,
    samples: tl.tensor,
    centres: tl.tensor,
    fault: tl.tensor,
    size: tl.tensor,
    stride: tl.tensor,
    count: tl.tensor,
    start: tl.tensor,
    CHANNELS: tl.constexpr,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    """One program a cloud. ROWS * WIDTH is at least `size`, and ROWS at most 63.

    `points` are [B, size, CHANNELS], or [B, 3, stride] if CHANNELS is 0. `centres` may be None.
    """
    cloud = tl.program_id(0).to(tl.int64)
    if CHANNELS:
        points += cloud * size * CHANNELS
        strides = CHANNELS, 1
    else:
        points += cloud * 3 * stride
        strides = 1, stride
    samples += cloud * count
    if centres is not None:
        centres += cloud * count * 3
    length = cloud_length(lengths, cloud, size)

    lane = tl.arange(0, WIDTH)
    rows, gaps = (), ()
    for row in tl.static_range(ROWS):
        index = row * WIDTH + lane
        rows += (load_points(points, strides[1], index * strides[0], index < length),)
        gaps += (tl.where(index < length, FAR, CLOSED),)
    flag_faults(rows, fault)
    taken = tl.zeros((WIDTH,), tl.int64)  # Bit r of a lane: its point in row r is a sample.
    distinct = tl.zeros((WIDTH,), tl.int32)

    chosen, widest, step = distinct + start, distinct + FAR, 0
    while step < count:
        point = _record(points, strides, chosen, samples, centres, step)
        taken |= ((widest > 0) & (lane == chosen & (WIDTH - 1))).to(tl.int64) << (chosen // WIDTH)
        distinct += widest > 0
        narrowed, widest = (), tl.full((WIDTH,), CLOSED, tl.int32)
        widest_row = tl.zeros((WIDTH,), tl.int32)
        for row in tl.static_range(ROWS):
            gap = tl.minimum(gaps[row], distance_bits(rows[row], point))
            narrowed += (gap,)
            widest_row = tl.where(gap > widest, row, widest_row)
            widest = tl.maximum(widest, gap)
        gaps = narrowed
        widest, chosen = _farthest(widest, widest_row * WIDTH + lane)
        step += 1

    # Once only samples and their copies remain, each sample is the first point not yet taken.
    step = tl.max(distinct, 0)
    while step < count:
        free_row = tl.zeros((WIDTH,), tl.int32)
        for _ in range(ROWS):
            free_row += (taken >> free_row & 1).to(tl.int32)
        chosen = tl.min(free_row * WIDTH + lane, 0).broadcast_to(WIDTH)
        _record(points, strides, chosen, samples, centres, step)
        taken |= (lane == chosen % WIDTH).to(tl.int64) << (chosen // WIDTH)
        step += 1
