"""Exact farthest point sampling of a large cloud, in rounds that use the whole GPU.

The points are dealt out to tiles like cards, so each tile covers the whole cloud. In a round,
every tile narrows its gaps by the last round's samples and nominates its farthest few points. One
block then samples among the nominees alone. Gaps only shrink, so a nominee that still beats every
point left behind is the true farthest point; the round ends when none does. The first always does.
The idea of sampling among candidates under a bound is from NVIDIA's Kaolin.

A key is a gap's bits above index ^ FAR: the largest is the widest gap with the lowest index.
`progress` holds, for each cloud, how many samples the gaps reflect and how many there are.
"""

# Triton's compiler types this code; its Python signatures do not describe it.
# pyright: reportGeneralTypeIssues=false, reportOperatorIssue=false, reportArgumentType=false
# pyright: reportAttributeAccessIssue=false, reportAssignmentType=false, reportReturnType=false

import triton
import triton.language as tl

from .primitives import CLOSED, FAR, distance_bits, load_points, load_row, pack, record_sample

NOMINEES = tl.constexpr(8)  # From each tile.
_NOBODY = tl.constexpr(-(1 << 62))


@triton.jit(do_not_specialize=["slots", "count"])
def nominate(
    dealt: tl.tensor,
    gaps: tl.tensor,
    centres: tl.tensor,
    progress: tl.tensor,
    nominees: tl.tensor,
    bounds: tl.tensor,
    slots: tl.tensor,
    count: tl.tensor,
    TILES: tl.constexpr,
    CHUNK: tl.constexpr,
) -> None:
    """One program a tile. Its `slots`, a multiple of CHUNK, hold points tile, tile + TILES, ..."""
    program = tl.program_id(0).to(tl.int64)
    cloud, tile = program // TILES, tl.program_id(0) % TILES
    applied, filled = tl.load(progress + 2 * cloud), tl.load(progress + 2 * cloud + 1)
    if filled < count:
        dealt += program * 3 * slots
        gaps += program * slots
        centres += cloud * count * 3
        best = tl.full((CHUNK,), _NOBODY, tl.int64)
        runner_up = best
        first = 0
        while first < slots:
            slot = first + tl.arange(0, CHUNK)
            points = load_points(dealt, slots, slot, slot < slots)
            gap = tl.load(gaps + slot)
            step = applied
            while step < filled:
                gap = tl.minimum(gap, distance_bits(points, load_row(centres, step)))
                step += 1
            tl.store(gaps + slot, gap)
            key = pack(gap, (slot * TILES + tile) ^ FAR)
            runner_up = tl.maximum(runner_up, tl.minimum(best, key))
            best = tl.maximum(best, key)
            first += CHUNK

        for rank in tl.static_range(NOMINEES):
            top = tl.max(best, 0)
            tl.store(nominees + program * NOMINEES + rank, top)
            best = tl.where(best == top, _NOBODY, best)
        tl.store(bounds + program, tl.max(tl.maximum(best, runner_up), 0))


@triton.jit(do_not_specialize=["slots", "count"])
def elect(
    planes: tl.tensor,
    gaps: tl.tensor,
    samples: tl.tensor,
    centres: tl.tensor,
    progress: tl.tensor,
    nominees: tl.tensor,
    bounds: tl.tensor,
    stride: tl.tensor,
    slots: tl.tensor,
    count: tl.tensor,
    TILES: tl.constexpr,
) -> None:
    """One program a cloud: sample among its nominees for as long as that is exact."""
    cloud = tl.program_id(0).to(tl.int64)
    filled = tl.load(progress + 2 * cloud + 1)
    if filled < count:
        planes += cloud * 3 * stride
        gaps += cloud * TILES * slots
        samples += cloud * count
        centres += cloud * count * 3
        bound = tl.maximum(tl.max(tl.load(bounds + cloud * TILES + tl.arange(0, TILES)), 0), 0)
        keys = tl.load(nominees + cloud * TILES * NOMINEES + tl.arange(0, TILES * NOMINEES))
        gap, order = (keys >> 32).to(tl.int32), keys.to(tl.int32)
        points = load_points(planes, stride, order ^ FAR, gap >= 0)

        step, top = filled, tl.max(keys, 0)
        while (step < count) & (top > bound):
            chosen = top.to(tl.int32) ^ FAR
            point = record_sample(planes, stride, chosen, samples, centres, step)
            tl.store(gaps + chosen % TILES * slots + chosen // TILES, CLOSED)
            gap = tl.minimum(gap, distance_bits(points, point))
            gap = tl.where(order == top.to(tl.int32), CLOSED, gap)
            step, top = step + 1, tl.max(pack(gap, order), 0)
        tl.store(progress + 2 * cloud, filled)
        tl.store(progress + 2 * cloud + 1, step)
