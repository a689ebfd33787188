"""Nearest neighbour search, gathering and centring in one kernel, with no distance matrix.

Point i belongs to lane i % LANES. One pass over the cloud finds each lane's nearest point, its
head. The 32 nearest points all lie in the lanes of the 32 nearest heads, so only those lanes are
read again, and the few points that beat a head replace the worst. A larger k takes further pages
of 32, each among the keys above the last page's. A key is a distance's bits above the index.
"""

# Triton's compiler types this code; its Python signatures do not describe it.
# pyright: reportGeneralTypeIssues=false, reportOperatorIssue=false, reportArgumentType=false
# pyright: reportAttributeAccessIssue=false, reportAssignmentType=false, reportReturnType=false

import triton
import triton.language as tl

from .primitives import FAR, cloud_length, distance_bits, load_points, load_row, pack

PAGE = tl.constexpr(32)
_NOBODY = tl.constexpr((1 << 63) - 1)


@triton.jit
def _heads(
    planes: tl.tensor,
    size: tl.tensor,
    length: tl.tensor,
    query: tl.tuple,
    floor: tl.tensor,
    LANES: tl.constexpr,
    PAGED: tl.constexpr,
) -> tl.tensor:
    """[queries, LANES]: each lane's smallest key above `floor`. An empty lane's distance is FAR."""
    index = tl.arange(0, LANES)[None, :]
    nearest = tl.full((floor.shape[0], LANES), FAR, tl.int32)
    head = tl.broadcast_to(index, nearest.shape)
    first = 0
    while first < length:
        inside = first + index < length
        distance = distance_bits(load_points(planes, size, first + index, inside), query)
        nearer = inside & (distance < nearest)
        if PAGED:
            nearer &= pack(distance, first + index) > floor
        nearest = tl.where(nearer, distance, nearest)
        head = tl.where(nearer, first + index, head)
        first += LANES
    return pack(nearest, head)


@triton.jit
def _page(
    planes: tl.tensor,
    size: tl.tensor,
    length: tl.tensor,
    query: tl.tuple,
    floor: tl.tensor,
    LANES: tl.constexpr,
    PAGED: tl.constexpr,
) -> tl.tensor:
    """[queries, PAGE]: the smallest keys above `floor`, in no order."""
    heads = -tl.topk(-_heads(planes, size, length, query, floor, LANES, PAGED), PAGE)
    lane = heads.to(tl.int32) & (LANES - 1)
    best, worst = heads, tl.max(heads, 1, keep_dims=True)
    first = 0
    while first < length:
        index = first + lane
        keys = pack(distance_bits(load_points(planes, size, index, index < length), query), index)
        keys = tl.where((index < length) & (keys > heads) & (keys < worst), keys, _NOBODY)
        while tl.max((keys < worst).to(tl.int32)) > 0:
            key = tl.min(keys, 1, keep_dims=True)
            best = tl.where(best == worst, tl.minimum(key, worst), best)
            worst = tl.max(best, 1, keep_dims=True)
            keys = tl.where(keys == key, _NOBODY, keys)
        first += LANES
    return best


@triton.jit
def _gather(
    points: tl.tensor,
    index: tl.tensor,
    query: tl.tuple,
    patches: tl.tensor,
    mask: tl.tensor,
    CHANNELS: tl.constexpr,
) -> None:
    """Copy the points at `index` to the addresses `patches`, less the query's x, y and z."""
    source = points + index.to(tl.int64) * CHANNELS
    for axis in tl.static_range(3):
        tl.store(patches + axis, tl.load(source + axis, mask, 0.0) - query[axis], mask)
    for channel in range(3, CHANNELS):
        tl.store(patches + channel, tl.load(source + channel, mask, 0.0), mask)


@triton.jit(do_not_specialize=["size", "count", "k", "done"])
def search(
    planes: tl.tensor,
    lengths: tl.tensor,
    queries: tl.tensor,
    neighbours: tl.tensor,
    points: tl.tensor,
    patches: tl.tensor,
    size: tl.tensor,
    count: tl.tensor,
    k: tl.tensor,
    done: tl.tensor,
    CHANNELS: tl.constexpr,
    QUERIES: tl.constexpr,
    LANES: tl.constexpr,
    PAGED: tl.constexpr,
) -> None:
    """One program finds, for QUERIES queries, the page of neighbours after the first `done`.

    PAGED is whether `done` is above zero. `points` and `patches` may be None.
    """
    programs = tl.cdiv(count, QUERIES)
    cloud = (tl.program_id(0) // programs).to(tl.int64)
    m = tl.program_id(0) % programs * QUERIES + tl.arange(0, QUERIES)[:, None]
    row = cloud * count + tl.minimum(m, count - 1)
    query = load_row(queries, row)
    planes += cloud * 3 * size
    length = cloud_length(lengths, cloud, size)

    floor = tl.full((QUERIES, 1), -1, tl.int64)
    if PAGED:
        last = tl.load(neighbours + row * k + done - 1).to(tl.int32)
        floor = pack(distance_bits(load_points(planes, size, last, m < count), query), last)
    best = _page(planes, size, length, query, floor, LANES, PAGED)

    rank = done + tl.sum((best[:, None, :] < best[:, :, None]).to(tl.int32), 2)
    wanted = (m < count) & (rank < k)
    index = tl.minimum(best.to(tl.int32), size - 1)  # NaN in a CUDA graph goes unchecked.
    tl.store(neighbours + row * k + rank, index, wanted)
    if patches is not None:
        targets = patches + (row * k + rank) * CHANNELS
        _gather(points + cloud * size * CHANNELS, index, query, targets, wanted, CHANNELS)
