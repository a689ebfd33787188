"""The Triton path: lay out the buffers and launch the kernels.

These kernels are tested in Triton's interpreter and compiled for sm_80 and sm_90. They have not
run on a GPU, so the launch sizes below are reasoned and not tuned.
"""

from typing import Any

import torch
import triton
from torch import Tensor

from ..checks import can_wait, check_coordinates, present
from . import fps as triton_fps
from . import knn as triton_knn
from . import scan as triton_scan
from .primitives import CLOSED, FAR

# A fused multiply-add rounds differently, and would change near ties between devices.
OPTIONS = {"enable_fp_fusion": False}
MOST_IN_REGISTERS = 10_240  # 40 rows of 256 threads, at four registers a point.
MOST_TILES = 512
CHUNK = 1024
_ROUNDS_BETWEEN_LOOKS = 16
_QUERIES_PER_PROGRAM = 4


def launch(kernel: Any, programs: int, warps: int, *arguments: Any, **constants: Any) -> None:
    """Run a kernel on its first argument's device, which need not be the current one."""
    with torch.cuda.device_of(arguments[0]):
        kernel[(programs,)](*arguments, **constants, num_warps=warps, **OPTIONS)


def _planes(points: Tensor, lengths: Tensor | None) -> Tensor:
    """The checked coordinates as [B, 3, N]."""
    check_coordinates(points, lengths)
    return points[..., :3].transpose(1, 2).contiguous()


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
        elect = (planes, gaps, samples, *ballot, size, slots, count)
        launch(triton_scan.elect, batch, 8 if tiles > 64 else 1, *elect, TILES=tiles)
        look = round_ % _ROUNDS_BETWEEN_LOOKS == 0 and can_wait(progress)
        if look and progress[:, 1].min() == count:
            break


def _sample(
    planes: Tensor, count: int, lengths: Tensor | None, start: int
) -> tuple[Tensor, Tensor]:
    """The samples' indices and their coordinates."""
    batch, _, size = planes.shape
    samples = planes.new_empty(batch, count, dtype=torch.int64)
    centres = planes.new_empty(batch, count, 3)
    if size > MOST_IN_REGISTERS:
        _sample_scan(planes, lengths, start, samples, centres)
    else:
        warps = 1 if size <= 512 else 4 if size <= 4096 else 8
        width = 32 * warps
        rows = 4 * triton.cdiv(size, 4 * width)  # Rounded up, so that few variants are compiled.
        job = (planes, lengths, samples, centres, size, count, start)
        launch(triton_fps.sample_in_registers, batch, warps, *job, ROWS=rows, WIDTH=width)
    return samples, centres


def _search(
    planes: Tensor, queries: Tensor, k: int, lengths: Tensor | None, points: Tensor | None = None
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
            *(planes, lengths, queries, neighbours, points, patches, size, count, k, done),
            CHANNELS=channels,
            QUERIES=_QUERIES_PER_PROGRAM,
            LANES=64 if size <= 512 else 128 if size <= 4096 else 256,
            PAGED=done > 0,
        )
    return neighbours, patches


def sample(points: Tensor, count: int, lengths: Tensor | None, start: int) -> Tensor:
    """See `reference.sample`."""
    return _sample(_planes(points, lengths), count, lengths, start)[0]


def search(points: Tensor, queries: Tensor, k: int, lengths: Tensor | None) -> Tensor:
    """See `reference.search`."""
    check_coordinates(queries)
    return _search(_planes(points, lengths), queries[..., :3].contiguous(), k, lengths)[0]


def group(
    points: Tensor, count: int, k: int, lengths: Tensor | None, start: int
) -> tuple[Tensor, ...]:
    """See `reference.group`."""
    planes = _planes(points, lengths)
    samples, centres = _sample(planes, count, lengths, start)
    neighbours, patches = _search(planes, centres, k, lengths, points.contiguous())
    return centres, patches, samples, neighbours
