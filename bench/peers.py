"""Ours and other libraries, each loaded as a function of (points, count or queries, setting).

Samplers and CPU searches return indices, and GPU searches return centred neighbourhoods. Loading
an absent library skips its benchmark. The GPU entries have not run on a GPU.
"""

from functools import cache

import torch
from pytest import importorskip
from shapechat.kernels.fps import farthest_point_sample
from shapechat.kernels.knn import knn

K = 32
OURS = "shapechat"


def _fpsample():
    run = importorskip("fpsample").bucket_fps_kdline_sampling
    return lambda points, count, height: run(points.numpy()[0], count, height, start_idx=0)


def _quickfps():
    run = importorskip("torch_quickfps").sample_idx
    return lambda points, count, height: run(points, count, h=height, start_idx=0)


def _torch_fps():
    run = importorskip("torch_fps").farthest_point_sampling

    @cache
    def settings(shape, device):
        """Its quickest form: no checks, and nothing to work out first."""
        valid = torch.ones(shape, dtype=torch.bool, device=device)
        start = valid.new_zeros(shape[0], dtype=torch.long)
        return {"valid_mask": valid, "start_idx": start, "validate": False, "assume_finite": True}

    def sample(points, count, _):
        return run(points, k=count, **settings(points.shape[:2], points.device))

    return sample


def _pointnet2():
    run = importorskip("torch_points_kernels").furthest_point_sample
    return lambda points, count, _: run(points, count)


def _pykdtree():
    tree = importorskip("pykdtree.kdtree").KDTree
    return lambda points, queries, leaf: tree(points.numpy()[0], leaf).query(
        queries.numpy()[0], K, sqr_dists=True
    )[1]


def _ckdtree():
    tree = importorskip("scipy.spatial").cKDTree
    return lambda points, queries, leaf: tree(
        points.numpy()[0], leaf, compact_nodes=False, balanced_tree=False
    ).query(queries.numpy()[0], K)[1]


def _matrix_product():
    def search(points, queries, _):
        distances = torch.baddbmm(points.square().sum(2)[:, None], queries, points.mT, alpha=-2)
        return distances.topk(K, largest=False, sorted=False).indices

    return search


def _flashlib():
    run = importorskip("flashlib").flash_knn
    return lambda points, queries, _: run(queries, points, K, return_distances=False)


def _torch_cluster():
    run = importorskip("torch_cluster").knn

    def search(points, queries, _):
        batch, size, _ = points.shape
        clouds = torch.arange(batch, device=points.device)
        owners = [clouds.repeat_interleave(part.shape[1]) for part in (points, queries)]
        pairs = run(points.flatten(0, 1), queries.flatten(0, 1), K, *owners, batch_size=batch)
        return pairs[1].view(batch, -1, K) % size

    return search


def _gathering(load):
    """Make a peer that finds indices gather and centre them too."""

    def load_gathering():
        search = load()

        def patches(points, queries, setting):
            batch = torch.arange(len(points), device=points.device)[:, None, None]
            return points[batch, search(points, queries, setting)] - queries[:, :, None]

        return patches

    return load_gathering


def _our_patches():
    """The second half of `group`, with the input check and the transposition of the first."""
    from shapechat.kernels.gpu.launch import _new_fault, _planes, _search

    def patches(points, queries, _):
        fault = _new_fault(points)
        return _search(_planes(points, None, fault), queries, K, fault, points)[1]

    return patches


def _our_sampler():
    return lambda points, count, _: farthest_point_sample(points, count)


def _heights(size):
    """Tree heights on both sides of the best one."""
    return range(1, 6) if size < 5000 else range(3, 8) if size < 100_000 else range(7, 12)


def _gpu_heights(size):
    return (2, 4, 6) if size < 100_000 else (6, 8, 10)


def _leaves(size):
    return (8, 16, 32, 64, 128) if size < 100_000 else (32, 64, 128, 256, 512, 1024)


def contenders(device, operation, size):
    """{name: (a function that loads it, the settings to try)}."""
    plain = (None,)
    return {
        ("cpu", "FPS"): {
            OURS: (_our_sampler, plain),
            "fpsample": (_fpsample, _heights(size)),
            "torch-quickfps": (_quickfps, _heights(size)),
        },
        ("cpu", "kNN"): {
            OURS: (lambda: lambda points, queries, _: knn(points, queries, K), plain),
            "pykdtree": (_pykdtree, _leaves(size)),
            "cKDTree": (_ckdtree, _leaves(size)),
        },
        ("cuda", "FPS"): {
            OURS: (_our_sampler, plain),
            "torch-fps": (_torch_fps, plain),
            "torch-quickfps": (_quickfps, _gpu_heights(size)),
            "pointnet2": (_pointnet2, plain),
        },
        ("cuda", "kNN"): {
            OURS: (_our_patches, plain),
            "matmul+topk": (_gathering(_matrix_product), plain),
            "flashlib": (_gathering(_flashlib), plain),
            "torch-cluster": (_gathering(_torch_cluster), plain),
        },
    }[device, operation]
