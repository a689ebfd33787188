import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from shapechat.model.config import TowerConfig
from shapechat.model.heads.parts import count_votes, overlap
from shapechat.model.modeling import ShapeChatModel
from shapechat.model.tower import UP_CHOICES, PointTower
from shapechat.shapes.frames import TO_Z_UP

HEADS = {"view_points": 128, "views": 4, "finds_up": True, "parts": ["door", "lid"]}


@pytest.fixture
def tower(tiny_tower):
    torch.manual_seed(0)
    return PointTower(
        TowerConfig(**tiny_tower | HEADS, embedding_width=8, labels=["box"]), 16
    ).eval()


def tipped(points, up):
    return torch.cat([points[..., :3] @ torch.tensor(TO_Z_UP[up]).float(), points[..., 3:]], -1)


@pytest.mark.parametrize("up", UP_CHOICES)
def test_a_tipped_cloud_is_stood_up_and_its_boxes_tipped_back(tower, up, monkeypatch):
    # The cloud's centroid lies straight above the origin, which a stand-in up head reads.
    points = torch.rand(1, 256, 6) - torch.tensor([0.5, 0.5, 0, 0, 0, 0])
    axes, seen = torch.tensor(np.array([TO_Z_UP[axis][2] for axis in UP_CHOICES])).float(), []
    tower.encoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    monkeypatch.setattr(
        tower.up_head,
        "forward",
        lambda queries: (seen[-1][..., :3].mean(1) @ axes.T).view(*queries.shape[:-1], 6) * 50,
    )
    upright, other = tower.perceive(points), tower.perceive(tipped(points, up))
    torch.testing.assert_close(other.features, upright.features)
    torch.testing.assert_close(other.votes.boxes, tipped(upright.votes.boxes, up).sort(-2).values)


def test_a_cloud_gets_the_same_prefix_in_any_batch(tower):
    points = torch.rand(5, 256, 6) - 0.5
    torch.testing.assert_close(tower(points), torch.cat([tower(p[None]) for p in points]))


def test_votes_for_one_part_become_one_box():
    cube = torch.tensor([[0.0, 0, 0], [1, 1, 1]])
    boxes = torch.stack([cube, cube + 0.1, cube + 5, cube + 9])[:, None].expand(4, 2, 2, 3)
    logits = torch.tensor([[3.0, -9], [3, 1], [2, -9], [-2, -9]])
    names, found = zip(*count_votes(logits, boxes, 0.4), strict=True)
    assert names == (0, 0, 1)
    torch.testing.assert_close(torch.stack(found), torch.stack([cube + 0.05, cube + 5, cube + 0.1]))
    assert overlap(cube, cube + torch.tensor([0.5, 0, 0])) == pytest.approx(1 / 3)


def test_a_checkpoint_of_format_1_opens_unchanged(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "old")
    config = json.loads((folder / "config.json").read_text()) | {"format_version": 1}
    del config["states_size"]
    for setting in (
        *HEADS,
        "naming_queries",
        "reads_confidence",
        "anchors_embeddings",
        "temperature",
    ):
        del config["tower_config"][setting]
    (folder / "config.json").write_text(json.dumps(config))
    modules = {".".join(name.split(".")[1:3]) for name in load_file(folder / "model.safetensors")}
    assert {name for name in modules if not name.startswith(("encoder.", "model."))} == {
        *("head.label_embeddings", "head.linear", "head.log_scale"),
        *("projector.local", "projector.position", "projector.queries"),
    }
    tower, points = ShapeChatModel.from_pretrained(folder).tower, torch.rand(2, 256, 6)
    features = tower.encoder(points)
    assert tower(points).equal(tower.projector(features))
    texts = tower.head.label_embeddings
    expected = tower.head.logits(tower.head(features.queries).mean(1), texts).softmax(-1)
    assert tower.head.probabilities(features.queries, texts).equal(expected)
