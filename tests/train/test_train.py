import asyncio
import json
from contextlib import closing
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from shapechat.cli.main import main
from shapechat.corpus.compose import compose_corpus
from shapechat.corpus.objects import PartLabel
from shapechat.corpus.shards import write_split
from shapechat.corpus.synthetic import generate
from shapechat.model.checkpoint import read_config
from shapechat.model.modeling import ShapeChatModel
from shapechat.model.prompt import PromptBuilder
from shapechat.serve import Options
from shapechat.serve.chat import ChatService
from shapechat.train.data import sampler as views
from shapechat.train.data.conversations import RecordConversations
from shapechat.train.recipe import Recipe, read_recipe
from shapechat.train.run import run_recipe
from shapechat.train.stages import EncoderStage, RecipeError, read_stage
from transformers import Dinov2Config, Dinov2Model

SMALL = {"steps": 4, "batch": 4, "learning_rate": 3e-3, "checkpoint_every": 2}
ENCODER = EncoderStage("encoder", "encoder", **SMALL)


@pytest.fixture(scope="module")
def corpus(corpus, tmp_path_factory):
    """With records."""
    out = tmp_path_factory.mktemp("composed")
    compose_corpus(corpus, out, test_shards=["held"], generated=0, seed=0)
    return out


@pytest.fixture
def recipe(tiny_decoder, tiny_tower):
    def make(*stages, **settings):
        settings = {"test_shards": ["held"], "precision": "float32"} | settings
        tower = tiny_tower if stages[0].train == "encoder" else tiny_tower | {"text_encoder": None}
        return Recipe(list(stages), str(tiny_decoder), tower, **settings)

    return make


def stage(train, **settings):
    return read_stage(
        SMALL | {"name": train, "train": train, "records": train != "parts"} | settings
    )


def weights(folder):
    return ShapeChatModel.from_pretrained(folder).state_dict()


def test_a_recipe_teaches_the_decoder_to_name_what_it_sees(recipe, corpus, meshes, tmp_path):
    plan = recipe(
        replace(ENCODER, steps=60, batch=12),
        stage("projectors", steps=60, batch=12, language_weight=0),
        stage("all", steps=200, batch=8, micro_batch=8, projector_rate=0.1, checkpoint_every=999),
    )
    with closing(ChatService(run_recipe(plan, corpus, tmp_path))) as service:
        assert service.config.tower_config.labels == ["bottle", "chair", "table"]
        for label in service.config.tower_config.labels:
            reply = asyncio.run(service.ask(meshes / f"{label}.ply", "What is this?", Options()))
            assert reply.candidates[0].label == label
            assert f"shape of a {label}" in reply.reasoning
            assert label in reply.answer


