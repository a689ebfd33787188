"""Portable SIMD for numba: a fixed-width vector type and the few operations the kernels need.

Each operation emits target-independent LLVM IR. LLVM splits a vector into whatever registers the
CPU has (64 floats are four AVX-512 registers, eight of AVX2, or sixteen of SSE2 or NEON), so there
is one source for every CPU. Arithmetic is never fused or reordered.

Inside compiled code, `+ - * & | ^ << < <= >`, `minimum` and `maximum` work lane by lane, with a
scalar allowed on the right. Integers are signed. The other operations are the `@_primitive`
functions below, which callers use without the first argument. Nothing checks bounds.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models, register_default
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global, signature

_I32: Any = ir.IntType(32)
_I64: Any = ir.IntType(64)


class Vector(types.Type):
    """The numba type of `lanes` values of `dtype` held in registers."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_default(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


@dataclass
class _Call:
    """One use of a primitive: where to emit it, and its arguments' and result's numba types."""

    context: Any
    builder: Any
    types: Any
    result: Any

    def address(self, array: Any, offset: Any, pointee: Any) -> Any:
        data = self.context.make_array(self.types[0])(self.context, self.builder, array).data
        offset = self.context.cast(self.builder, offset, self.types[1], types.intp)
        return self.builder.bitcast(self.builder.gep(data, [offset]), pointee.as_pointer())

    def shuffle(self, first: Any, second: Any, lanes: Iterable[int]) -> Any:
        order = list(lanes)
        return self.builder.shuffle_vector(first, second, ir.VectorType(_I32, len(order))(order))

    def broadcast(self, value: Any, given: Any, wanted: Vector) -> Any:
        if isinstance(given, Vector):
            return value
        scalar = self.context.cast(self.builder, value, given, wanted.dtype)
        single = self.builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _I32(0))
        return self.shuffle(single, single, [0] * wanted.lanes)

    def compare(self, symbol: str, left: Any, right: Any) -> Any:
        if isinstance(left.type.element, ir.IntType):
            return self.builder.icmp_signed(symbol, left, right)
        return self.builder.fcmp_ordered(symbol, left, right)

    def choose(self, symbol: str, left: Any, right: Any) -> Any:
        return self.builder.select(self.compare(symbol, left, right), left, right)

    def reduce(self, symbol: str, vector: Any) -> Any:
        while half := vector.type.count // 2:
            halves = (self.shuffle(vector, vector, range(at, at + half)) for at in (0, half))
            vector = self.choose(symbol, *halves)
        return self.builder.extract_element(vector, _I32(0))

    def intrinsic(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments)

    @property
    def result_ir(self) -> Any:
        return self.context.get_value_type(self.result)


