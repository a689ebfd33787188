"""The small operations of a decoder's layer, and its attention, as Triton kernels.

Each sequence has a cache of its own, [layers, 2, key heads, capacity, size], which the kernels find
by its address. So one launch serves any mix of sequences, and a CUDA graph any that come later.
`places` has a row for each token: that address, the capacity (0 for padding) and its position.
"""

# Triton's compiler types this code; its Python signatures do not describe it.
# pyright: reportGeneralTypeIssues=false, reportOperatorIssue=false, reportArgumentType=false
# pyright: reportAttributeAccessIssue=false, reportAssignmentType=false, reportReturnType=false

import triton
import triton.language as tl

_LOG2_E = tl.constexpr(1.4426950408889634)
_HIDDEN = tl.constexpr(-1e30)


@triton.jit
def add_and_normalise(
    stream: tl.tensor,
    update: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    epsilon: tl.tensor,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0).to(tl.int64) * WIDTH + column, column < WIDTH
    total = tl.load(stream + at, inside, 0.0) + tl.load(update + at, inside, 0.0).to(tl.float32)
    gain = tl.load(weight + column, inside, 0.0)
    tl.store(stream + at, total, inside)
    tl.store(out + at, total * tl.rsqrt(tl.sum(total * total) / WIDTH + epsilon) * gain, inside)


@triton.jit
def gate(both: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr, BLOCK: tl.constexpr) -> None:
    row, column = tl.program_id(0).to(tl.int64), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    at, inside = both + 2 * WIDTH * row + column, column < WIDTH
    gates, ups = tl.load(at, inside, 0.0).to(tl.float32), tl.load(at + WIDTH, inside, 0.0)
    tl.store(out + WIDTH * row + column, gates * tl.sigmoid(gates) * ups.to(tl.float32), inside)


@triton.jit
def _place(places: tl.tensor, row: tl.tensor, like: tl.tensor) -> tl.tuple:
    """A token's cache, as a pointer of the type of `like`; its capacity; and its position."""
    cache = tl.multiple_of(tl.load(places + 3 * row).to(like.dtype), 16)
    return cache, tl.load(places + 3 * row + 1), tl.load(places + 3 * row + 2).to(tl.int32)


@triton.jit(do_not_specialize=["layer"])
def rotate_and_cache(
    qkv: tl.tensor,
    turns: tl.tensor,
    places: tl.tensor,
    layer: tl.tensor,
    HEADS: tl.constexpr,
    KEY_HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    PADDED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """For BLOCK heads of a token: rotate queries in place, and cache keys and values."""
    row = tl.program_id(0).to(tl.int64)
    head = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[:, None]
    column = tl.arange(0, PADDED // 2)[None, :]
    cache, capacity, position = _place(places, row, qkv)
    inside = (head < HEADS + 2 * KEY_HEADS) & (column < SIZE // 2)
    at = qkv + (row * (HEADS + 2 * KEY_HEADS) + head) * SIZE + column
    x = tl.load(at, inside, 0.0).to(tl.float32)
    y = tl.load(at + SIZE // 2, inside, 0.0).to(tl.float32)
    if turns is not None:
        turn, turned = turns + 2 * SIZE * row + column, head < HEADS + KEY_HEADS
        cos = tl.where(turned, tl.load(turn, column < SIZE // 2, 0.0), 1.0)
        sin = tl.where(turned, tl.load(turn + SIZE, column < SIZE // 2, 0.0), 0.0)
        x, y = x * cos - y * sin, y * cos + x * sin
        tl.store(at, x, inside & (head < HEADS))
        tl.store(at + SIZE // 2, y, inside & (head < HEADS))
    slot = cache + ((2 * KEY_HEADS * layer + head - HEADS) * capacity + position) * SIZE + column
    kept = inside & (head >= HEADS) & (capacity.broadcast_to(head.shape) > 0)
    tl.store(slot, x, kept)
    tl.store(slot + SIZE // 2, y, kept)


@triton.jit(do_not_specialize=["layer"])
def attend(
    qkv: tl.tensor,
    places: tl.tensor,
    tiles: tl.tensor,
    out: tl.tensor,
    layer: tl.tensor,
    scale: tl.tensor,
    window: tl.tensor,
    HEADS: tl.constexpr,
    KEY_HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    PADDED: tl.constexpr,
    ROWS: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    """Causal attention with a running softmax, for one tile and the queries of one key head.

    A tile is a row of `tiles`: the first of some tokens of one sequence, and how many they are.
    `window` is how many positions a token sees, or None for all.
    """
    group: tl.constexpr = HEADS // KEY_HEADS
    tile, key_head = tl.program_id(0) // KEY_HEADS, tl.program_id(0) % KEY_HEADS
    first, count = tl.load(tiles + 2 * tile), tl.load(tiles + 2 * tile + 1).to(tl.int32)
    if count > 0:
        cache, capacity, start = _place(places, first, qkv)
        pair, column = tl.arange(0, ROWS)[:, None], tl.arange(0, PADDED)[None, :]
        token, head = pair // group, key_head * group + pair % group
        inside = (token < count) & (column < SIZE)
        at = ((first + token) * (HEADS + 2 * KEY_HEADS) + head) * SIZE + column
        queries = tl.load(qkv + at, inside, 0.0)
        keys = cache + (2 * KEY_HEADS * layer + key_head) * capacity * SIZE
        values = keys + KEY_HEADS * capacity * SIZE

        highest, total = tl.full((ROWS,), _HIDDEN, tl.float32), tl.zeros((ROWS,), tl.float32)
        mixed = tl.zeros((ROWS, PADDED), tl.float32)
        for block in range(0, start + count, KEYS):
            position = block + tl.arange(0, KEYS)
            slots = position[:, None] * SIZE + column
            held = (position[:, None] < start + count) & (column < SIZE)
            scores = tl.dot(queries, tl.load(keys + slots, held, 0.0).T, input_precision="ieee")
            age = start + token - position[None, :]
            visible = age >= 0
            if window is not None:
                visible &= age < window
            scores = tl.where(visible, scores * (scale * _LOG2_E), _HIDDEN)
            raised = tl.maximum(highest, tl.max(scores, 1))
            weights, fade = tl.exp2(scores - raised[:, None]), tl.exp2(highest - raised)
            highest, total = raised, total * fade + tl.sum(weights, 1)
            seen = tl.load(values + slots, held, 0.0)
            mixed = tl.dot(
                weights.to(seen.dtype), seen, mixed * fade[:, None], input_precision="ieee"
            )
        at = ((first + token) * HEADS + head) * SIZE + column
        tl.store(out + at, mixed / total[:, None], inside)
