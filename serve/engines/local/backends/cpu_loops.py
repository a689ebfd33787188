"""The small operations of a Llama layer, each fused into one compiled loop over float32 rows.

A row's result never depends on the other rows, so neither does a reply on the rest of its batch.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit, prange

Floats = np.ndarray
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}
_OPTIONS["fastmath"] = {"reassoc", "contract", "nsz"}
_compiled = njit(**_OPTIONS)


@_compiled
def add_and_normalise(stream: Floats, update: Floats, weight: Floats, epsilon: float) -> Floats:
    """Add `update` to the residual `stream` in place, and return the RMS norm of the sum."""
    out = np.empty_like(stream)
    for row in range(len(stream)):
        squares = np.float32(0)
        for i in range(len(weight)):
            stream[row, i] += update[row, i]
            squares += stream[row, i] * stream[row, i]
        scale = np.float32(1 / math.sqrt(squares / len(weight) + epsilon))
        for i in range(len(weight)):
            out[row, i] = stream[row, i] * scale * weight[i]
    return out


@_compiled
def _softmax_numerators(scores: Floats, count: int) -> np.float32:
    """Replace the first scores with exp(score - highest), and return their sum.

    numba does not vectorise `exp`, so this is exp(x / 1024) - 1 by its series, doubled ten times.
    """
    highest, total = scores[0], np.float32(0)
    for j in range(count):
        highest = max(highest, scores[j])
    for j in range(count):
        x = max(np.float64(scores[j] - highest), -40.0) / 1024
        less_one = x * (1 + x * (1 / 2 + x * (1 / 6 + x / 24)))
        for _ in range(10):
            less_one *= 2 + less_one
        scores[j] = 1 + less_one
        total += scores[j]
    return total


@_compiled
def _rotate_and_cache(
    qkv: Floats, turns: Floats, keys: Floats, values: Floats, start: int, first: int, last: int
) -> None:
    key_heads, _, size = keys.shape
    heads, half = qkv.shape[1] - 2 * key_heads, size // 2
    for row in range(first, last):
        for head in range(heads + key_heads):
            for i in range(half):
                x, y = qkv[row, head, i], qkv[row, head, half + i]
                qkv[row, head, i] = x * turns[row, 0, i] - y * turns[row, 1, i]
                qkv[row, head, half + i] = y * turns[row, 0, i] + x * turns[row, 1, i]
        for head in range(key_heads):
            for i in range(size):
                keys[head, start + row - first, i] = qkv[row, heads + head, i]
                values[head, start + row - first, i] = qkv[row, heads + key_heads + head, i]


@cache
def attention_for(size: int) -> Callable[..., None]:
    """The attention for one head size, which is a constant so that its loops unroll."""
    scale = np.float32(size**-0.5)

    @njit(**_OPTIONS, parallel=True)
    def attend(
        qkv: Floats,
        turns: Floats,
        cache: Floats,
        layer: int,
        start: int,
        first: int,
        last: int,
        out: Floats,
    ) -> None:
        """`Backend.attend` for rows `first` to `last`, one sequence's tokens from `start`."""
        keys, values, heads = cache[layer, 0], cache[layer, 1], out.shape[1]
        _rotate_and_cache(qkv, turns, keys, values, start, first, last)
        for head in prange(heads):
            scores, mixed = np.empty(start + last - first, np.float32), np.empty(size, np.float32)
            shared = np.int64(head) * len(keys) // heads
            for row in range(first, last):
                count = start + row - first + 1
                for j in range(count):
                    dot = np.float32(0)
                    for i in range(size):
                        dot += qkv[row, head, i] * keys[shared, j, i]
                    scores[j] = dot * scale
                total = _softmax_numerators(scores, count)
                for i in range(size):
                    mixed[i] = 0
                for j in range(count):
                    for i in range(size):
                        mixed[i] += scores[j] * values[shared, j, i]
                for i in range(size):
                    out[row, head, i] = mixed[i] / total

    return attend
