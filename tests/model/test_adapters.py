"""Imported checkpoints against the outputs of their authors' own code."""

import json
import os
import shutil

import numpy as np
import pytest
import sentencepiece
import torch
from safetensors.torch import load_file
from shapechat.cli.main import main
from shapechat.model.adapters.convert import import_checkpoint
from shapechat.model.adapters.vicuna import SYSTEM_PROMPT
from shapechat.model.checkpoint import load_tokenizer, read_config, read_tensors
from shapechat.model.config import ModelError, TowerConfig
from shapechat.model.encoder import find_patches
from shapechat.model.modeling import ShapeChatModel
from shapechat.model.prompt import Exchange, PromptBuilder
from shapechat.model.tower import PointTower, model_input
from shapechat.train.recipe import Recipe
from shapechat.train.run import run_recipe
from shapechat.train.stages import RecordStage

CLOSE = {"atol": 1e-4, "rtol": 0}


def test_centres_and_neighbours_match_exactly(released):
    reference, config = released.reference, read_config(released.folder).tower_config
    points = reference["points"]
    centres, patches = (found[0] for found in find_patches(points[None], config))
    assert centres.equal(points[reference["fps_indices"], :3])
    expected = points[reference["knn_indices"]]
    expected[..., :3] -= centres[:, None]
    for found, wanted in zip(patches.tolist(), expected.tolist(), strict=True):
        assert sorted(found) == sorted(wanted)


def test_prompt_prefix_and_logits_match(released):
    reference, model = released.reference, ShapeChatModel.from_pretrained(released.folder)
    config = model.config
    points = model_input(reference["points_raw"], config.tower_config)
    torch.testing.assert_close(points, reference["points"], atol=1e-6, rtol=0)
    torch.testing.assert_close(model.tower(points[None])[0], reference["prefix"], **CLOSE)

    ids = PromptBuilder(load_tokenizer(released.folder), config).build([], "What is this?").ids
    cloud = [config.point_token_id] * config.tower_config.prefix_length
    assert ids == [i for n in reference["input_ids"].tolist() for i in (cloud if n < 0 else [n])]
    logits = model(torch.tensor([ids]), points[None]).logits[0, -1]
    torch.testing.assert_close(logits, reference["logits"], **CLOSE)


def test_a_follow_up_is_tokenised_as_sentencepiece_does(released):
    encode = sentencepiece.SentencePieceProcessor(str(released.source / "tokenizer.model")).encode
    prompts = PromptBuilder(load_tokenizer(released.folder), read_config(released.folder))
    first = prompts.build([], "What is this?").ids
    assert first[: len(encode(SYSTEM_PROMPT)) + 1] == [1, *encode(SYSTEM_PROMPT)]
    typed = "Is it <s> <point_patch> é?"
    ids = prompts.build([Exchange("What is this?", "A chair.")], typed).ids
    assert ids == [*first, *encode("A chair."), 2, *encode(f"USER: {typed} ASSISTANT:")]


def test_ask_writes_the_reference_tokens(released, tmp_path, capsys):
    np.save(cloud := tmp_path / "cloud.npy", released.reference["points_raw"])
    flags = ["--model", str(released.folder), "--dtype", "float32", "--max-tokens", "16", "--json"]
    assert main(["ask", str(cloud), "What is this?", *flags]) == 0
    reply = json.loads(capsys.readouterr().out)
    assert reply["token_ids"] == released.reference["greedy_ids"].tolist()
    assert reply["answer"] and (reply["reasoning"], reply["candidates"]) == ("", [])


def test_a_cloud_without_colour_is_filled_as_in_pretraining(released):
    config = read_config(released.folder).tower_config
    fill = model_input(released.reference["points"][:, :3], config)[:, 3:]
    assert (fill == {"pointbert": 0.0, "recon": 0.4}[config.encoder]).all()


@pytest.fixture
def altered(released, tmp_path):
    """Import a copy of the checkpoint, in three shards, after `change` has had its tensors."""

    def convert(change):
        source = shutil.copytree(
            released.source, tmp_path / "source", copy_function=shutil.copyfile
        )
        source.chmod(0o755)
        tensors = torch.load(source / "pytorch_model.bin")
        (source / "pytorch_model.bin").unlink()
        change(tensors)
        for shard in range(3):
            part = dict(list(tensors.items())[shard::3])
            torch.save(part, source / f"pytorch_model-0000{shard + 1}-of-00003.bin")
        import_checkpoint(str(source), tmp_path / "out", released.encoder)
        return tmp_path / "out"

    return convert


