"""Time sampling and search beside their peers. `python -m bench.run_kernels` runs this."""

import time
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pytest
import torch
from shapechat.kernels.fps import farthest_point_sample

from .clouds import AWKWARD, cloud
from .peers import OURS, contenders

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Case(NamedTuple):
    operation: str
    kind: str
    batch: int
    size: int
    count: int


def cpu_cases():
    shapes = [(2048, 128), (10_000, 512), (1_000_000, 8192), (10_000_000, 8192)]
    for operation in ("FPS", "kNN"):
        for shape in shapes:
            yield Case(operation, "mesh", 1, *shape)
        for kind in AWKWARD:
            for shape in shapes[1:3]:
                yield Case(operation, kind, 1, *shape)


def cuda_cases():
    for shape in (2048, 128), (10_000, 512):
        for batch in (1, 32, 256):
            yield Case("FPS", "mesh", batch, *shape)
            yield Case("kNN", "mesh", batch, *shape)
    for kind in ("mesh", *AWKWARD):
        yield Case("FPS", kind, 1, 1_000_000, 8192)


def entries():
    for case in cuda_cases() if DEVICE == "cuda" else cpu_cases():
        for name, (load, settings) in contenders(DEVICE, case.operation, case.size).items():
            # One block a cloud takes seconds at this size, whatever the cloud holds.
            if case.kind != "mesh" and name in ("torch-fps", "pointnet2"):
                continue
            for setting in settings:
                label = "-".join(map(str, (*case[:4], name, setting)))
                yield pytest.param(case, name, load, setting, id=label)


@lru_cache(1)
def inputs(case):
    """The arguments of each call in a round. Clouds vary, so branch predictors cannot learn one."""
    budget = 3_000_000 if case.kind == "mesh" else 200_000  # Points a round.
    calls = 1 if DEVICE == "cuda" else max(1, min(12, budget // case.size))
    clouds = [cloud(case.kind, case.size, seed) for seed in range(calls * case.batch)]
    batches = torch.from_numpy(np.stack(clouds)).to(DEVICE).split(case.batch)
    if case.operation == "FPS":
        return [(points, case.count) for points in batches]
    return [
        (points, points.take_along_dim(farthest_point_sample(points, case.count)[..., None], 1))
        for points in batches
    ]


def reach(case, points, second, result):
    """How far the samples spread, or the neighbourhoods reach; the same however ties fall."""
    result = torch.as_tensor(result.astype(np.int64)) if isinstance(result, np.ndarray) else result
    if case.operation == "FPS":
        chosen = points[0][result.reshape(-1, case.count)[0].long()]
        return (chosen[:-1] - chosen[-1]).norm(dim=1).min().item()
    if not result.is_floating_point():
        result = points[0][result.long()] - second[:, :, None]
    return result.norm(dim=-1).amax(-1).median().item()


def clock():
    """CPU time ignores other programs. A GPU is timed by the wall, once it has finished."""
    if DEVICE == "cpu":
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


@pytest.mark.benchmark(timer=clock, disable_gc=True)
@pytest.mark.parametrize(("case", "name", "load", "setting"), list(entries()))
def test_kernel(benchmark, case, name, load, setting):
    run, calls = load(), inputs(case)
    ours = contenders(DEVICE, case.operation, case.size)[OURS][0]()
    expected = reach(case, *calls[0], ours(*calls[0], None))
    benchmark.extra_info.update(case._asdict(), name=name, setting=setting, calls=len(calls))
    if DEVICE == "cuda":
        run(*calls[0], setting)
        started = clock()
        run(*calls[0], setting)
        torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated()

    rounds = 20 if case.size < 1_000_000 else 3 if case.size == 1_000_000 else 2
    if DEVICE == "cuda":
        rounds = max(1, min(200, int(0.2 / (clock() - started))))
    results = benchmark.pedantic(lambda: [run(*call, setting) for call in calls], rounds=rounds)

    if DEVICE == "cuda":
        benchmark.extra_info["peak_bytes"] = torch.cuda.max_memory_allocated() - held
    assert reach(case, *calls[0], results[0]) == pytest.approx(expected, rel=0.1)
