from dataclasses import replace

import numpy as np
import pytest
from shapechat.corpus.synthetic import generate
from shapechat.model.config import TowerConfig
from shapechat.shapes.frames import TO_Z_UP
from shapechat.train.data.augment import visible
from shapechat.train.data.sampler import AugmentingSampler
from shapechat.train.recipe import read_recipe

RECIPE = read_recipe("default")


def sampler(label, scan_share, **settings):
    config = TowerConfig(**RECIPE.tower)
    return AugmentingSampler(
        generate(4, labels=[label]), config, replace(RECIPE, **settings), scan_share
    )


def test_every_view_is_a_normalised_cloud():
    views = sampler("cabinet", nonsense_share=0.2, scan_share=0.5).draw(
        60, np.random.default_rng(0)
    )
    for view in views:
        assert view.points.shape == (2048, 6) and view.points.dtype == np.float32
        assert np.linalg.norm(view.points[:, :3], axis=1).max() <= 1.001
        assert view.points[:, 3:].min() >= 0 and view.points[:, 3:].max() <= 1


def test_a_tipped_view_names_its_up_axis():
    views = sampler("table", tipped_share=0.8, scan_share=0, nonsense_share=0).draw(
        40, np.random.default_rng(0)
    )
    assert len({view.up for view in views}) == 6
    for view in views:
        heights = (view.points[:, :3] @ TO_Z_UP[view.up].T)[:, 2]
        assert heights.max() < -heights.min(), "a table's surface is mostly near its top"


def test_boxes_move_with_their_parts():
    drawers, rng = sampler("dresser", scan_share=0), np.random.default_rng(0)
    for item in drawers.objects * 5:
        view = drawers.with_boxes(item, rng)
        for number, (low, high) in enumerate(view.boxes, 1):
            inside = ((view.points[:, :3] > low - 0.01) & (view.points[:, :3] < high + 0.01)).all(1)
            assert inside.mean() >= 0.5 * (item.cloud.part == number).mean() - 0.005


@pytest.mark.parametrize("azimuth", [0, 1, 4])
def test_a_camera_sees_one_side_of_a_ball(azimuth):
    xyz = np.random.default_rng(0).normal(size=(8000, 3)).astype("float32")
    xyz /= np.linalg.norm(xyz, axis=1, keepdims=True)
    seen = xyz[visible(xyz, azimuth, 0.5)]
    assert 0.3 < len(seen) / len(xyz) < 0.6
    assert np.linalg.norm(seen.mean(0)) > 0.45
    assert seen[:, 2].mean() > 0.15, "the camera is above"
