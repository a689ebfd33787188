"""The Triton path: lay out the buffers and launch the kernels.

These kernels are tested in Triton's interpreter and compiled for sm_80 and sm_90. They have not
run on a GPU, so the launch sizes below are reasoned and not tuned.
"""

from typing import Any

import torch
import triton
from torch import Tensor

from ..checks import bad_coordinates, can_wait, present
from . import fps as triton_fps
from . import knn as triton_knn
from . import scan as triton_scan
from .primitives import CLOSED, FAR, to_planes

# A fused multiply-add rounds differently, and would change near ties between devices.
OPTIONS = {"enable_fp_fusion": False}
MOST_IN_REGISTERS = 10_240  # 40 rows of 256 threads, at four registers a point.
MOST_TILES = 512
CHUNK = 1024
_ROUNDS_BETWEEN_LOOKS = 16
_QUERIES_PER_PROGRAM = 2


def launch(kernel: Any, programs: int, warps: int, *arguments: Any, **constants: Any) -> None:
    """Run a kernel on its first argument's device, which need not be the current one."""
    with torch.cuda.device_of(arguments[0]):
        kernel[(programs,)](*arguments, **constants, num_warps=warps, **OPTIONS)


def _new_fault(points: Tensor) -> Tensor:
    """A flag for bad coordinates. Kernels write it in the host's memory, which saves a copy.

    A CUDA graph gets one that is never read, so that it needs no kernels of its own.
    """
    if not can_wait(points):
        return points.new_empty(1, dtype=torch.int32)
    return torch.zeros(1, dtype=torch.int32, device="cpu", pin_memory=points.is_cuda)


def _check(fault: Tensor, points: Tensor) -> None:
    if fault.is_cuda:
        return
    if points.is_cuda:
        torch.accelerator.current_stream(points.get_device()).synchronize()
    if fault.item():
        raise bad_coordinates()


def _lanes(size: int) -> int:
    return 128 if size <= 4096 else 256


