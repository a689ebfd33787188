"""Bad input gets the same clear error on every path."""

from itertools import product

import pytest
import torch
from shapechat.kernels.fps import farthest_point_sample
from shapechat.kernels.group import group
from shapechat.kernels.knn import knn

from .oracle import clouds


@pytest.fixture(params=["sample", "search", "group's count", "group's k"])
def call(request, path):
    """One of the functions, as call(points, amount, lengths)."""
    return {
        "sample": farthest_point_sample,
        "search": lambda points, *rest: knn(points, torch.zeros(len(points), 1, 3), *rest),
        "group's count": lambda points, count, lengths=None: group(points, count, 1, lengths),
        "group's k": lambda points, k, lengths=None: group(points, 1, k, lengths),
    }[request.param]


@pytest.mark.filterwarnings("ignore:invalid value")
def test_coordinates_that_cannot_be_measured(call, path):
    values = torch.nan, -torch.nan, torch.inf, -torch.inf, 3e18
    places = (5, 4, 0), (700, 0, 1), (700, 699, 2)
    cases = list(product(values, places, (torch.float32, torch.float64)))
    for value, (size, index, axis), dtype in cases[:: 7 if path == "triton" else 1]:
        points = clouds("normal", 2, size).to(dtype)
        points[1, index, axis] = value
        with pytest.raises(ValueError, match="NaN, infinite or beyond"):
            call(points, 2)


def test_shapes_and_amounts(call):
    for shape, amount, message in [
        ((2, 0, 3), 1, "empty"),
        ((9, 3), 1, "must have shape"),
        ((2, 9, 2), 1, "must have shape"),
        ((2, 9, 3), 10, "is 10, but a cloud has only 9 points"),
        ((2, 9, 3), 0, "at least 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(torch.zeros(shape), amount)
    with pytest.raises(TypeError, match="floating point"):
        call(torch.zeros(2, 9, 3, dtype=torch.int64), 1)


def test_lengths(call):
    for lengths, message in [
        ([9, 0], "cannot be empty"),
        ([9, -1], "cannot be empty"),
        ([9, 3], "cloud 1 has only 3 points, but 4 are needed"),
        ([10, 9], "room for only 9"),
        ([9], "must have shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(torch.zeros(2, 9, 3), 4, torch.tensor(lengths))
    with pytest.raises(TypeError, match="integers"):
        call(torch.zeros(2, 9, 3), 4, torch.tensor([9.0, 9.0]))


def test_start(path):
    points = torch.zeros(1, 9, 3)
    for start in (-1, 9):
        with pytest.raises(ValueError, match="start must be from 0 to 8"):
            farthest_point_sample(points, 2, start=start)
    with pytest.raises(ValueError, match="only 5 points"):
        group(points, 2, 2, torch.tensor([5]), start=5)


def test_queries(path):
    points = torch.zeros(2, 9, 3)
    for queries, message in [
        (torch.zeros(1, 4, 3), "batch of 2"),
        (torch.zeros(2, 4, 2), "queries must have shape"),
        (torch.full((2, 4, 3), torch.nan), "NaN"),
        (torch.zeros(2, 4, 3, device="meta"), "queries on meta"),
    ]:
        with pytest.raises(ValueError, match=message):
            knn(points, queries, 2)