def _register(name: Any, first: type, result: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Teach numba to call `name` when its first argument is of the type class `first`."""

    class Template(AbstractTemplate):
        key, prefer_literal = name, True

        def generic(self, args: Any, kws: Any) -> Any:
            return signature(result(*args), *args) if isinstance(args[0], first) else None

    def lower(context: Any, builder: Any, typed: Any, values: Any) -> Any:
        return emit(_Call(context, builder, typed.args, typed.return_type), *values)

    infer_global(name, types.Function(Template))
    lower_builtin(name, first, types.VarArg(types.Any))(lower)


def _primitive(first: type, result: Callable[..., Any]) -> Callable[..., Callable[..., Any]]:
    """Make an IR emitter callable from compiled code; `result` maps argument types to its type."""

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        _register(emit, first, result, emit)
        return emit

    return decorate


def _lanewise(key: Any, combine: Callable[..., Any], dtype: Any = None) -> None:
    def emit(call: _Call, left: Any, right: Any) -> Any:
        return combine(call, left, call.broadcast(right, call.types[1], call.types[0]))

    _register(key, Vector, lambda left, _: Vector(dtype or left.dtype, left.lanes), emit)


def _arithmetic(name: str) -> Callable[..., Any]:
    def combine(call: _Call, left: Any, right: Any) -> Any:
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
_lanewise(operator.le, lambda call, *pair: call.compare("<=", *pair), types.boolean)
_lanewise(operator.gt, lambda call, *pair: call.compare(">", *pair), types.boolean)


@_primitive(Vector, lambda left, _: left)
def minimum(call: _Call, left: Any, right: Any) -> Any:
    """The smaller of each pair of lanes; `right` where either is NaN."""
    return call.choose("<", left, call.broadcast(right, call.types[1], call.result))


@_primitive(Vector, lambda left, _: left)
def maximum(call: _Call, left: Any, right: Any) -> Any:
    """The larger of each pair of lanes; `right` where either is NaN."""
    return call.choose(">", left, call.broadcast(right, call.types[1], call.result))


@_primitive(Vector, lambda vector: vector.dtype)
def least(call: _Call, vector: Any) -> Any:
    """The smallest lane."""
    return call.reduce("<", vector)


@_primitive(Vector, lambda vector: vector.dtype)
def greatest(call: _Call, vector: Any) -> Any:
    """The largest lane."""
    return call.reduce(">", vector)


@_primitive(Vector, lambda _, chosen, other: chosen)
def where(call: _Call, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where `mask` holds, and `other` elsewhere."""
    return call.builder.select(mask, chosen, call.broadcast(other, call.types[2], call.result))


@_primitive(types.Array, lambda array, _, lanes: Vector(array.dtype, lanes.literal_value))
def load(call: _Call, array: Any, offset: Any, lanes: Any) -> Any:
    """`lanes` consecutive elements of a contiguous array, from a flat offset."""
    return call.builder.load(call.address(array, offset, call.result_ir), align=1)


@_primitive(types.Array, lambda *_: types.none)
def store(call: _Call, array: Any, offset: Any, vector: Any) -> Any:
    """Write the bytes of a vector into a contiguous array, at a flat offset."""
    call.builder.store(vector, call.address(array, offset, vector.type), align=1)
    return call.context.get_dummy_value()


@_primitive(types.Array, lambda *_: types.intp)
def append(call: _Call, array: Any, size: Any, vector: Any, mask: Any) -> Any:
    """Pack the int64 lanes where `mask` holds into array[size:], and return the new size.

    Up to eight elements after the new size are overwritten.
    """
    for first in range(0, vector.type.count, 8):
        part, keep = (call.shuffle(v, v, range(first, first + 8)) for v in (vector, mask))
        name = "llvm.experimental.vector.compress.v8i64"
        packed = call.intrinsic(name, part.type, part, keep, part.type(ir.Undefined))
        call.builder.store(packed, call.address(array, size, part.type), align=1)
        kept = call.builder.zext(call.builder.bitcast(keep, ir.IntType(8)), _I64)
        size = call.builder.add(size, call.builder.ctpop(kept))
    return size


@_primitive(types.Integer, lambda lanes: Vector(types.int32, lanes.literal_value))
def lane_numbers(call: _Call, lanes: Any) -> Any:
    """The int32 vector 0, 1, ..., lanes - 1."""
    return call.result_ir(list(range(call.result.lanes)))


@_primitive(
    Vector, lambda vector, _, step: Vector(vector.dtype, vector.lanes // step.literal_value)
)
def strided(call: _Call, vector: Any, first: Any, step: Any) -> Any:
    """vector[first::step], for constant `first` and `step`."""
    whole, start, stride = call.types
    return call.shuffle(
        vector, vector, range(whole.lanes)[start.literal_value :: stride.literal_value]
    )


@_primitive(Vector, lambda high, _: Vector(types.int64, high.lanes))
def pack(call: _Call, high: Any, low: Any) -> Any:
    """int64 lanes from the bits of two vectors of 32-bit lanes."""
    lanes = call.result.lanes
    low, high = (call.builder.bitcast(half, ir.VectorType(_I32, lanes)) for half in (low, high))
    pairs = call.shuffle(low, high, (i // 2 + i % 2 * lanes for i in range(2 * lanes)))
    return call.builder.bitcast(pairs, call.result_ir)


@_primitive(Vector, lambda v: Vector(types.int32, v.lanes * v.dtype.bitwidth // 32))
def bits(call: _Call, vector: Any) -> Any:
    """The same bytes as int32 lanes. Floats that are not negative keep their order."""
    return call.builder.bitcast(vector, call.result_ir)


@_primitive(Vector, lambda vector: Vector(types.int32, vector.lanes))
def truncate(call: _Call, vector: Any) -> Any:
    """Float lanes rounded towards zero; they must fit in int32."""
    return call.builder.fptosi(vector, call.result_ir)


@_primitive(Vector, lambda _: types.int64)
def bitmask(call: _Call, mask: Any) -> Any:
    """An integer whose bit i is lane i of a mask of fewer than 64 lanes."""
    return call.builder.zext(call.builder.bitcast(mask, ir.IntType(mask.type.count)), _I64)


@_primitive(types.Integer, lambda _: types.int64)
def lowest_bit(call: _Call, mask: Any) -> Any:
    """The position of the lowest set bit of a non-zero int64."""
    return call.builder.cttz(mask, cgutils.true_bit)
