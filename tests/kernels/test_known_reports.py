"""Faults that users have reported in other libraries."""

import pytest
import torch
from shapechat.kernels.fps import farthest_point_sample
from shapechat.kernels.group import group
from shapechat.kernels.knn import knn

from . import oracle
from .oracle import assert_same, clouds


def test_no_hole_at_the_origin(path):
    """erikwijmans/Pointnet2_PyTorch#157"""
    points = torch.tensor([[[1.0, 0, 0], [0.9, 0, 0], [-1, 0, 0], [0, 0, 0], [0, 1e-3, 0]]])
    assert farthest_point_sample(points, 5).tolist() == [[0, 2, 4, 1, 3]]


def test_index_zero_is_not_repeated(path):
    """facebookresearch/pytorch3d#1486"""
    points = torch.zeros(1, 6, 3)
    points[0, 4] = 1
    assert farthest_point_sample(points, 6).tolist() == [[0, 4, 1, 2, 3, 5]]


def test_millions_of_points(fast_path):
    """facebookresearch/pytorch3d#1439"""
    points = clouds("normal", 1, 4_300_000)
    assert_same(farthest_point_sample(points, 12), oracle.samples(points, 12))
    assert_same(knn(points, points[:, -1:], 5), oracle.neighbours(points, points[:, -1:], 5))


def test_transposed_input(path):
    """leonardodalinky/fpsample#2"""
    channels_first = clouds("normal", 1, 50).mT.contiguous()
    points = channels_first.mT
    assert_same(farthest_point_sample(points, 8), oracle.samples(points, 8))
    with pytest.raises(ValueError, match="transposed"):
        farthest_point_sample(channels_first, 8)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA GPUs")
def test_a_second_gpu():
    """dmlc/dgl#3340"""
    points = clouds("normal", 2, 500)
    expected = [part.to("cuda:1") for part in oracle.groups(points, 8, 4)]
    with torch.cuda.device(0):
        assert_same(group(points.to("cuda:1"), 8, 4), expected)


def test_k_above_the_number_of_points(path):
    """NVIDIAGameWorks/kaolin#1000"""
    with pytest.raises(ValueError, match="k is 6, but a cloud has only 5 points"):
        knn(torch.zeros(1, 5, 3), torch.zeros(1, 1, 3), 6)


def test_no_cancellation_far_from_the_origin(path):
    """pytorch/pytorch#42479"""
    near = (clouds("normal", 1, 200) * 64).round() / 1024
    far = near + 1000
    assert_same(knn(far, far[:, :4], 16), oracle.neighbours(near, near[:, :4], 16))
