"""Matrix products in 8-bit integers, with AVX2. Their sums are exact, so no batch changes them.

A few channels are far larger than the rest. Turning both factors by a Hadamard matrix shares them
out, and leaves the product as it is. Weights lie in panels of PANEL outputs, as
[inputs / 4, PANEL, 4], which is the order in which they are read.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, prange
from numba.core import types

from .....kernels.cpu.lowering import I32, Call, Vector, primitive
from .....kernels.cpu.vector import lane_numbers, load, store

PANEL = 16
#: AVX2 adds two products in 16 bits, which must hold 2 * 255 * 63.
_WEIGHT_LIMIT, _INPUT_LIMIT, _INPUT_ZERO = 63, 127, 128
_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"nnan", "nsz"})
_parallel = njit(cache=True, nogil=True, error_model="numpy", parallel=True)


@primitive(Vector, lambda sums, *_: sums)
def _add_products(call: Call, sums: Any, weights: Any, inputs: Any) -> Any:
    """To each int32 lane, add the products of its four signed bytes and four unsigned ones."""
    builder, words = call.builder, Vector(types.int32, 8)
    octets, shorts = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 16)
    inputs = builder.bitcast(call.broadcast(inputs, call.types[2], words), octets)
    halves = []
    for first in 0, 8:
        half = builder.bitcast(call.shuffle(weights, weights, range(first, first + 8)), octets)
        pairs = call.intrinsic("llvm.x86.avx2.pmadd.ub.sw", shorts, inputs, half)
        fours = ir.VectorType(I32, 8), pairs, shorts([1] * 16)
        halves.append(call.intrinsic("llvm.x86.avx2.pmadd.wd", *fours))
    return builder.add(sums, call.shuffle(halves[0], halves[1], range(PANEL)))


@_compiled
def _quantise(row: np.ndarray, limit: int, zero: int, out: np.ndarray) -> float:
    """Write the turned row as integers within `limit` of `zero`, and return their step."""
    turned, span, gain = row.copy(), len(row), 1.0
    while span % 2 == 0 and span >= 32:
        span, gain = span // 2, gain * 2**0.5
        for first in range(0, len(row), 2 * span):
            low, high = turned[first : first + span], turned[first + span : first + 2 * span]
            for i in range(span):
                low[i], high[i] = low[i] + high[i], low[i] - high[i]
    largest = np.float32(1e-30)
    for i in range(len(row)):
        largest = max(largest, abs(turned[i]))
    scale = np.float32(limit / largest)
    for i in range(len(row)):
        out[i] = np.int32(np.rint(turned[i] * scale)) + zero
    return 1 / (np.float64(scale) * gain)


@_parallel
def pack(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The panels of a float32 [outputs, inputs] matrix; each output's step; and its sum of zero."""
    outputs, inputs = weight.shape
    panels = np.empty((outputs // PANEL, inputs // 4, PANEL), np.int32)
    steps, zeros = np.empty(outputs, np.float32), np.empty(outputs, np.int32)
    for output in prange(outputs):
        values = np.empty(inputs, np.int8)
        steps[output] = _quantise(weight[output], _WEIGHT_LIMIT, 0, values)
        zeros[output] = _INPUT_ZERO * values.sum()
        panels[np.int64(output) // PANEL, :, np.int64(output) % PANEL] = values.view(np.int32)
    return panels, steps, zeros


@_compiled
def _sums(inputs: np.ndarray, panel: np.ndarray, out: np.ndarray) -> None:
    """Four rows at a time, whose sums stay in registers; then any that remain."""
    rows, zero = len(inputs), lane_numbers(PANEL) * np.int32(0)
    for row in range(0, rows - 3, 4):
        a = b = c = d = zero
        for k in range(len(panel)):
            weights = load(panel, k * PANEL, PANEL)
            a = _add_products(a, weights, inputs[row, k])
            b = _add_products(b, weights, inputs[row + 1, k])
            c = _add_products(c, weights, inputs[row + 2, k])
            d = _add_products(d, weights, inputs[row + 3, k])
        for offset, sums in enumerate((a, b, c, d)):
            store(out, (row + offset) * PANEL, sums)
    for row in range(rows - rows % 4, rows):
        a = zero
        for k in range(len(panel)):
            a = _add_products(a, load(panel, k * PANEL, PANEL), inputs[row, k])
        store(out, row * PANEL, a)


@_parallel
def multiply(
    rows: np.ndarray, panels: np.ndarray, steps: np.ndarray, zeros: np.ndarray
) -> np.ndarray:
    """Float32 `rows` times the transpose of the matrix that was packed."""
    inputs = np.empty((len(rows), rows.shape[1] // 4), np.int32)
    row_steps, out = np.empty(len(rows), np.float32), np.empty((len(rows), len(steps)), np.float32)
    for row in prange(len(rows)):
        row_steps[row] = _quantise(rows[row], _INPUT_LIMIT, _INPUT_ZERO, inputs[row].view(np.uint8))
    for panel in prange(len(panels)):
        sums, first = np.empty((len(rows), PANEL), np.int32), np.int64(panel) * PANEL
        _sums(inputs, panels[panel], sums)
        for row in range(len(rows)):
            for i in range(PANEL):
                step = row_steps[row] * steps[first + i]
                out[row, first + i] = np.float32(sums[row, i] - zeros[first + i]) * step
    return out
