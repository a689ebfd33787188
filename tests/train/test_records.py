"""Training on stored records, in one process and in two."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
import tracemalloc
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
import torch.nn.functional as F
from shapechat.cli.main import main
from shapechat.common.reasoning import Steps
from shapechat.corpus.objects import CorpusObject, QuantisedCloud
from shapechat.corpus.records import Record
from shapechat.corpus.shards import write_split
from shapechat.corpus.store import CorpusRecord, append_records, append_review, read_records
from shapechat.model.checkpoint import load_tokenizer
from shapechat.model.config import TowerConfig
from shapechat.model.lora import fuse_lora
from shapechat.model.modeling import ShapeChatModel
from shapechat.model.prompt import PromptBuilder
from shapechat.model.tower import PointTower
from shapechat.serve import Options
from shapechat.serve.chat import ChatService
from shapechat.train import memory
from shapechat.train.data.stream import RecordStream
from shapechat.train.int8 import use_int8
from shapechat.train.objectives.language import PACKED, reply_loss
from shapechat.train.recipe import Recipe, read_recipe
from shapechat.train.run import run_recipe
from shapechat.train.stages import RecipeError, RecordStage
from transformers import AutoTokenizer, LlamaConfig

BIN = Path(sys.executable).parent
LLAMA_8B = LlamaConfig(vocab_size=128256, intermediate_size=14336, num_key_value_heads=8)
STAGE = "records = true\nsteps = 8\nbatch = 4\nlearning_rate = 2e-4\ncheckpoint_every = 2\n"


def write_corpus(folder, shards, records):
    """`records` gives those of each shard's one object."""
    points = np.random.default_rng(0).random((64, 6)) * 0.5
    folder.mkdir(exist_ok=True)
    for number in range(shards):
        item = CorpusObject(f"train-{number}-0000", "f", cloud=QuantisedCloud.of(points))
        (shard,) = write_split(folder, f"train-{number}", [item]).values()
        append_records(folder, shard, (CorpusRecord(shard, "whole", r) for r in records(number)))
    return folder


def losses(run, name):
    steps = json.loads((run / f"{name}.losses.json").read_text())
    return [value for step in steps for value in step.values()]


