"""Meta tensors stand in for a GPU's: they hold no values, but refuse to mix with the CPU's."""

import pytest
import torch
from shapechat.model.checkpoint import DEFAULT_MODEL, read_config
from shapechat.model.config import TowerConfig
from shapechat.model.tower import PointTower
from shapechat.train.objectives import language


@pytest.mark.parametrize("encoder", ["packaged", "recon", "pointbert"])
def test_the_tower_keeps_to_its_device(encoder):
    config = TowerConfig(encoder=encoder.replace("packaged", "recon"), depth=1, origin_skip=1e-3)
    config = read_config(DEFAULT_MODEL).tower_config if encoder == "packaged" else config
    with torch.device("meta"):
        tower, points = PointTower(config, 64).eval(), torch.empty(2, config.points, 6)
    features, _ = tower.run_heads(points, tower.encode_views(points)[0])
    prefix = tower.projector(features)
    assert prefix.is_meta and prefix.shape == (2, config.prefix_length, 64)
    assert not config.finds_up or tower.up_scores(points).is_meta


def test_packed_attention_is_one_call(monkeypatch):
    monkeypatch.setattr(language, "_has_flash_attention", lambda value: True)
    spans = [language._Span(5), language._Span(3, 0), language._Span(2, 0)]
    query, key = (torch.empty(1, n, 10, 8, dtype=torch.bfloat16, device="meta") for n in (4, 2))
    runs = language._runs(spans, query.device)
    out, _ = language._attend(None, query, key, key, None, spans=spans, runs=runs, scaling=1.0)
    assert out.shape == (1, 10, 4, 8) and out.is_meta
    assert (len(runs.keys), runs.most_queries, runs.most_keys) == (20, 5, 8)


def test_a_mix_up_would_be_noticed():
    with pytest.raises(RuntimeError, match="device"):
        torch.empty(3, device="meta") + torch.empty(3)
