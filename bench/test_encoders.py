"""The full-size towers on random weights, beside the same layers on the peers' grouping.

`python -m bench.run_kernels --of encoders` runs this.
"""

import copy
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from shapechat.model import encoder
from shapechat.model.config import TowerConfig
from shapechat.model.tower import PointTower

from .baselines import loop_sample, peer_grouping
from .clouds import cloud
from .peers import OURS, contenders
from .test_kernels import DEVICE, clock

TOWERS = {
    "PointLLM": TowerConfig(encoder="pointbert", points=8192, width=384, depth=12, heads=6),
    "ShapeLLM": TowerConfig(origin_skip=1e-3),
}
#: Part, type and batch.
CASES = [("Grouping", "float32", 1), ("Cloud to prefix", "float32", 1)]
if DEVICE == "cuda":
    CASES += [("Cloud to prefix", "bfloat16", batch) for batch in (1, 32, 256)]
PEERS = ["torch-fps", "pointnet2"] if DEVICE == "cuda" else ["torch"]


@pytest.fixture(scope="module", params=TOWERS)
def named_tower(request):
    with torch.device(DEVICE):
        return request.param, PointTower(TOWERS[request.param], 4096).eval()


def grouping(name):
    if name == OURS:
        return nullcontext()
    if name == "torch":
        return peer_grouping(loop_sample)
    sample = contenders(DEVICE, "FPS", 0)[name][0]()
    return peer_grouping(lambda xyz, count: sample(xyz, count, None))


@pytest.mark.benchmark(timer=clock, disable_gc=True)
@pytest.mark.parametrize("name", [OURS, *PEERS])
@pytest.mark.parametrize(("part", "dtype", "batch"), CASES)
@torch.inference_mode()
def test_tower(benchmark, named_tower, part, dtype, batch, name):
    kind, tower = f"{named_tower[0]}, {dtype}", copy.deepcopy(named_tower[1])
    config = tower.config
    xyz = torch.from_numpy(np.stack([cloud("mesh", config.points, seed) for seed in range(batch)]))
    xyz = xyz - xyz.mean(1, keepdim=True)
    xyz = xyz / xyz.norm(dim=2, keepdim=True).amax(1, keepdim=True)
    points = torch.cat([xyz, torch.rand_like(xyz)], dim=2).to(DEVICE)
    if name == OURS:
        tower.speed_up(getattr(torch, dtype))
    else:
        tower.to(getattr(torch, dtype))

    def run():
        if part == "Grouping":
            return encoder.find_patches(points, config)[0]
        return tower(points) if name == OURS else tower.projector(tower.encoder(points))

    rounds = 20 if part == "Grouping" or (DEVICE, batch) == ("cuda", 1) else 3
    with grouping(name):
        found = benchmark.pedantic(run, rounds=rounds, warmup_rounds=1)
    case = {"operation": part, "kind": kind, "batch": batch, "name": name, "calls": 1}
    benchmark.extra_info.update(case, size=config.points, count=config.groups)
    assert found.shape[1] == (config.groups if part == "Grouping" else config.prefix_length)
