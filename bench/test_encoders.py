"""The full-size towers on random weights, with our grouping and with the peers'."""

import pytest
import torch
from shapechat.model import encoder
from shapechat.model.config import TowerConfig
from shapechat.model.modeling import pick_device
from shapechat.model.tower import PointTower

from .baselines import grouping
from .clouds import cloud

TOWERS = {
    "PointLLM": TowerConfig(encoder="pointbert", points=8192, width=384, depth=12, heads=6),
    "ShapeLLM": TowerConfig(origin_skip=1e-3),
}


@pytest.fixture(scope="module", params=TOWERS)
def tower(request):
    with pick_device():
        return PointTower(TOWERS[request.param], 4096).eval()


@pytest.mark.parametrize("ours", [True, False], ids=["shapechat", "torch"])
@pytest.mark.parametrize("part", ["grouping", "cloud to prefix"])
@pytest.mark.parametrize("batch", [1, 32] if torch.cuda.is_available() else [1])
def test_tower(benchmark, tower, part, ours, batch):
    config, device = tower.encoder.config, pick_device()
    xyz = torch.from_numpy(cloud("mesh", config.points, 0))
    xyz = (xyz - xyz.mean(0)) / (xyz - xyz.mean(0)).norm(dim=1).max()
    points = torch.cat([xyz, torch.rand_like(xyz)], dim=1).repeat(batch, 1, 1).to(device)

    @torch.inference_mode()
    def run():
        found = encoder.find_patches(points, config)[0] if part == "grouping" else tower(points)
        return found.cpu()

    benchmark.group = f"{config.encoder}: {part}, batch {batch}"
    with grouping(ours):
        found = benchmark.pedantic(run, rounds=20 if part == "grouping" else 3, warmup_rounds=1)
    assert found.shape[1] == (config.groups if part == "grouping" else config.prefix_length)