def test_the_packed_loss_and_its_gradient_are_those_of_each_sample_alone(tiny_model):
    model = ShapeChatModel.from_pretrained(tiny_model, merge=False)
    prompts = PromptBuilder(load_tokenizer(tiny_model), model.config)
    samples = [prompts.build([], "What?", reply="It is a mug. " * n) for n in (1, 30, 4)]
    prefixes = torch.randn(3, 13, 64, generator=torch.Generator().manual_seed(0)).requires_grad_()
    expected = 0
    for sample, prefix in zip(samples, prefixes, strict=True):
        ids, is_reply = map(torch.tensor, sample)
        logits = model(inputs_embeds=model.embed(ids, prefix)[None]).logits[0, :-1]
        expected += F.cross_entropy(logits[is_reply[1:]], ids[is_reply], reduction="sum")
    fuse_lora(model.language_model)
    model.language_model.set_attn_implementation(PACKED)
    packed = reply_loss(model, samples, prefixes)
    torch.testing.assert_close(packed, expected)
    gradients = (torch.autograd.grad(loss, prefixes) for loss in (packed, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_samples_that_share_an_opening_have_the_loss_that_they_have_apart(tiny_model):
    model = ShapeChatModel.from_pretrained(tiny_model, merge=False)
    prompts = PromptBuilder(load_tokenizer(tiny_model), model.config)
    asked = "What is it?", "What is it for?", "What is it?", "Why?", "How?", "How so?"
    samples = [prompts.build([], q, reply="A mug. " * n) for n, q in enumerate(asked, 1)]
    prefixes = torch.randn(3, 13, 64, generator=torch.Generator().manual_seed(0))[
        [0, 0, 0, 1, 2, 2]
    ]
    model.language_model.set_attn_implementation(PACKED)
    matrices = [p.requires_grad_() for name, p in model.named_parameters() if ".lora_" in name]
    seen = []
    model.language_model.model.norm.register_forward_hook(lambda _, x, y: seen.append(y.shape[1]))
    shared, apart = (
        reply_loss(model, samples, p) for p in (prefixes, prefixes.clone().requires_grad_())
    )
    assert seen[0] < seen[1] - 3 * 13
    torch.testing.assert_close(shared, apart)
    gradients = (torch.autograd.grad(loss, matrices) for loss in (shared, apart))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.skipif(not torch.cpu._is_avx512_bf16_supported(), reason="needs VNNI")
def test_int8_products_stay_close_despite_outliers():
    torch.manual_seed(0)
    layer = torch.nn.Linear(256, 128, bias=False).bfloat16().requires_grad_(False)
    inputs, slope = torch.randn(2, 9, 256).bfloat16(), torch.randn(2, 9, 128).bfloat16()
    inputs[..., 7] *= 100
    layer.weight[:, 7] = 0
    results = []
    for _ in range(2):
        output = layer(inputs.requires_grad_())
        results.append([output, *torch.autograd.grad(output, inputs, slope)])
        use_int8(layer)
    for exact, quick in zip(*results, strict=True):
        assert 0 < (quick - exact).norm() / exact.norm() < 0.08


def test_turns_and_objects_are_drawn_as_the_stage_asks(tmp_path):
    write_corpus(tmp_path, 3, lambda n: [Record(f"{n} {i}", None, "So.") for i in range(3)])
    for shard in "train-0-0000", "train-1-0000", "train-2-0000":
        later = CorpusRecord(shard, "whole", Record("Why?", None, "So."), turn=1)
        append_records(tmp_path, shard, [later])
    assert len(RecordStream(tmp_path, "all", 0)) == 9
    stream = RecordStream(tmp_path, "all", 0, together=4, every_turn=True)
    runs = [[stream[start + n] for n in range(4)] for start in range(0, len(stream), 4)]
    assert [len({each.item.id for each in run}) for run in runs] == [1, 1, 1]
    assert sorted(len(each.turns) for each in runs[0]) == [1, 1, 1, 2]


def test_each_epoch_has_every_record_once_in_its_own_order(tmp_path):
    write_corpus(tmp_path, 11, lambda n: [Record(f"{n} {i}", None, "So.") for i in range(n % 4)])
    stream = RecordStream(tmp_path, "all", 0)
    asked = [stream[position].turns[0].question for position in range(2 * len(stream))]
    first, second = asked[: len(stream)], asked[len(stream) :]
    assert len(set(first)) == 15 and Counter(first) == Counter(second) and first != second
    assert RecordStream(tmp_path, "all", 0)[20].turns[0].question == asked[20]


def test_streaming_needs_no_more_memory_for_more_records(tmp_path):
    peaks = []
    for shards in 8, 48:
        (folder := tmp_path / str(shards)).mkdir()
        write_corpus(folder, shards, lambda n: [Record("What?", None, "So. " * 200)] * 150)
        tracemalloc.start()
        stream = RecordStream(folder, "all", 0)
        assert len({stream[n].item.id for n in range(len(stream))}) == shards
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@pytest.fixture(scope="module")
def scaled(tiny_model, records, tmp_path_factory):
    """The command for a sharded stage and a replicated one, and its results in one process."""
    folder = tmp_path_factory.mktemp("scaled")
    (folder / "r.toml").write_text(
        f'start = "{tiny_model}"\nprecision = "float32"\n'
        f'[[stage]]\nname = "one"\ntrain = "all"\nshard = true\n{STAGE}'
        "gradient_checkpointing = true\n"
        f'[[stage]]\nname = "two"\ntrain = "lora"\nmicro_batch = 1\n{STAGE}'
    )
    command = ["train", str(folder / "r.toml"), "--corpus", str(records), "--out"]
    assert main([*command, str(folder / "alone")]) == 0
    return command, folder / "alone"


def test_two_processes_killed_and_resumed_match_one(scaled, tmp_path, tmp_path_factory):
    command, alone = scaled
    launch = [BIN / "torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    launch += ["--no-python", BIN / "shapechat", *command, tmp_path]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    with subprocess.Popen(launch, env=env) as launcher:
        while launcher.poll() is None and not (tmp_path / "one.resume").exists():
            time.sleep(0.005)
        workers = psutil.Process(launcher.pid).children()
        for worker in workers:
            worker.kill()
    assert len(workers) == 2 and not (tmp_path / "one").exists()
    assert len(list(tmp_path.glob("one.shards/*/*.distcp"))) >= 2, "each wrote its own share"
    single = shutil.copytree(tmp_path, tmp_path_factory.mktemp("single") / "run")
    subprocess.run(launch, env=env, check=True)
    assert main([*command, str(single)]) == 0
    for run, name in product((tmp_path, single), ("one", "two")):
        assert losses(run, name) == pytest.approx(losses(alone, name), rel=1e-3)
        assert not (run / f"{name}.shards").exists()
    ours, theirs = (ShapeChatModel.from_pretrained(run / "two") for run in (tmp_path, alone))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=3e-4, rtol=0)


def test_curves_are_written_for_tensorboard(scaled):
    (events,) = (scaled[1] / "tensorboard/one").glob("events.out.tfevents.*")
    assert events.read_bytes().count(b"language") == events.read_bytes().count(b"alignment") == 8


def test_reasoning_survives_a_template_that_strips_it(tiny_decoder, tiny_tower, meshes, tmp_path):
    decoder = shutil.copytree(tiny_decoder, tmp_path / "decoder")
    tokenizer = AutoTokenizer.from_pretrained(decoder)
    tokenizer.chat_template = (
        "{% for m in messages %}<|start|>{{ m.role }}{{ m.content.split('</think>')[-1] }}<|end|>"
        "{% endfor %}{% if add_generation_prompt %}<|start|>assistant<think>\n{% endif %}"
    )
    tokenizer.save_pretrained(decoder)
    record = Record("What?", Steps("It has legs.", "It seats one.", "You sit."), "A chair.")
    corpus = write_corpus(tmp_path, 1, lambda n: [record])
    stage = RecordStage(
        "s", "all", records=True, steps=70, batch=4, learning_rate=5e-3, alignment_weight=0
    )
    plan = Recipe([stage], str(decoder), tiny_tower | {"text_encoder": None}, precision="float32")
    with closing(ChatService(run_recipe(plan, corpus, tmp_path / "run"))) as service:
        cloud = np.random.default_rng(0).random((64, 6)) * 0.5
        for reasoning, steps in (True, "\n".join(record.steps)), (False, ""):
            reply = asyncio.run(service.ask(cloud, "What?", Options(reasoning=reasoning)))
            assert (reply.reasoning, reply.answer) == (steps, "A chair.")


@pytest.mark.parametrize("name", ["paper-llm", "paper-lrm", "paper-llm-lora", "paper-lrm-lora"])
def test_the_papers_recipes_have_its_settings_and_should_fit_its_gpus(name):
    recipe = read_recipe(name)
    assert ("DeepSeek-R1" in recipe.decoder) == ("lrm" in name)
    last = ("lora", 2e-4) if "lora" in name else ("all", 2e-5)
    settings = [
        (s.train, s.learning_rate, s.batch, s.epochs, s.warmup, s.clip) for s in recipe.stages
    ]
    assert settings == [("projectors", 2e-3, 256, 1, 0.03, 1), (*last, 128, 1, 0.03, 1)]
    for stage in recipe.stages:
        assert 16e9 < memory.estimate_bytes(LLAMA_8B, TowerConfig(), recipe, stage, 4) < 80e9


def test_a_stage_that_cannot_fit_fails_before_any_work(tiny_tower, tmp_path):
    huge = LlamaConfig(hidden_size=2**15, intermediate_size=2**17, num_hidden_layers=100)
    huge.save_pretrained(tmp_path)
    plan = replace(read_recipe("paper-llm"), decoder=str(tmp_path), encoder=None)
    for name in "alignment", "tuning":
        write_corpus(tmp_path / name, 1, lambda n: [])
    with pytest.raises(RecipeError, match=r"projectors needs about \d+ GiB.*smaller decoder"):
        run_recipe(plan, tmp_path, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_experiment_scores_every_cell(
    tiny_decoder, tiny_model, tiny_image_model, records, tmp_path
):
    corpus = shutil.copytree(records, tmp_path / "corpus")
    for path in list(corpus.rglob("generated-0000.*")):
        shutil.copy(path, path.with_stem("test-0001"))
    (tmp_path / "r.toml").write_text(
        f'extends = "experiment"\ndecoder = "{tiny_decoder}"\nencoder = "{tiny_model}"\n'
        f'[[stage]]\nname = "views"\nimage_model = "{tiny_image_model}"\ndescriber = ""\n'
        '[[stage]]\nname = "projectors"\nepochs = 0\nsteps = 2\nbatch = 4\n'
        '[[stage]]\nname = "decoder"\nepochs = 0\nsteps = 2\nbatch = 2\n'
    )
    command = ["experiment", tmp_path / "r.toml", "--corpus", corpus, "--out", tmp_path / "out"]
    command += ["--limit", 3, "--max-tokens", 8, "--text-encoder", tiny_decoder]
    assert main(list(map(str, command))) == 0
    _, *tables = (tmp_path / "out/results.md").read_text().split("### ")
    assert [table.split(":")[0] for table in tables] == ["Whole", "Parts"] * 2
    for row in "none, trained on whole", "tagged, trained on parts":
        assert f"\n| {row} | " in tables[0]
    assert "\n| tagged, trained on whole | " in tables[1]


@pytest.fixture
def tune(tiny_model, tmp_path):
    """Train for two epochs on three objects' records."""
    corpus = write_corpus(tmp_path / "corpus", 3, lambda n: [Record("What?", None, f"A {n}.")] * 2)
    stage = RecordStage("s", "lora", lora={}, epochs=2, batch=2, learning_rate=1e-3)
    start = shutil.copytree(tiny_model, tmp_path / "start")
    return lambda: run_recipe(Recipe([stage], start=str(start)), corpus, tmp_path / "run")


@pytest.mark.parametrize("change", ["review", "cloud", "start"])
def test_a_run_on_other_data_or_weights_is_refused(tune, tmp_path, change):
    assert tune() == tune()
    corpus, shard = tmp_path / "corpus", "train-0-0000"
    if change == "review":
        first = read_records(corpus, shard)[0]
        append_review(corpus, shard, first, replace(first.record, conclusion="A mug."))
    elif change == "cloud":
        with np.load(corpus / f"{shard}.npz") as arrays:
            arrays = dict(arrays)
        np.savez(corpus / f"{shard}.npz", **arrays | {"xyz": -arrays["xyz"]})
    else:
        shutil.copy(tmp_path / "run/s/model.safetensors", tmp_path / "start")
    with pytest.raises(RecipeError, match="another recipe, model or corpus"):
        tune()


def test_each_object_is_encoded_once(tune, monkeypatch):
    perceive, counts = PointTower.perceive, []
    monkeypatch.setattr(
        PointTower, "perceive", lambda t, p: counts.append(len(p)) or perceive(t, p)
    )
    tune()
    assert sum(counts) == 3


def test_records_train_from_shards_of_any_name(corpus, tmp_path):
    shutil.copytree(corpus, tmp_path, dirs_exist_ok=True)
    for shard in "seen", "held":
        append_records(
            tmp_path, shard, [CorpusRecord(f"{shard}/0", "whole", Record("?", None, shard))]
        )
    stream = RecordStream(tmp_path, "all", 0, ["held"])
    assert len(stream) == 1 and stream[0].item.id == "seen/0"
