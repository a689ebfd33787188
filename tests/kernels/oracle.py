"""Seeded clouds, and the contract once more in NumPy, independent of the code under test."""

import numpy as np
import torch


def _outliers(random, size):
    points = random.normal(size=(size, 3))
    far = random.integers(size, size=5)
    points[far] *= 10.0 ** np.arange(3, 18, 3)[:, None]
    return points


def _piles(random, size):
    return random.normal(size=(7, 3))[random.integers(7, size=size)]


KINDS = {
    "normal": lambda random, size: random.normal(size=(size, 3)),
    "lattice": lambda random, size: random.integers(-3, 4, (size, 3)),
    "sheet": lambda random, size: random.random((size, 3)) * [1, 1, 0],
    "sorted line": lambda random, size: np.arange(size)[:, None] * [0, 1, 0],
    "offset": lambda random, size: random.random((size, 3)) + 10_000,
    "uneven": lambda random, size: random.normal(size=(size, 3)) ** 7,
    "subnormal distances": lambda random, size: random.normal(size=(size, 3)) * 1e-22,
    "outliers": _outliers,
    "piles": _piles,
    "one point": lambda random, size: np.ones((size, 3)),
}


def clouds(kind, batch, size, channels=3, seed=0):
    random = np.random.default_rng(seed)
    points = random.random((batch, size, channels), np.float32)
    points[..., :3] = [KINDS[kind](random, size) for _ in range(batch)]
    return torch.tensor(points)


def _distances(cloud, point):
    x, y, z = (cloud[:, :3] - point[:3]).T
    return x * x + y * y + z * z


def _unpadded(points, lengths):
    sizes = [None] * len(points) if lengths is None else lengths.tolist()
    return [cloud[:size] for cloud, size in zip(points.cpu().numpy(), sizes, strict=True)]


def samples(points, count, lengths=None, start=0):
    rows = []
    for cloud in _unpadded(points, lengths):
        gaps, chosen = np.full(len(cloud), np.inf, cloud.dtype), [start]
        while len(chosen) < count:
            gaps = np.minimum(gaps, _distances(cloud, cloud[chosen[-1]]))
            gaps[chosen[-1]] = -1
            chosen.append(int(gaps.argmax()))
        rows.append(chosen)
    return torch.tensor(rows)


def neighbours(points, queries, k, lengths=None):
    rows = [
        [np.argsort(_distances(cloud, query), kind="stable")[:k] for query in row]
        for cloud, row in zip(_unpadded(points, lengths), queries.cpu().numpy(), strict=True)
    ]
    return torch.tensor(np.array(rows))


def groups(points, count, k, lengths=None, start=0):
    """Differentiable with respect to `points`."""
    measured = points.detach() if points.element_size() >= 4 else points.detach().float()
    batch = torch.arange(len(points))[:, None]
    chosen = samples(measured, count, lengths, start)
    near = points[batch[..., None], neighbours(measured, measured[batch, chosen], k, lengths)]
    centres = points[batch, chosen, :3]
    return centres, torch.cat([near[..., :3] - centres[:, :, None], near[..., 3:]], 3)


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)