def _planes(points: Tensor, lengths: Tensor | None, fault: Tensor) -> Tensor:
    """The coordinates as [B, 3, N]. In memory, each row goes on with the search's padding."""
    (batch, size, channels), block = points.shape, 512
    stride = size + -size % (triton_knn.ROWS.value * _lanes(size))
    planes = points.new_empty(batch, 3, stride)
    job = (points.contiguous(), lengths, planes, fault, size, stride)
    launch(to_planes, batch * stride // block, 4, *job, CHANNELS=channels, BLOCK=block)
    return planes[..., :size]


def _deal(rows: Tensor, tiles: int, slots: int, padding: int) -> Tensor:
    """[B, C, N] as [B, tiles, C, slots], with point i in tile i % tiles."""
    rows = torch.nn.functional.pad(rows, (0, tiles * slots - rows.shape[2]), value=padding)
    return rows.unflatten(2, (slots, tiles)).permute(0, 3, 1, 2).contiguous()


def _sample_scan(
    planes: Tensor, lengths: Tensor | None, start: int, samples: Tensor, centres: Tensor
) -> None:
    (batch, _, size), count = planes.shape, samples.shape[1]
    tiles = min(triton.next_power_of_2(triton.cdiv(size, CHUNK)), MOST_TILES)
    slots = triton.cdiv(size, tiles * CHUNK) * CHUNK
    gaps = torch.full_like(planes[:, 0], FAR.value, dtype=torch.int32)
    gaps.masked_fill_(~present(planes.mT, lengths), CLOSED.value)
    gaps[:, start].fill_(CLOSED.value)
    gaps, dealt = _deal(gaps[:, None], tiles, slots, CLOSED.value), _deal(planes, tiles, slots, 0)
    samples.fill_(start)
    centres[:, 0] = planes[:, :, start]
    progress = torch.arange(2, dtype=torch.int32, device=planes.device).repeat(batch, 1)
    nominees = samples.new_empty(batch, tiles, triton_scan.NOMINEES.value)
    ballot = (centres, progress, nominees, samples.new_empty(batch, tiles))

    # Every round adds a sample at least. A CUDA graph cannot look, so it holds all the rounds,
    # and those after the last sample return at once.
    for round_ in range(1, count):
        nominate = (dealt, gaps, *ballot, slots, count)
        launch(triton_scan.nominate, batch * tiles, 4, *nominate, TILES=tiles, CHUNK=CHUNK)
        elect = (planes, gaps, samples, *ballot, planes.stride(1), slots, count)
        launch(triton_scan.elect, batch, 8 if tiles > 64 else 1, *elect, TILES=tiles)
        look = round_ % _ROUNDS_BETWEEN_LOOKS == 0 and can_wait(progress)
        if look and progress[:, 1].min() == count:
            break


def _sample_in_registers(
    cloud: Tensor, size: int, channels: int, job: tuple[Any, ...], count: int, start: int
) -> None:
    warps = 1 if size <= 512 else 4 if size <= 4096 else 8
    width = 32 * warps
    rows = 4 * triton.cdiv(size, 4 * width)  # Rounded up, so that few variants are compiled.
    launch(
        triton_fps.sample_in_registers,
        *(len(cloud), warps, cloud, *job, size, cloud.stride(1), count, start),
        CHANNELS=channels,
        ROWS=rows,
        WIDTH=width,
    )


def _sample(
    planes: Tensor, count: int, lengths: Tensor | None, start: int, fault: Tensor
) -> tuple[Tensor, Tensor]:
    """The samples' indices and their coordinates."""
    batch, _, size = planes.shape
    samples = planes.new_empty(batch, count, dtype=torch.int64)
    centres = planes.new_empty(batch, count, 3)
    if size > MOST_IN_REGISTERS:
        _check(fault, planes)  # Bad coordinates could take a round for each sample.
        _sample_scan(planes, lengths, start, samples, centres)
    else:
        _sample_in_registers(planes, size, 0, (lengths, samples, centres, None), count, start)
    return samples, centres


def _search(
    planes: Tensor,
    queries: Tensor,
    k: int,
    fault: Tensor,
    points: Tensor | None = None,
) -> tuple[Tensor, Any]:
    """The neighbours' indices and, given the `points` to copy from, their centred patches."""
    (batch, _, size), count = planes.shape, queries.shape[1]
    neighbours = planes.new_empty(batch, count, k, dtype=torch.int64)
    channels = 3 if points is None else points.shape[2]
    patches = None if points is None else points.new_empty(batch, count, k, channels)
    for done in range(0, k, triton_knn.PAGE.value):
        launch(
            triton_knn.search,
            batch * triton.cdiv(count, _QUERIES_PER_PROGRAM),
            1,  # One warp reduces by shuffles alone, with no barrier.
            *(planes, queries, neighbours, points, patches, fault),
            *(size, planes.stride(1), count, k, done),
            CHANNELS=channels,
            QUERIES=_QUERIES_PER_PROGRAM,
            LANES=_lanes(size),
            PAGED=done > 0,
        )
    _check(fault, planes)
    return neighbours, patches


def sample(points: Tensor, count: int, lengths: Tensor | None, start: int) -> Tensor:
    """See `reference.sample`."""
    (batch, size, channels), fault = points.shape, _new_fault(points)
    if size > MOST_IN_REGISTERS or channels > 4:
        samples, _ = _sample(_planes(points, lengths, fault), count, lengths, start, fault)
    else:  # One launch, since a small cloud takes no longer than that.
        samples = points.new_empty((batch, count), dtype=torch.int64)
        job = (lengths, samples, None, fault)
        _sample_in_registers(points.contiguous(), size, channels, job, count, start)
    _check(fault, points)
    return samples


def search(points: Tensor, queries: Tensor, k: int, lengths: Tensor | None) -> Tensor:
    """See `reference.search`."""
    fault, queries = _new_fault(points), queries[..., :3].contiguous()
    return _search(_planes(points, lengths, fault), queries, k, fault)[0]


def group(
    points: Tensor, count: int, k: int, lengths: Tensor | None, start: int
) -> tuple[Tensor, ...]:
    """See `reference.group`."""
    fault, points = _new_fault(points), points.contiguous()
    planes = _planes(points, lengths, fault)
    samples, centres = _sample(planes, count, lengths, start, fault)
    neighbours, patches = _search(planes, centres, k, fault, points)
    return centres, patches, samples, neighbours
