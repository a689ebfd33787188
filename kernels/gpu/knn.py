"""Nearest neighbour search, gathering and centring in one kernel, with no distance matrix.

Point i belongs to lane i % LANES. One pass over the cloud finds each lane's least distance. The 32
lowest of those bound the distance of the 32nd neighbour, so only their lanes, and any that tie, are
read again for the few points within the bound. A larger k takes further pages of 32, each among the
keys above the last page's. A key is a distance's bits above the index.
"""

# Triton's compiler types this code; its Python signatures do not describe it.
# pyright: reportGeneralTypeIssues=false, reportOperatorIssue=false, reportArgumentType=false
# pyright: reportAttributeAccessIssue=false, reportAssignmentType=false, reportReturnType=false
# pyright: reportCallIssue=false

import triton
import triton.language as tl

from .primitives import FAR, distance_bits, flag_faults, load_row, pack

PAGE = tl.constexpr(32)
#: Rows of LANES points that are read together. The planes are padded to a multiple of that.
ROWS = tl.constexpr(8)
_ROWS_IN_A_MASK = tl.constexpr(56)
_INFINITE = tl.constexpr(0x7F800000)
_NOBODY = tl.constexpr((1 << 63) - 1)


@triton.jit
def _distances(
    at: tl.tensor, stride: tl.tensor, index: tl.tensor, query: tl.tuple, floor: tl.tensor
) -> tl.tensor:
    """Of the points `index`, whose x lie `at`. One whose key is not above `floor` is infinite."""
    distance = distance_bits((tl.load(at), tl.load(at + stride), tl.load(at + 2 * stride)), query)
    if floor is not None:
        distance = tl.where(pack(distance, index) > floor, distance, _INFINITE)
    return distance


@triton.jit
def _lane_keys(
    planes: tl.tensor, stride: tl.tensor, query: tl.tuple, floor: tl.tensor, LANES: tl.constexpr
) -> tl.tensor:
    """[queries, LANES]: each lane's least distance, with its number in place of the last bits."""
    lane = tl.arange(0, LANES)[None, :]
    least = tl.full((query[0].shape[0], LANES), _INFINITE, tl.int32)
    first = 0
    while first < stride:
        for row in tl.static_range(0, 2 * LANES, LANES):
            index = tl.multiple_of(first, LANES) + row + lane
            least = tl.minimum(least, _distances(planes + index, stride, index, query, floor))
        first += 2 * LANES
    return least & -LANES | lane


