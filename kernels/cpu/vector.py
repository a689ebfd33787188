"""Portable SIMD for numba: a fixed-width vector type and the few operations the kernels need.

The operations emit LLVM IR that is target-independent, but for one AVX2 shortcut. LLVM splits a
vector into whatever registers the CPU has (64 floats are four AVX-512 registers, eight of AVX2, or
sixteen of SSE2 or NEON), so one source serves every CPU. Arithmetic is never fused or reordered.

Inside compiled code, `+ - * & | ^ << < >`, `minimum` and `maximum` work lane by lane, with a
scalar allowed on the right. Integers are signed. The other operations are the `@primitive`
functions below, which callers use without the first argument. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from .lowering import I32, I64, Call, Vector, primitive, register


def _lanewise(key: Any, combine: Callable[..., Any], dtype: Any = None) -> None:
    def emit(call: Call, left: Any, right: Any) -> Any:
        return combine(call, left, call.broadcast(right, call.types[1], call.types[0]))

    register(key, Vector, lambda left, _: Vector(dtype or left.dtype, left.lanes), emit)


def _arithmetic(name: str) -> Callable[..., Any]:
    def combine(call: Call, left: Any, right: Any) -> Any:
        prefix = "f" if isinstance(call.result.dtype, types.Float) else ""
        return getattr(call.builder, prefix + name)(left, right)

    return combine


_lanewise(operator.add, _arithmetic("add"))
_lanewise(operator.sub, _arithmetic("sub"))
_lanewise(operator.mul, _arithmetic("mul"))
_lanewise(operator.and_, _arithmetic("and_"))
_lanewise(operator.or_, _arithmetic("or_"))
_lanewise(operator.lshift, _arithmetic("shl"))
_lanewise(operator.xor, _arithmetic("xor"))
_lanewise(operator.lt, lambda call, *pair: call.compare("<", *pair), types.boolean)
_lanewise(operator.gt, lambda call, *pair: call.compare(">", *pair), types.boolean)


@primitive(Vector, lambda left, _: left)
def minimum(call: Call, left: Any, right: Any) -> Any:
    """The smaller of each pair of lanes; `right` where either is NaN."""
    return call.choose("<", left, call.broadcast(right, call.types[1], call.result))


@primitive(Vector, lambda left, _: left)
def maximum(call: Call, left: Any, right: Any) -> Any:
    """The larger of each pair of lanes; `right` where either is NaN."""
    return call.choose(">", left, call.broadcast(right, call.types[1], call.result))


@primitive(Vector, lambda vector: vector.dtype)
def least(call: Call, vector: Any) -> Any:
    """The smallest lane."""
    return call.reduce("<", vector)


@primitive(Vector, lambda vector: vector.dtype)
def greatest(call: Call, vector: Any) -> Any:
    """The largest lane."""
    return call.reduce(">", vector)


@primitive(Vector, lambda _, chosen, other: chosen)
def where(call: Call, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where `mask` holds, and `other` elsewhere."""
    return call.builder.select(mask, chosen, call.broadcast(other, call.types[2], call.result))


@primitive(types.Array, lambda array, _, lanes: Vector(array.dtype, lanes.literal_value))
def load(call: Call, array: Any, offset: Any, lanes: Any) -> Any:
    """`lanes` consecutive elements of a contiguous array, from a flat offset."""
    return call.builder.load(call.address(array, offset, call.result_ir), align=1)


@primitive(types.Array, lambda *_: types.none)
def store(call: Call, array: Any, offset: Any, vector: Any) -> Any:
    """Write the bytes of a vector into a contiguous array, at a flat offset."""
    call.builder.store(vector, call.address(array, offset, vector.type), align=1)
    return call.context.get_dummy_value()


