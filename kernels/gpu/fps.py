"""Farthest point sampling of an object-sized cloud, held in the registers of one block.

The cloud is a tuple of rows with one point a thread, so 10,000 points take 40 rows of 256 and not
the 16,384 slots of a single tensor. A step reads only the new sample's coordinates from memory.
"""

# Triton's compiler types this code; its Python signatures do not describe it.
# pyright: reportGeneralTypeIssues=false, reportOperatorIssue=false, reportArgumentType=false
# pyright: reportAttributeAccessIssue=false, reportAssignmentType=false, reportReturnType=false

import triton
import triton.language as tl

from .primitives import CLOSED, FAR, cloud_length, distance_bits, load_points, record_sample


@triton.jit(do_not_specialize=["size", "count", "start"])
def sample_in_registers(
    planes: tl.tensor,
    lengths: tl.tensor,
    samples: tl.tensor,
    centres: tl.tensor,
    size: tl.tensor,
    count: tl.tensor,
    start: tl.tensor,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    """One program a cloud. ROWS * WIDTH is at least `size`, and ROWS at most 63."""
    cloud = tl.program_id(0).to(tl.int64)
    planes += cloud * 3 * size
    samples += cloud * count
    centres += cloud * count * 3
    length = cloud_length(lengths, cloud, size)

    lane = tl.arange(0, WIDTH)
    points, gaps = (), ()
    for row in tl.static_range(ROWS):
        index = row * WIDTH + lane
        points += (load_points(planes, size, index, index < length),)
        gaps += (tl.where(index < length, FAR, CLOSED),)
    taken = tl.zeros((WIDTH,), tl.int64)  # Bit r of a lane: its point in row r is a sample.

    chosen, step = start, 0
    while step < count:
        point = record_sample(planes, size, chosen, samples, centres, step)
        taken |= (lane == chosen % WIDTH).to(tl.int64) << (chosen // WIDTH)
        narrowed, lane_widest = (), tl.full((WIDTH,), CLOSED, tl.int32)
        for row in tl.static_range(ROWS):
            gap = tl.minimum(gaps[row], distance_bits(points[row], point))
            narrowed += (gap,)
            lane_widest = tl.maximum(lane_widest, gap)
        gaps = narrowed
        widest = tl.max(lane_widest, 0)

        first_row = tl.full((WIDTH,), ROWS, tl.int32)
        if widest > 0:
            for row in tl.static_range(ROWS - 1, -1, -1):
                first_row = tl.where(gaps[row] == widest, row, first_row)
        else:  # Only samples and their copies remain, so take the first point that is not taken.
            for row in tl.static_range(ROWS - 1, -1, -1):
                first_row = tl.where((taken >> row & 1) == 0, row, first_row)
        chosen = tl.min(first_row * WIDTH + lane, 0)
        step += 1
