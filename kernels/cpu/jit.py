"""How the CPU kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}


def allocating(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only compiled code calls, and that may create arrays."""
    return njit(**_INTERNAL, _nrt=True)(function)


def routine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `allocating`, for one that creates none and so needs no atomic reference counts."""
    return njit(**_INTERNAL, _nrt=False)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `routine`, but always inlined, which keeps its vectors in registers."""
    return njit(**_INTERNAL, _nrt=False, forceinline=True)(function)


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    # numba notices edits only to the function's own file. The cache is filed under the function's
    # name, so a checksum in the name covers the code that it calls.
    folder = Path(__file__).parent
    sources = [*sorted(folder.glob("*.py")), folder.parent / "checks.py"]
    checksum = zlib.crc32(b"".join(path.read_bytes() for path in sources))
    function.__qualname__ += f"_{checksum:08x}"
    try:
        return njit(**_OPTIONS, nogil=True, cache=True)(function)
    except RuntimeError:  # Neither the package nor the user's cache folder is writable.
        return njit(**_OPTIONS, nogil=True)(function)
