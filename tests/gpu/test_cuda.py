"""The tower and the trainer's loss on a CUDA GPU, against the same weights on a CPU."""

import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from shapechat.model.checkpoint import load_tower, locate, read_config
from shapechat.model.config import TowerConfig
from shapechat.model.modeling import ShapeChatModel
from shapechat.model.prompt import Prompt
from shapechat.model.tower import PointTower
from shapechat.train.objectives.language import PACKED, reply_loss

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
TOLERANCE = {torch.float32: 1e-3, torch.float16: 5e-3, torch.bfloat16: 4e-2}


def error(found, expected):
    return ((found.cpu().float() - expected).norm() / expected.norm()).item()


def towers(kind):
    torch.manual_seed(0)
    if kind == "packaged":
        return load_tower(locate(None), read_config(locate(None)))
    return PointTower(TowerConfig(encoder=kind, depth=3, origin_skip=1e-3), 64).eval()


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("kind", ["packaged", "recon", "pointbert"])
@torch.inference_mode()
def test_graphs_give_each_new_cloud_its_own_prefix(kind, dtype):
    plain = towers(kind)
    fast = copy.deepcopy(plain).cuda()
    fast.speed_up(dtype)
    clouds = (torch.rand(3, 1, plain.config.points, 6) * torch.rand(3, 1, 1, 6)).unbind()

    def prefix(tower, points):
        return tower.projector(tower.perceive(points, is_upright=True).features)

    found = []
    for cloud in clouds:  # The server perceives each object on another thread.
        with ThreadPoolExecutor(1) as thread:
            found.append(thread.submit(torch.inference_mode()(prefix), fast, cloud.cuda()).result())
    for cloud, result in zip(clouds, found, strict=True):
        assert result.dtype == torch.float32
        assert error(result, prefix(plain, cloud)) < TOLERANCE[dtype]
    assert fast(clouds[0].cuda()).isfinite().all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("trains_tower", [False, True])
def test_the_packed_loss_and_its_gradients(tiny_model, dtype, trains_tower):
    model = ShapeChatModel.from_pretrained(tiny_model).requires_grad_(True)
    model.language_model.set_attn_implementation(PACKED)
    torch.manual_seed(0)
    tower = model.config.tower_config
    points = torch.rand(2, tower.points, 6)[[0, 0, 1]]
    opening = [1, *[model.config.point_token_id] * tower.prefix_length, 7, 8]
    samples = [
        Prompt(opening + torch.randint(2, 99, (n,)).tolist(), [False] * len(opening) + [True] * n)
        for n in (150, 3, 40)
    ]

    def run(model, device, dtype):
        with torch.autocast(device, dtype, enabled=dtype != torch.float32):
            prefixes = model.tower(points.to(device)).float()
            # Frozen prefixes that are equal share their opening's keys.
            loss = reply_loss(model, samples, prefixes if trains_tower else prefixes.detach())
        loss.backward()
        parts = [model.language_model, *[model.tower] * trains_tower]
        slopes = [[p.grad.flatten() for p in m.parameters() if p.grad is not None] for m in parts]
        return loss.detach(), *map(torch.cat, slopes)

    found = run(copy.deepcopy(model).cuda(), "cuda", dtype)
    for result, expected in zip(found, run(model, "cpu", torch.float32), strict=True):
        assert error(result, expected) < (1e-3 if dtype == torch.float32 else 0.15)


def test_kernels_still_answer_where_triton_has_no_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    script = """
import torch
from shapechat.kernels.fps import farthest_point_sample as sample
points = torch.rand(2, 99, 3)
assert sample(points.cuda(), 9).equal(sample(points, 9).cuda())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0 and "Triton cannot run" in result.stderr, result.stderr