@triton.jit
def _take_lowest(keys: tl.tensor) -> tl.tuple:
    """The PAGE lowest of each query's keys, in no order, and the keys with FAR in their place.

    Each thread offers its own lowest, and a dozen exchanges settle it: a third of a sort's work.
    """
    by_thread = keys.reshape(keys.shape[0], keys.shape[1] // (4 * PAGE), PAGE, 4)
    lowest = tl.min(tl.min(by_thread, 3), 1)
    rest = tl.where(by_thread == lowest[:, None, :, None], FAR, by_thread)
    worst = tl.max(lowest, 1, keep_dims=True)
    key = tl.min(tl.min(tl.min(rest, 3), 1), 1, keep_dims=True)
    while tl.max((key < worst).to(tl.int32)) > 0:
        lowest = tl.where(lowest == worst, tl.minimum(key, worst), lowest)
        rest = tl.where(rest == key[:, None, :, None], FAR, rest)
        worst = tl.max(lowest, 1, keep_dims=True)
        key = tl.min(tl.min(tl.min(rest, 3), 1), 1, keep_dims=True)
    return lowest, tl.where(keys <= worst, FAR, keys)


@triton.jit
def _merge(best: tl.tensor, keys: tl.tensor) -> tl.tensor:
    """The smallest of both. A slot of `best` is empty while its distance is FAR."""
    fills = (best >> 32 == FAR) & (keys != _NOBODY)
    best, keys = tl.where(fills, keys, best), tl.where(fills, _NOBODY, keys)
    worst = tl.max(best, 1, keep_dims=True)
    while tl.max((keys < worst).to(tl.int32)) > 0:
        key = tl.min(keys, 1, keep_dims=True)
        best = tl.where(best == worst, tl.minimum(key, worst), best)
        worst = tl.max(best, 1, keep_dims=True)
        keys = tl.where(keys == key, _NOBODY, keys)
    return best


@triton.jit
def _read_lanes(
    planes: tl.tensor,
    stride: tl.tensor,
    query: tl.tuple,
    floor: tl.tensor,
    lane: tl.tensor,
    bound: tl.tensor,
    best: tl.tensor,
    LANES: tl.constexpr,
) -> tl.tensor:
    """Merge into `best` the points of each query's lanes that lie within its `bound`."""
    first = 0
    while first < stride:
        within, done = tl.zeros(lane.shape, tl.int64), 0  # A bit for each row from `first`.
        while (done < _ROWS_IN_A_MASK) & (first + done * LANES < stride):
            index = first + done * LANES + lane
            at, bits = planes + index, tl.zeros(lane.shape, tl.int32)
            for row in tl.static_range(ROWS):
                distance = _distances(at + row * LANES, stride, index + row * LANES, query, floor)
                bits = tl.where(distance <= bound, bits | 1 << row, bits)
            within |= bits.to(tl.int64) << done
            done += ROWS
        while tl.max((within != 0).to(tl.int32)) > 0:
            lowest = within & -within
            exponent = (lowest.to(tl.float32).to(tl.int32, bitcast=True) >> 23) - 127
            index = first + tl.maximum(exponent, 0) * LANES + lane
            keys = pack(_distances(planes + index, stride, index, query, None), index)
            best = _merge(best, tl.where(within != 0, keys, _NOBODY))
            within ^= lowest
        first += _ROWS_IN_A_MASK * LANES
    return best


@triton.jit
def _page(
    planes: tl.tensor, stride: tl.tensor, query: tl.tuple, floor: tl.tensor, LANES: tl.constexpr
) -> tl.tensor:
    """[queries, PAGE]: the smallest keys above `floor`, in no order."""
    unread = _lane_keys(planes, stride, query, floor, LANES)
    bound = tl.full((unread.shape[0], 1), _INFINITE - 1, tl.int32)
    best = pack(tl.full(bound.shape, FAR, tl.int32), tl.arange(0, PAGE)[None, :])
    while tl.max((tl.min(unread, 1, keep_dims=True) & -LANES <= bound).to(tl.int32)) > 0:
        lanes, unread = _take_lowest(unread)
        bound = tl.minimum(bound, tl.max(lanes, 1, keep_dims=True) | LANES - 1)
        best = _read_lanes(planes, stride, query, floor, lanes & LANES - 1, bound, best, LANES)
        bound = tl.minimum(bound, tl.max((best >> 32).to(tl.int32), 1, keep_dims=True))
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
    queries: tl.tensor,
    neighbours: tl.tensor,
    points: tl.tensor,
    patches: tl.tensor,
    fault: tl.tensor,
    size: tl.tensor,
    stride: tl.tensor,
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
    flag_faults((query,), fault)
    planes += cloud * 3 * stride

    if PAGED:
        last = tl.load(neighbours + row * k + done - 1).to(tl.int32)
        floor = pack(_distances(planes + last, stride, last, query, None), last)
        best = _page(planes, stride, query, floor, LANES)
    else:
        best = _page(planes, stride, query, None, LANES)

    rank = done + tl.sum((best[:, None, :] < best[:, :, None]).to(tl.int32), 2)
    wanted = (m < count) & (rank < k)
    index = tl.minimum(best.to(tl.int32), size - 1)  # NaN in a CUDA graph goes unchecked.
    tl.store(neighbours + row * k + rank, index, wanted)
    if patches is not None:
        targets = patches + (row * k + rank) * CHANNELS
        _gather(points + cloud * size * CHANNELS, index, query, targets, wanted, CHANNELS)
