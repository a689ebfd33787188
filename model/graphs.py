"""CUDA graphs: a function of many small kernels, recorded once and replayed in one launch.

This module has not run on a GPU.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

#: Recording starts by waiting for the whole device, which would spoil another thread's recording.
_recording = threading.Lock()


class Graphed:
    """For one thread at a time, without gradients. Each layout of arguments gets its own graph.

    The function must not read values back, and calling it twice must do no more than once.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._graphs: dict[Any, tuple[torch.cuda.CUDAGraph, list[Any], Any]] = {}

    @torch.inference_mode()
    def __call__(self, *arguments: Any) -> Any:
        leaves = tree_leaves(arguments)
        layout = tuple((x.shape, x.dtype) if isinstance(x, Tensor) else x for x in leaves)
        if layout not in self._graphs:
            self._graphs[layout] = self._record(tree_map_only(Tensor, Tensor.clone, arguments))
        graph, inputs, outputs = self._graphs[layout]
        for held, given in zip(inputs, leaves, strict=True):
            if isinstance(held, Tensor):
                held.copy_(given)
        graph.replay()
        return tree_map_only(Tensor, Tensor.clone, outputs)

    def _record(self, arguments: tuple[Any, ...]) -> tuple[torch.cuda.CUDAGraph, list[Any], Any]:
        self._function(*arguments)  # Compiles kernels and opens libraries, which a graph cannot.
        graph = torch.cuda.CUDAGraph()
        with _recording, torch.cuda.graph(graph, capture_error_mode="thread_local"):
            outputs = self._function(*arguments)
        return graph, tree_leaves(arguments), outputs
