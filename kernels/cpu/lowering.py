"""The plumbing that lets `vector.py` add a type and its operations to numba."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models, register_default
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global, signature

I32: Any = ir.IntType(32)
I64: Any = ir.IntType(64)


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
class Call:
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
        return self.builder.shuffle_vector(first, second, ir.VectorType(I32, len(order))(order))

    def broadcast(self, value: Any, given: Any, wanted: Vector) -> Any:
        if isinstance(given, Vector):
            return value
        scalar = self.context.cast(self.builder, value, given, wanted.dtype)
        single = self.builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, I32(0))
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
        return self.builder.extract_element(vector, I32(0))

    def intrinsic(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments)

    @property
    def result_ir(self) -> Any:
        return self.context.get_value_type(self.result)


def register(name: Any, first: type, result: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Teach numba to call `name` when its first argument is of the type class `first`."""

    class Template(AbstractTemplate):
        key, prefer_literal = name, True

        def generic(self, args: Any, kws: Any) -> Any:
            return signature(result(*args), *args) if isinstance(args[0], first) else None

    def lower(context: Any, builder: Any, typed: Any, values: Any) -> Any:
        return emit(Call(context, builder, typed.args, typed.return_type), *values)

    infer_global(name, types.Function(Template))
    lower_builtin(name, first, types.VarArg(types.Any))(lower)


def primitive(first: type, result: Callable[..., Any]) -> Callable[..., Callable[..., Any]]:
    """Make an IR emitter callable from compiled code; `result` maps argument types to its type."""

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        register(emit, first, result, emit)
        return emit

    return decorate
