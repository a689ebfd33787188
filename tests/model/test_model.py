import json
import shutil

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from shapechat.model.checkpoint import load_tokenizer
from shapechat.model.config import ModelError, ShapeChatConfig, TowerConfig
from shapechat.model.export import export_model
from shapechat.model.layers import PatchEmbedder
from shapechat.model.modeling import ShapeChatModel
from shapechat.model.projector import pool_regions
from shapechat.model.prompt import PromptBuilder


def inputs_for(model, folder, count=1):
    prompts = PromptBuilder(load_tokenizer(folder), model.config)
    points = torch.rand(count, 256, 6, generator=torch.Generator().manual_seed(0))
    return {"input_ids": torch.tensor([prompts.build([], "What?").ids] * count), "points": points}


def test_the_default_config_is_the_full_size_architecture():
    with torch.device("meta"):
        model = ShapeChatModel(ShapeChatConfig())
    assert model.config.tower_config.prefix_length == 1136
    assert round(sum(p.numel() for p in model.tower.encoder.parameters()) / 1e6) == 606
    shapes = [list(p.shape) for p in model.tower.projector.local.parameters() if p.ndim > 1]
    assert shapes == [[1, 32, 4096], [1024, 1024], [2048, 1024], [4096, 2048]]


@pytest.mark.parametrize("sizes", [{"heads": 7}, {"points": 100}, {"pooled_tokens": 513}])
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(ModelError):
        TowerConfig(**sizes)


def test_patch_embedder_equals_the_concatenating_form():
    torch.manual_seed(0)
    embedder, patches = PatchEmbedder([8, 16, 32], 24).eval(), torch.randn(2, 5, 7, 6)
    points = embedder.per_point(patches.flatten(0, 2)).view(10, 7, 16)
    both = torch.cat([points.amax(1, keepdim=True).expand_as(points), points], dim=-1)
    expected = embedder.out(embedder.mix(both).flatten(0, 1)).view(2, 5, 7, 24).amax(2)
    torch.testing.assert_close(embedder(patches), expected)


def test_pooling_averages_the_patches_nearest_each_leading_centre():
    centres = F.pad(torch.tensor([[[0.0], [10], [1], [9], [2]]]), (0, 2))
    tokens = torch.tensor([[[1.0], [20], [2], [40], [6]]])
    assert pool_regions(tokens, centres, 2).flatten().tolist() == pytest.approx([3, 30])


def test_a_checkpoint_that_names_its_decoder_holds_only_what_is_trained(tiny_model):
    names = load_file(tiny_model / "model.safetensors")
    assert any(".lora_" in name for name in names)
    assert all(name.startswith("tower.") or ".lora_" in name for name in names)


def test_merged_unmerged_and_exported_models_agree(tiny_model, tmp_path):
    export_model(tiny_model, tmp_path / "export", torch.float32)
    unmerged = ShapeChatModel.from_pretrained(tiny_model, merge=False)
    expected = unmerged(**inputs_for(unmerged, tiny_model)).logits
    for folder in tiny_model, tmp_path / "export":
        model = ShapeChatModel.from_pretrained(folder)
        logits = model(**inputs_for(model, folder)).logits
        torch.testing.assert_close(logits, expected, atol=1e-3, rtol=0)
    assert json.loads((tmp_path / "export/config.json").read_text())["base_decoder"] is None


def test_generate_follows_the_cloud(tiny_model):
    model = ShapeChatModel.from_pretrained(tiny_model)
    inputs = inputs_for(model, tiny_model, 2)
    inputs["points"][1] *= -1
    cached = model.generate(**inputs, max_new_tokens=12, do_sample=False)
    assert cached[0].tolist() != cached[1].tolist()
    assert cached.equal(
        model.generate(**inputs, max_new_tokens=12, do_sample=False, use_cache=False)
    )


def test_export_leaves_an_occupied_folder_alone(tiny_model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="already exists"):
        export_model(tiny_model, tmp_path, torch.float32)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.parametrize("part", ["tower.", "language_model."])
@pytest.mark.parametrize("fault", ["missing", "not part", "the wrong shape"])
def test_loading_is_strict(tiny_model, tmp_path, exported, part, fault):
    folder = tmp_path / "model"
    export_model(tiny_model, folder, torch.float32) if exported else shutil.copytree(
        tiny_model, folder
    )
    tensors = {n: t.clone() for n, t in load_file(folder / "model.safetensors").items()}
    name = max(name for name in tensors if name.startswith(part))
    if fault == "missing":
        del tensors[name]
    else:
        name += "_extra" * (fault == "not part")
        tensors[name] = torch.zeros(3)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(ModelError, match=f"{name.removeprefix(part)} is {fault}"):
        ShapeChatModel.from_pretrained(folder)


def test_other_folders_and_newer_formats_are_refused(tiny_decoder, tiny_model, tmp_path):
    with pytest.raises(ModelError, match="does not hold a shapechat model"):
        ShapeChatModel.from_pretrained(tiny_decoder)
    config = json.loads((tiny_model / "config.json").read_text()) | {"format_version": 99}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match="newer shapechat"):
        ShapeChatModel.from_pretrained(tmp_path)
