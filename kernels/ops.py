"""The `torch.ops.shapechat` operators: check the input, choose a path, and run it.

`torch.compile` treats each as one opaque step. They are registered through `Library` because
`torch.library.custom_op` imports the compiler on the first call, which takes over a second.
"""

import logging
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from . import checks, reference
from .cpu import launch as cpu
from .precision import in_float32, origin

_HOST = torch.device("cpu")


@cache
def runs_triton(device: torch.device) -> bool:
    """Triton builds its launchers at run time, with a C compiler and Python's headers."""
    if device.type != "cuda":
        return False
    try:
        import_module("triton").runtime.driver.active.get_current_device()
    except Exception as error:
        logging.getLogger(__name__).warning("Triton cannot run, so slower code will: %s", error)
        return False
    return True


@cache
def choose_path(device: torch.device) -> tuple[ModuleType, torch.device]:
    """The module that serves tensors on `device`, and the device on which it runs."""
    if runs_triton(device):
        return import_module(".gpu.launch", __package__), device
    return cpu, _HOST


def _moved(tensor: Tensor, device: torch.device) -> Tensor:
    return tensor if tensor.device == device else tensor.to(device)


def _prepare(
    points: Tensor, lengths: Tensor | None, needed: int
) -> tuple[ModuleType, Tensor, Tensor | None, Tensor | None]:
    """The path; then the float32 cloud, the lengths and the cloud's shift, all on its device."""
    path, device = choose_path(points.device)
    if lengths is not None:
        if checks.can_wait(lengths):
            checks.check_lengths(lengths, needed, points.shape[1])
        # The clamp keeps a replayed CUDA graph, which cannot check, inside the cloud.
        lengths = lengths.to(device, torch.int64).clamp(needed, points.shape[1])
    points = _moved(points, device)
    shift = origin(points, lengths)
    return path, in_float32(points, shift), lengths, shift


def _check_sample(points: Tensor, count: int, lengths: Tensor | None, start: int) -> None:
    checks.check_points(points, lengths)
    checks.check_amount(points, "count", count)
    checks.check_start(points, start)


def _sample_like(points: Tensor, count: int, lengths: Tensor | None, start: int) -> Tensor:
    _check_sample(points, count, lengths, start)
    return points.new_empty(points.shape[0], count, dtype=torch.int64)


def _sample(points: Tensor, count: int, lengths: Tensor | None, start: int) -> Tensor:
    if not points.numel():
        return _sample_like(points, count, lengths, start)
    _check_sample(points, count, lengths, start)
    path, cloud, lengths, _ = _prepare(points, lengths, max(count, start + 1))
    return _moved(path.sample(cloud, count, lengths, start), points.device)


def _check_search(points: Tensor, queries: Tensor, k: int, lengths: Tensor | None) -> None:
    checks.check_points(points, lengths)
    checks.check_queries(points, queries)
    checks.check_amount(points, "k", k)


def _search_like(points: Tensor, queries: Tensor, k: int, lengths: Tensor | None) -> Tensor:
    _check_search(points, queries, k, lengths)
    return points.new_empty(*queries.shape[:2], k, dtype=torch.int64)


def _search(points: Tensor, queries: Tensor, k: int, lengths: Tensor | None) -> Tensor:
    if not queries.numel():
        return _search_like(points, queries, k, lengths)
    _check_search(points, queries, k, lengths)
    path, cloud, lengths, shift = _prepare(points, lengths, k)
    queries = in_float32(_moved(queries, cloud.device), shift)
    return _moved(path.search(cloud, queries, k, lengths), points.device)


def _group_like(
    points: Tensor, count: int, k: int, lengths: Tensor | None, start: int
) -> tuple[Tensor, ...]:
    samples = _sample_like(points, count, lengths, start)
    centres = points.new_empty(*samples.shape, 3)
    neighbours = _search_like(points, centres, k, lengths)
    return centres, points.new_empty(*neighbours.shape, points.shape[2]), samples, neighbours


def _group(
    points: Tensor, count: int, k: int, lengths: Tensor | None, start: int
) -> tuple[Tensor, ...]:
    if not points.numel():
        return _group_like(points, count, k, lengths, start)
    _check_sample(points, count, lengths, start)
    checks.check_amount(points, "k", k)
    path, cloud, lengths, _ = _prepare(points, lengths, max(count, k, start + 1))
    results = path.group(cloud, count, k, lengths, start)
    centres, patches, samples, neighbours = (_moved(part, points.device) for part in results)
    if points.dtype != torch.float32:  # The path saw only the coordinates, converted.
        centres, patches = reference.gather(points, samples, neighbours)
    return centres, patches, samples, neighbours


def _keep_indices(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.shape = inputs[0].shape
    ctx.save_for_backward(*output[2:])


def _group_backward(
    ctx: Any, centres: Tensor, patches: Tensor, *_: Tensor
) -> tuple[Tensor | None, ...]:
    """Send each output's gradient to its point. A centre also takes minus its patch's sum."""
    samples, neighbours = ctx.saved_tensors
    channels = ctx.shape[2]
    centres = torch.nn.functional.pad(centres - patches[..., :3].sum(2), (0, channels - 3))
    gradients = torch.cat([centres, patches.flatten(1, 2)], 1)
    indices = torch.cat([samples, neighbours.flatten(1)], 1)[..., None].expand_as(gradients)
    points = gradients.new_zeros(ctx.shape).scatter_add(1, indices, gradients)
    return points, None, None, None, None


_library = torch.library.Library("shapechat", "FRAGMENT")


def _define(schema: str, run: Any, like: Any) -> Any:
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"shapechat::{name}", like, lib=_library)
    return getattr(torch.ops.shapechat, name).default


sample = _define(
    "farthest_point_sample(Tensor points, SymInt count, Tensor? lengths, SymInt start) -> Tensor",
    _sample,
    _sample_like,
)
search = _define(
    "knn(Tensor points, Tensor queries, SymInt k, Tensor? lengths) -> Tensor", _search, _search_like
)
group = _define(
    "group(Tensor points, SymInt count, SymInt k, Tensor? lengths, SymInt start)"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    _group,
    _group_like,
)
torch.library.register_autograd(group, _group_backward, setup_context=_keep_indices, lib=_library)