@pytest.mark.parametrize(
    ("second", "in_decoder"),
    [
        (stage("projectors"), None),
        (stage("lora", lora={"r": 2, "target_modules": ["v_proj"]}), ".v_proj."),
        (stage("layers", layers=[-1]), ".layers.1."),
        (stage("all"), "language_model."),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_each_stage_changes_only_its_own_weights(recipe, corpus, tmp_path, second, in_decoder):
    after = weights(run_recipe(recipe(ENCODER, second, precision="bfloat16"), corpus, tmp_path))
    before = weights(tmp_path / "encoder")
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    trained = [".projector."] + [in_decoder] * bool(in_decoder)
    assert changed == {name for name in before if any(part in name for part in trained)}


def test_frozen_projectors_stay_as_they_are(recipe, corpus, tmp_path):
    second = stage("lora", projector_rate=0, together=2, int8=True)
    after = weights(run_recipe(recipe(ENCODER, second, precision="bfloat16"), corpus, tmp_path))
    before = weights(tmp_path / "encoder")
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed and all(name.startswith("language_model.") for name in changed)


def test_micro_batches_do_not_change_the_losses(recipe, corpus, tmp_path):
    losses = []
    for size in 1, 4:
        run_recipe(recipe(stage("lora", micro_batch=size)), corpus, tmp_path / str(size))
        steps = json.loads((tmp_path / str(size) / "lora.losses.json").read_text())
        losses.append([step["language"] for step in steps])
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


@pytest.mark.parametrize("steps_done", [3, 4, 7])
def test_an_interrupted_run_ends_with_the_same_weights(
    recipe, corpus, tmp_path, monkeypatch, steps_done
):
    plan = recipe(ENCODER, stage("lora"))
    whole = load_file(run_recipe(plan, corpus, tmp_path / "whole") / "model.safetensors")
    draws = []

    def interrupted(draw):
        def counted(*arguments):
            draws.append(None)
            if len(draws) == steps_done + 1:
                raise KeyboardInterrupt
            return draw(*arguments)

        return counted

    for source, name in (views.AugmentingSampler, "draw"), (RecordConversations, "batch"):
        monkeypatch.setattr(source, name, interrupted(getattr(source, name)))
    with pytest.raises(KeyboardInterrupt):
        run_recipe(plan, corpus, tmp_path / "parts")
    parts = load_file(run_recipe(plan, corpus, tmp_path / "parts") / "model.safetensors")
    assert len(draws) == 8 + 1 + steps_done % 2
    assert all(torch.equal(whole[name], parts[name]) for name in whole)


def test_a_run_is_not_continued_under_other_settings(recipe, corpus, tmp_path):
    run_recipe(recipe(ENCODER), corpus, tmp_path)
    with pytest.raises(RecipeError, match="another recipe"):
        run_recipe(recipe(ENCODER, seed=1), corpus, tmp_path)


def test_a_run_recorded_before_a_setting_existed_is_continued(recipe, corpus, tmp_path):
    run_recipe(recipe(ENCODER), corpus, tmp_path)
    record = tmp_path / "encoder.settings.json"
    settings = json.loads(record.read_text())
    del settings["generated"], settings["stages"][0]["optimizer"]
    record.write_text(json.dumps(settings))
    assert run_recipe(recipe(ENCODER, stage("lora")), corpus, tmp_path).exists()


def shrunk(name, **tiny):
    small = {"steps": 2, "batch": 4, "epochs": 0}
    own = {"views": {}, "pieces": small | {"corpus": "", "generated": 8}}
    stages = [
        read_stage(s | own.get(s["train"], small) | {k: tiny[k] for k in tiny if s.get(k)})
        for s in map(asdict, read_recipe(name).stages)
    ]
    return replace(read_recipe(name), stages=stages)


def test_the_packaged_recipes_run_on_a_folder_of_meshes(
    meshes, tiny_decoder, tiny_tower, tiny_image_model, tiny_describer, tmp_path, monkeypatch
):
    """Shrunk, but with every one of their stages and heads."""
    teacher = Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=1, image_size=28
    )
    Dinov2Model(teacher).save_pretrained(tmp_path / "teacher")
    corpus = tmp_path / "corpus"
    build = ["corpus", "build", meshes, "--out", corpus, "--label-from", "name", "--points", 512]
    assert main(list(map(str, build))) == 0
    compose_corpus(corpus, corpus / "conversations", test_shards=[], generated=0, seed=0)
    tiny = {
        "lora": {"r": 2},
        "image_model": str(tiny_image_model),
        "describer": str(tiny_describer),
    }
    plan = shrunk("default", **tiny)
    plan = replace(
        plan,
        decoder=str(tiny_decoder),
        teacher=str(tmp_path / "teacher"),
        generated=30,
        nonsense_share=0.3,
        tower=plan.tower | tiny_tower | {"view_points": 128, "view_width": 16},
    )
    told, build = [], PromptBuilder.build
    monkeypatch.setattr(PromptBuilder, "build", lambda *a, **k: told.append(k) or build(*a, **k))
    model = run_recipe(plan, corpus, tmp_path / "run")
    report = json.loads((tmp_path / "run/held-out.validation.json").read_text())
    assert read_config(model).tower_config.temperature == report["temperature"]
    with closing(ChatService(model)) as service:
        reply = asyncio.run(service.ask(meshes / "mug.ply", "What?", Options(max_tokens=4)))
    assert len(reply.token_ids) == 4 and len(reply.candidates) == 5
    assert service.info.embedding_width == 16 and "violin" in service.info.labels
    told = [each for each in told if "briefing" in each]
    assert len(told) == 9 and all(each["glance"] and each["briefing"].description for each in told)
    assert told[-1]["briefing"].candidates[0][0] == reply.candidates[0].label

    for name in "names", "finetune":
        again = replace(
            shrunk(name, image_model=tiny["image_model"], describer=tiny["describer"]),
            start=str(model),
        )
        model = run_recipe(again, corpus / "conversations", tmp_path / name)
    tuned = read_config(model)
    assert tuned.states_observation and tuned.tower_config.view_head["describer"]
    assert set(tuned.tower_config.labels) < {path.stem for path in meshes.iterdir()}


def test_the_packaged_recipe_holds_out_the_test_shards():
    assert read_recipe("default").test_shards == ["aws", "careobot", "gazebo", "morse"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("stepz = 3", "stepz"),
        ("layers = [1]", "layers"),
        ("micro_batch = 0", "positive"),
        ("epochs = 1", "not both"),
        ("scan_share = 0.5", "scan_share"),
        ("shard = true\nint8 = true", "cannot shard"),
        ("warmup = x", "line 10"),
        ("[tower]\nwidht = 3", "widht"),
    ],
)
def test_a_bad_recipe_names_the_cause(tmp_path, line, cause):
    tower = "" if "tower" in line else "tower = {}"
    (tmp_path / "r.toml").write_text(
        f'decoder = "d"\n{tower}\n[[stage]]\nname = "s"\ntrain = "all"\nsteps = 1\nbatch = 1\n'
        f"learning_rate = 0.1\nrecords = true\n{line}"
    )
    with pytest.raises(RecipeError, match=cause):
        read_recipe(tmp_path / "r.toml")


def test_any_kind_of_part_trains(recipe, tiny_tower, tmp_path):
    wheel = PartLabel("wheel", box=np.array([[-1, -1, -1], [1, 1, 0]]))
    carts = [replace(item, parts=(wheel,)) for item in generate(8, labels=["cart"])]
    write_split(tmp_path, "train", carts)
    plan = recipe(ENCODER, stage("parts"))
    plan = replace(plan, tower=tiny_tower | {"parts": ["wheel"]})
    assert read_config(run_recipe(plan, tmp_path, tmp_path / "run")).tower_config.parts == ["wheel"]


@pytest.mark.parametrize(
    ("later", "parts", "cause"),
    [
        ([stage("parts")], ["wheel"], "No object"),
        ([stage("parts")], [], "needs tower.parts"),
        ([stage("layers", layers=[2])], [], "past the decoder's 2"),
    ],
)
def test_a_later_stage_that_must_fail_is_refused_at_once(
    recipe, tiny_tower, corpus, tmp_path, later, parts, cause
):
    plan = replace(recipe(ENCODER, *later), tower=tiny_tower | {"parts": parts})
    with pytest.raises(RecipeError, match=cause):
        run_recipe(plan, corpus, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_alignment_loss_falls(recipe, corpus, tmp_path):
    plan = recipe(stage("projectors", language_weight=0, steps=80, batch=8))
    run_recipe(plan, corpus, tmp_path)
    losses = [s["alignment"] for s in json.loads((tmp_path / "projectors.losses.json").read_text())]
    assert np.mean(losses[-10:]) < np.mean(losses[:10]) < 10
