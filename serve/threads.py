"""Keeping the engine's thread the only one with a team of OpenMP threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

_T = TypeVar("_T")


def on_temporary_thread(function: Callable[..., _T], *arguments: Any) -> _T:
    """Call `function` on a thread that ends with it, and so takes its team away.

    Any thread that has used torch keeps a team. Once the teams together outnumber the cores, OpenMP
    sleeps between operations where it would spin, which nearly doubles a small decoder's step.
    """
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()