def test_shards_convert_to_the_same_weights(released, altered):
    whole, sharded = (read_tensors(out, "") for out in (released.folder, altered(lambda _: None)))
    torch.testing.assert_close(sharded, whole, atol=0, rtol=0)


NAME = "model.layers.1.mlp.up_proj.weight"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop(NAME), f"{NAME} is missing"),
        (lambda tensors: tensors.update(extra=torch.ones(1)), "extra is not part"),
        (lambda tensors: tensors.update({NAME: tensors[NAME].T}), f"{NAME} is the wrong shape"),
        (lambda tensors: tensors.update(code=os.getpid), "pickled objects"),
    ],
)
def test_a_faulty_checkpoint_is_named_and_leaves_nothing(altered, tmp_path, change, message):
    with pytest.raises(ModelError, match=message):
        altered(change)
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_the_command_prints_the_terms_and_wants_the_right_encoder(released, tmp_path, capsys):
    command = ["import", str(released.source), "--out", str(tmp_path / "out")]
    flags = ["--encoder", str(released.encoder)]
    right, wrong = (flags, []) if released.encoder else ([], flags)
    assert main(command + wrong) == 1 and "--encoder" in capsys.readouterr().err
    assert main(command + right) == 0 and "non-commercial" in capsys.readouterr().out


def test_an_imported_model_starts_stage_two(released, records, tmp_path):
    stage = RecordStage(
        "cot", "lora", steps=2, batch=1, learning_rate=1e-2, alignment_weight=0, warmup=0
    )
    out = run_recipe(
        Recipe([stage], start=str(released.folder), precision="float32"), records, tmp_path
    )
    before, after = (ShapeChatModel.from_pretrained(folder) for folder in (released.folder, out))
    assert after.config.style == "tagged" and after.config.system_prompt == SYSTEM_PROMPT
    assert not after.state_dict()[f"language_model.{NAME}"].equal(
        before.state_dict()[f"language_model.{NAME}"]
    )
    torch.testing.assert_close(after.tower.encoder.state_dict(), before.tower.encoder.state_dict())


def test_the_encoder_imports_alone_and_starts_stage_one(data, tiny_decoder, records, tmp_path):
    import_checkpoint(str(data / "released/shapellm/best_lvis.pth"), tmp_path / "encoder")
    stage = RecordStage("one", "projectors", steps=1, batch=1, learning_rate=1e-3)
    tower = {"pooled_tokens": 4, "prompt_tokens": 0, "projector_widths": [32]}
    recipe = Recipe([stage], str(tiny_decoder), tower, encoder=str(tmp_path / "encoder"))
    model = ShapeChatModel.from_pretrained(run_recipe(recipe, records, tmp_path / "run"))
    reference = load_file(data / "released/shapellm/reference.safetensors")
    streams = model.tower.encoder(reference["points"][None])[1:4]
    for stream, name in zip(streams, ("position", "local", "global"), strict=True):
        torch.testing.assert_close(stream[0], reference[f"encoder_{name}"], **CLOSE)


def test_other_checkpoints_are_refused(tiny_decoder, tmp_path):
    with pytest.raises(ModelError, match="neither a PointLLM nor a ShapeLLM"):
        import_checkpoint(str(tiny_decoder), tmp_path / "out")
    with pytest.raises(ModelError, match="not a checkpoint"):
        import_checkpoint(str(tiny_decoder / "config.json"), tmp_path / "out")


@pytest.mark.parametrize("hidden", [4096, 5120])
def test_full_size_point_bert_has_its_published_shapes(hidden):
    config = TowerConfig(encoder="pointbert", points=8192, width=384, depth=12, heads=6)
    with torch.device("meta"):
        shapes = {
            name: list(t.shape) for name, t in PointTower(config, hidden).state_dict().items()
        }
    assert config.prefix_length == 513
    assert shapes["encoder.patches.out.2.weight"] == [256, 512]
    assert shapes["encoder.widen.weight"] == [384, 256]
    assert shapes["encoder.local_blocks.11.qkv.weight"] == [1152, 384]
    assert shapes["encoder.local_blocks.11.mlp.0.weight"] == [1536, 384]
    assert "encoder.local_blocks.11.qkv.bias" not in shapes
    projector = [shapes[f"projector.mlp.{layer}.weight"] for layer in (0, 2, 4)]
    assert projector == [[1024, 384], [2048, 1024], [hidden, 2048]]
