"""The operators under torch.compile, CUDA graphs, threads and a fresh process."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from shapechat.kernels import ops
from shapechat.kernels.fps import farthest_point_sample
from shapechat.kernels.group import group
from shapechat.kernels.knn import knn

from . import oracle
from .oracle import assert_same, clouds

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def everything(points, lengths):
    centres, patches = group(points, 24, 6, lengths)
    return patches, farthest_point_sample(points, 5, lengths), knn(points, centres, 3, lengths)


def test_registration(fast_path):
    points, lengths = clouds("normal", 2, 40, 4).requires_grad_(), torch.tensor([40, 20])
    for operator, arguments in {
        ops.sample: (points, 5, lengths, 1),
        ops.search: (points, points[:, :3].detach(), 5, None),
        ops.group: (points, 5, 3, lengths, 0),
    }.items():
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_compiles_as_one_graph_for_any_size(fast_path):
    backend = "inductor" if fast_path == "cuda" else "aot_eager"
    compiled = torch.compile(everything, fullgraph=True, dynamic=True, backend=backend)
    for size, stance in ((50, "default"), (70, "fail_on_recompile")):
        points, lengths = clouds("normal", 2, size, 4).requires_grad_(), torch.tensor([size, 30])
        with torch.compiler.set_stance(stance):
            found, expected = compiled(points, lengths), everything(points, lengths)
        assert_same(found, expected)
        assert_same(*(torch.autograd.grad(parts[0].sum(), points) for parts in (found, expected)))


@needs_gpu
@pytest.mark.parametrize("size", [2048, 20_000])
def test_cuda_graph_replays_on_new_clouds(size):
    points, lengths = clouds("normal", 2, size).cuda(), torch.tensor([size, size]).cuda()
    everything(points, lengths)  # Compiles the kernels.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = everything(points, lengths)
    points.copy_(clouds("lattice", 2, size))
    lengths[1] = 100
    graph.replay()
    assert_same([part.cpu() for part in found], everything(points.cpu(), lengths.cpu()))


@pytest.fixture
def three_threads(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)


def test_a_batch_shared_among_threads_from_several_callers(three_threads):
    points = clouds("normal", 7, 8000, 4)
    expected = oracle.groups(points, 4, 4)
    with ThreadPoolExecutor(4) as callers:
        for found in callers.map(lambda _: group(points, 4, 4), range(8)):
            assert_same(found, expected)
    points[5, 0, 0] = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        group(points, 4, 4)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_threads_work_in_a_forked_loader(three_threads):
    points = clouds("normal", 6, 9000)
    expected = farthest_point_sample(points, 4)
    loader = torch.utils.data.DataLoader(
        [points],
        batch_size=None,
        collate_fn=lambda batch: farthest_point_sample(batch, 4),
        num_workers=1,
        multiprocessing_context="fork",
        timeout=60,
    )
    assert_same(list(loader), [expected])


def test_a_second_process_compiles_nothing_and_imports_little():
    group(torch.zeros(1, 4, 3), 1, 1)
    script = """
import sys, torch
from shapechat.kernels import fps, group, knn
from shapechat.kernels.cpu import launch
points = torch.rand(1, 99, 3)
fps.farthest_point_sample(points, 4), knn.knn(points, points, 4), group.group(points, 4, 4)
heavy = {"gradio", "torch._dynamo", "transformers", "trimesh", "triton", "vllm"}
print(len(launch._process.stats.cache_misses), sorted(heavy & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0 []\n"
