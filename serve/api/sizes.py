"""Refusing a request of too many values before it is parsed, which costs far more than its size."""

import asyncio
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeVar

from ..errors import RequestError

_T = TypeVar("_T")
_MOST_VALUES = 100_000
_WORTH_A_THREAD = 2**16
_VARINT, _DELIMITED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}


async def parsed(parse: Callable[[bytes], _T], raw: bytes) -> _T:
    """A large request is parsed off the event loop."""
    return parse(raw) if len(raw) < _WORTH_A_THREAD else await asyncio.to_thread(parse, raw)


def check_json(raw: bytes) -> None:
    """Every value but the first follows one of these marks. Those in strings count too."""
    _check(sum(map(raw.count, b",[{")))


def check_protobuf(raw: bytes, descriptor: Any) -> None:
    """Raises `ValueError` if it is no message."""
    _check(sum(1 for _ in islice(_fields(memoryview(raw), descriptor), _MOST_VALUES + 1)))


def _check(count: int) -> None:
    if count > _MOST_VALUES:
        raise RequestError(f"The request holds more than the limit of {_MOST_VALUES:,} values.")


def _fields(raw: memoryview, descriptor: Any) -> Iterator[None]:
    """Once for each field, at any depth."""
    while raw:
        yield
        key, raw = _varint(raw)
        if (kind := key & 7) in _FIXED_BYTES:
            raw = raw[_FIXED_BYTES[kind] :]
        elif kind == _VARINT:
            _, raw = _varint(raw)
        elif kind == _DELIMITED:
            length, raw = _varint(raw)
            field = descriptor.fields_by_number.get(key >> 3 & 2**29 - 1)
            if field and field.message_type:
                yield from _fields(raw[:length], field.message_type)
            raw = raw[length:]
        else:
            raise ValueError("an unknown wire type")


def _varint(raw: memoryview) -> tuple[int, memoryview]:
    value = 0
    for index, byte in enumerate(raw[:10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, raw[index + 1 :]
    raise ValueError("an unfinished number")