def _compress_avx2(call: Call, part: Any, code: Any) -> Any:
    """Move to the front those of four int64 lanes whose bit is set in `code`."""
    builder, words = call.builder, ir.VectorType(I32, 8)
    rows = [words(sorted(range(8), key=lambda i: ~row >> i // 2 & 1)) for row in range(16)]
    orders = ir.ArrayType(words, 16)(rows)
    table = call.context.insert_unique_const(builder.module, "compress_orders", orders)
    order = builder.load(builder.gep(table, [I64(0), code]), align=4)
    return call.intrinsic("llvm.x86.avx2.permd", words, builder.bitcast(part, words), order)


@primitive(types.Array, lambda *_: types.intp)
def append_up_to(call: Call, array: Any, size: Any, vector: Any, bound: Any) -> Any:
    """Pack the int64 lanes that are at most `bound` into array[size:]; return the new size.

    Up to eight elements after the new size are overwritten.
    """
    builder, features = call.builder, call.context.codegen().magic_tuple()[2].split(",")
    # With AVX2 alone, LLVM compresses one lane at a time. A table of permutations is faster.
    by_table = "+avx2" in features and "+avx512f" not in features
    width = 4 if by_table else 8
    bounds = call.broadcast(bound, call.types[3], Vector(types.int64, width))
    for first in range(0, vector.type.count, width):
        part = call.shuffle(vector, vector, range(first, first + width))
        keep = call.compare("<=", part, bounds)
        code = builder.zext(builder.bitcast(keep, ir.IntType(width)), I64)
        if by_table:
            packed = _compress_avx2(call, part, code)
        else:
            name = "llvm.experimental.vector.compress.v8i64"
            packed = call.intrinsic(name, part.type, part, keep, part.type(ir.Undefined))
        builder.store(packed, call.address(array, size, packed.type), align=1)
        size = builder.add(size, builder.ctpop(code))
    return size


@primitive(types.Integer, lambda lanes: Vector(types.int32, lanes.literal_value))
def lane_numbers(call: Call, lanes: Any) -> Any:
    """The int32 vector 0, 1, ..., lanes - 1."""
    return call.result_ir(list(range(call.result.lanes)))


@primitive(Vector, lambda vector, _, step: Vector(vector.dtype, vector.lanes // step.literal_value))
def strided(call: Call, vector: Any, first: Any, step: Any) -> Any:
    """vector[first::step], for constant `first` and `step`."""
    whole, start, stride = call.types
    return call.shuffle(
        vector, vector, range(whole.lanes)[start.literal_value :: stride.literal_value]
    )


@primitive(Vector, lambda high, _: Vector(types.int64, high.lanes))
def pack(call: Call, high: Any, low: Any) -> Any:
    """int64 lanes from the bits of two vectors of 32-bit lanes."""
    lanes = call.result.lanes
    low, high = (call.builder.bitcast(half, ir.VectorType(I32, lanes)) for half in (low, high))
    pairs = call.shuffle(low, high, (i // 2 + i % 2 * lanes for i in range(2 * lanes)))
    return call.builder.bitcast(pairs, call.result_ir)


@primitive(Vector, lambda v: Vector(types.int32, v.lanes * v.dtype.bitwidth // 32))
def bits(call: Call, vector: Any) -> Any:
    """The same bytes as int32 lanes. Floats that are not negative keep their order."""
    return call.builder.bitcast(vector, call.result_ir)


@primitive(Vector, lambda vector: Vector(types.int32, vector.lanes))
def truncate(call: Call, vector: Any) -> Any:
    """Float lanes rounded towards zero; they must fit in int32."""
    return call.builder.fptosi(vector, call.result_ir)


@primitive(Vector, lambda _: types.int64)
def bitmask(call: Call, mask: Any) -> Any:
    """An integer whose bit i is lane i of a mask of fewer than 64 lanes."""
    return call.builder.zext(call.builder.bitcast(mask, ir.IntType(mask.type.count)), I64)


@primitive(types.Integer, lambda _: types.int64)
def lowest_bit(call: Call, mask: Any) -> Any:
    """The position of the lowest set bit of a non-zero int64."""
    return call.builder.cttz(mask, cgutils.true_bit)
