"""The numba path: one tree a cloud serves sampling, search and gathering."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ..checks import COORDINATE_LIMIT, bad_coordinates
from . import fps as cpu_fps
from . import knn as cpu_knn
from .jit import allocating, entry_point, routine
from .tree import build
from .vector import load, store

# Handing work to a thread pays only for about this many points.
_POINTS_PER_THREAD = 16_384

_NO_LENGTHS = np.empty(0, np.int64)
_NO_SAMPLES = np.empty((0, 0), np.int64)
_NO_QUERIES = np.empty((0, 0, 0), np.float32)
_NO_NEIGHBOURS = np.empty((0, 0, 0), np.int64)
_NO_PATCHES = np.empty((0, 0, 0, 0), np.float32)


@allocating
def _coordinates(cloud: np.ndarray) -> np.ndarray:
    """cloud[:, :3] as a contiguous array."""
    size, channels = cloud.shape
    if channels == 3:
        return cloud
    xyz = np.empty((size, 3), np.float32)
    for i in range(size):
        store(xyz, 3 * i, load(cloud, channels * i, 3))
    return xyz


@routine
def _measurable(queries: np.ndarray) -> bool:
    valid = True
    for m in range(len(queries)):
        for axis in range(3):
            valid &= abs(queries[m, axis]) <= COORDINATE_LIMIT
    return valid


@routine
def _gather(cloud: np.ndarray, centres: np.ndarray, near: np.ndarray, out: np.ndarray) -> None:
    count, k, channels = out.shape
    for m in range(count):
        centre = load(centres, 3 * m, 3)
        for j in range(k):
            source, target = channels * near[m, j], channels * (m * k + j)
            store(out, target, load(cloud, source, 3) - centre)
            for channel in range(3, channels - 2, 3):
                store(out, target + channel, load(cloud, source + channel, 3))
            for channel in range(channels - channels % 3, channels):
                store(out, target + channel, load(cloud, source + channel, 1))


@entry_point
def _process(
    points: np.ndarray,
    lengths: np.ndarray,
    start: int,
    samples: np.ndarray,
    queries: np.ndarray,
    neighbours: np.ndarray,
    patches: np.ndarray,
    first: int,
    step: int,
) -> bool:
    """Fill the outputs that are not empty, for the clouds first::step. False on a bad coordinate.

    With patches, `queries` is an output too: the centres.
    """
    for b in range(first, len(points), step):
        cloud = points[b][: lengths[b] if len(lengths) else points.shape[1]]
        xyz = _coordinates(cloud)
        tree, valid = build(xyz)
        if not valid:
            return False
        if len(samples):
            cpu_fps.sample(tree, xyz, start, samples[b])
        if len(patches):
            for m in range(samples.shape[1]):
                store(queries[b], 3 * m, load(xyz, 3 * samples[b, m], 3))
        if len(neighbours):
            if not _measurable(queries[b]):
                return False
            cpu_knn.search(tree, queries[b], neighbours[b])
        if len(patches):
            _gather(cloud, queries[b], neighbours[b], patches[b])
    return True


@cache
def _workers(process: int) -> ThreadPoolExecutor:
    """One pool a process, since a forked child inherits no threads.

    numba's own thread pools are unsafe either after a fork or when two threads call at once.
    """
    return ThreadPoolExecutor(os.cpu_count(), f"shapechat-kernels-{process}")


def _array(tensor: Tensor) -> np.ndarray:
    return (tensor.detach() if tensor.requires_grad else tensor).contiguous().numpy()


def _run(
    points: Tensor,
    lengths: Tensor | None,
    start: int = 0,
    samples: np.ndarray = _NO_SAMPLES,
    queries: np.ndarray = _NO_QUERIES,
    neighbours: np.ndarray = _NO_NEIGHBOURS,
    patches: np.ndarray = _NO_PATCHES,
) -> None:
    """Share the clouds among as many threads as torch may use."""
    clouds, sizes = _array(points), _NO_LENGTHS if lengths is None else _array(lengths)
    job = (clouds, sizes, start, samples, queries, neighbours, patches)
    batch, size, _ = clouds.shape
    work = batch * size + neighbours.size
    threads = min(batch, torch.get_num_threads(), work // _POINTS_PER_THREAD)
    if threads <= 1:
        valid = _process(*job, 0, 1)
    else:
        pool = _workers(os.getpid())
        others = [pool.submit(_process, *job, first, threads) for first in range(1, threads)]
        valid = all([_process(*job, 0, threads), *(other.result() for other in others)])
    if not valid:
        raise bad_coordinates()


def sample(points: Tensor, count: int, lengths: Tensor | None, start: int) -> Tensor:
    """See `reference.sample`."""
    samples = np.empty((points.shape[0], count), np.int64)
    _run(points, lengths, start, samples)
    return torch.from_numpy(samples)


def search(points: Tensor, queries: Tensor, k: int, lengths: Tensor | None) -> Tensor:
    """See `reference.search`."""
    neighbours = np.empty((*queries.shape[:2], k), np.int64)
    _run(points, lengths, queries=_array(queries), neighbours=neighbours)
    return torch.from_numpy(neighbours)


def group(
    points: Tensor, count: int, k: int, lengths: Tensor | None, start: int
) -> tuple[Tensor, ...]:
    """See `reference.group`."""
    batch, _, channels = points.shape
    centres = np.empty((batch, count, 3), np.float32)
    patches = np.empty((batch, count, k, channels), np.float32)
    samples = np.empty((batch, count), np.int64)
    neighbours = np.empty((batch, count, k), np.int64)
    _run(points, lengths, start, samples, centres, neighbours, patches)
    return tuple(map(torch.from_numpy, (centres, patches, samples, neighbours)))
