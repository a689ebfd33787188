"""Every path gives the oracle's results, bit for bit."""

import numpy as np
import pytest
import torch
from shapechat.kernels.fps import farthest_point_sample
from shapechat.kernels.group import group
from shapechat.kernels.knn import knn

from . import oracle
from .oracle import KINDS, assert_same, clouds


def check_random_case(kind, seed, most_points, most_samples, most_k):
    random = np.random.default_rng([seed, list(KINDS).index(kind)])
    size = int(most_points ** random.uniform(0.3, 1))
    count, k = (int(random.integers(1, min(size, most) + 1)) for most in (most_samples, most_k))
    points = clouds(kind, 2, size, int(random.integers(3, 9)), seed)
    lengths = torch.tensor(random.integers(max(count, k), size + 1, 2))
    points[torch.arange(size) >= lengths[:, None]] = torch.nan
    start = int(random.integers(int(lengths.min())))
    queries = torch.cat([points[:, :1, :3], clouds(kind, 2, 3, seed=seed + 1)], 1)

    case = (points, count, lengths, start)
    assert_same(farthest_point_sample(*case), oracle.samples(*case))
    case = (points, queries, k, lengths)
    assert_same(knn(*case), oracle.neighbours(*case))
    case = (points, count, k, lengths, start)
    assert_same(group(*case), oracle.groups(*case))


@pytest.mark.parametrize("kind", KINDS)
def test_random_ragged_batches(path, kind):
    seeds, *limits = {"triton": (1, 700, 8, 40), "numba": (25, 30_000, 40, 150)}.get(
        path, (4, 30_000, 40, 150)
    )
    for seed in range(seeds):
        check_random_case(kind, seed, *limits)


@pytest.mark.parametrize("size", [1, 2, 15, 16, 17, 63, 64, 65, 1024, 1025, 16_384, 16_385])
def test_sizes_at_the_edges_of_vectors_and_levels(path, size):
    if path == "triton" and size not in (1, 65, 1025):
        pytest.skip("too slow on this path")
    points = clouds("normal", 1, size)
    points[0, -1] *= 50
    case = (points, min(size, 4), min(size, 32))
    assert_same(group(*case), oracle.groups(*case))


@pytest.mark.parametrize("kind", ["normal", "piles"])
def test_taking_every_point(path, kind):
    size = 37 if path == "triton" else 2500
    points = clouds(kind, 1, size)
    assert_same(farthest_point_sample(points, size), oracle.samples(points, size))
    assert_same(knn(points, points[:, :2], size), oracle.neighbours(points, points[:, :2], size))


@pytest.mark.parametrize(("size", "count"), [(2048, 128), (8192, 512), (10_000, 512)])
def test_the_models_shapes(fast_path, size, count):
    points = clouds("normal", 1, size, 6)
    assert_same(group(points, count, 32), oracle.groups(points, count, 32))


def test_neighbours_that_share_a_gpu_lane(path):
    points = clouds("normal", 1, 1400)
    points[:, 5::128] *= 1e-3
    points[:, 6::128] *= 1e-3
    query = torch.zeros(1, 1, 3)
    assert_same(knn(points, query, 35), oracle.neighbours(points, query, 35))


@pytest.mark.parametrize("kind", ["normal", "sorted line", "lattice", "piles"])
def test_the_many_block_sampler_on_a_small_cloud(path, kind, monkeypatch):
    if path not in ("triton", "cuda"):
        pytest.skip("only the Triton path has one")
    from shapechat.kernels.gpu import launch as gpu

    for name, value in {"MOST_IN_REGISTERS": 0, "MOST_TILES": 2, "CHUNK": 32}.items():
        monkeypatch.setattr(gpu, name, value)
    case = (clouds(kind, 2, 150), 24, torch.tensor([150, 24]), 3)
    assert_same(farthest_point_sample(*case), oracle.samples(*case))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_types_are_measured_in_float32_and_returned_as_given(path, dtype):
    points = (clouds("normal", 1, 90, 5) + torch.tensor([0, 20, -20, 0, 0])).to(dtype)
    assert_same(farthest_point_sample(points, 6), oracle.samples(points.float(), 6))
    queries = points[:, :3].float()
    assert_same(knn(points, queries, 9), oracle.neighbours(points.float(), queries, 9))
    assert_same(group(points, 4, 9), oracle.groups(points, 4, 9))


def test_float64_map_coordinates_keep_their_detail(path):
    # Steps of 1/64 m, where float32 has steps of 1/2 m. The padding must not move the origin.
    points = (clouds("normal", 1, 100) * 64).round().double() / 64 + torch.tensor([4e5, -5e6, 90])
    points[:, 90:] = 0
    lengths = torch.tensor([90])
    assert_same(group(points, 4, 8, lengths), oracle.groups(points, 4, 8, lengths))
    case = (points, points[:, 7:10], 8, lengths)
    assert_same(knn(*case), oracle.neighbours(*case))


@pytest.mark.parametrize(
    "view",
    [lambda p: p[:, ::2, 1:5], lambda p: p.mT.contiguous().mT, lambda p: p[:1].expand(2, -1, -1)],
    ids=["sliced", "channels first", "expanded"],
)
def test_strided_input(path, view):
    points = view(clouds("normal", 2, 80, 6))
    lengths = torch.tensor([40, 0, 33, 0], dtype=torch.int32)[::2]
    assert_same(group(points, 3, 5, lengths), oracle.groups(points, 3, 5, lengths))
    assert_same(knn(points, points[:, :6:2], 5), oracle.neighbours(points, points[:, :6:2], 5))


def test_extra_channels_are_carried_whatever_they_hold(path):
    points = clouds("normal", 1, 40, 5)
    points[..., 3], points[:, ::2, 4] = torch.nan, torch.inf
    before = points.clone()
    assert_same(group(points, 3, 7), oracle.groups(before, 3, 7))
    assert_same(points, before)


def test_gradients_reach_the_points(path):
    points = clouds("normal", 2, 30, 5).requires_grad_()
    found, expected = group(points, 4, 12), oracle.groups(points, 4, 12)
    weights = [torch.arange(part.numel()).view_as(part) % 7 - 3.0 for part in found]
    for used in (slice(0, 1), slice(1, 2), slice(0, 2)):
        gradients = [
            torch.autograd.grad(parts[used], points, weights[used], retain_graph=True)
            for parts in (found, expected)
        ]
        assert_same(*gradients)


def test_no_clouds_or_no_queries_give_empty_results(path):
    assert farthest_point_sample(torch.zeros(0, 9, 3), 4).shape == (0, 4)
    assert knn(torch.zeros(2, 9, 3), torch.zeros(2, 0, 3), 4).shape == (2, 0, 4)
    assert [part.shape for part in group(torch.zeros(0, 9, 6), 4, 2)] == [(0, 4, 3), (0, 4, 2, 6)]
