"""The local engine's shortcuts leave every reply as transformers would write it."""

import copy
import os
import random
import subprocess
import sys
import time
from contextlib import closing
from itertools import accumulate

import numpy as np
import pytest
import torch
from shapechat.model.config import ShapeChatConfig
from shapechat.model.export import cached_copy
from shapechat.model.modeling import ShapeChatModel
from shapechat.serve.engines.interface import Sampling
from shapechat.serve.engines.local import scheduler as scheduling
from shapechat.serve.engines.local import step as stepping
from shapechat.serve.engines.local.backends import int8_loops
from shapechat.serve.engines.local.backends.cpu import CpuBackend, match_threads
from shapechat.serve.engines.local.backends.interface import Chunk
from shapechat.serve.engines.local.engine import LocalEngine
from shapechat.serve.engines.local.llama_step import LlamaStep
from shapechat.serve.engines.local.scheduler import LocalSettings, Request, Scheduler
from shapechat.serve.engines.local.step import TransformersStep, choose_step

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
POINT = 200
DECODERS = {
    "llama": {"model_type": "llama"},
    "llama 3": {
        "model_type": "llama",
        "attention_bias": True,
        "mlp_bias": True,
        "rope_parameters": {
            "rope_type": "llama3",
            "rope_theta": 5e5,
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 32,
        },
    },
    "mistral": {"model_type": "mistral", "sliding_window": 7},
    "qwen": {"model_type": "qwen2"},
}


def make_model(tower, decoder="llama"):
    sizes = {"hidden_size": 96, "intermediate_size": 160, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 6, "num_key_value_heads": 2, "vocab_size": POINT}
    text = DECODERS[decoder] | sizes | {"initializer_range": 0.2, "eos_token_id": None}
    torch.manual_seed(0)
    tower = tower | {"text_encoder": None}
    config = ShapeChatConfig(text_config=text, tower_config=tower, point_token_id=POINT)
    model = ShapeChatModel(config).eval().requires_grad_(False)
    for name, parameter in model.language_model.named_parameters():
        if name.endswith(("bias", "norm.weight")):
            parameter += torch.randn_like(parameter) * 0.2
    return model


def random_requests(count, seed):
    """Few objects and few words, so that prompts overlap and replies repeat."""
    rng = random.Random(seed)
    prefixes = torch.randn(3, 13, 96, generator=torch.Generator().manual_seed(0))
    return [
        (
            [1, *[POINT] * 13, *rng.choices([5, 6], k=rng.choice([1, 2, 40]))],
            rng.choice(prefixes),
            rng.randint(1, 24),
        )
        for _ in range(count)
    ]


def run(scheduler, requests, stop_id=-1):
    """Add a request every other step; give the replies, and the number of runs they came in."""
    runs, waiting = [[] for _ in requests], list(enumerate(requests))
    while waiting or scheduler.waiting or scheduler.running:
        if waiting:
            index, (ids, prefix, count) = waiting.pop(0)
            emit = lambda tokens, _, mine=runs[index]: mine.append(tokens)  # noqa: E731
            scheduler.waiting.append(Request(list(ids), prefix, Sampling(count, stop_id), emit))
        scheduler.step()
        scheduler.step()
    return [[token for tokens in mine for token in tokens] for mine in runs], sum(map(len, runs))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("decoder", DECODERS)
def test_batching_reuse_and_drafts_match_generate(tiny_tower, decoder, device):
    model, requests = make_model(tiny_tower, decoder).to(device), random_requests(24, seed=0)
    expected = [
        model.language_model.generate(
            inputs_embeds=model.embed(torch.tensor([ids], device=device), prefix.to(device)),
            max_new_tokens=count,
        )[0].tolist()
        for ids, prefix, count in requests
    ]
    scheduler = Scheduler(model, LocalSettings(max_batch=5, prompt_tokens=20))
    assert isinstance(scheduler._step, LlamaStep if "llama" in decoder else TransformersStep)
    replies, runs = run(scheduler, requests)
    assert replies == expected
    assert runs < sum(map(len, expected)), "some guesses were right"

    stop = expected[0][len(expected[0]) // 2]
    cut = [reply[: reply.index(stop) + 1] if stop in reply else reply for reply in expected]
    assert run(scheduler, requests, stop)[0] == cut


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_logits_do_not_depend_on_the_batch_even_in_their_last_bit(tiny_tower, dtype):
    decoder = make_model(tiny_tower).language_model
    inputs = torch.randn(2, 40, 96)
    expected = decoder(inputs_embeds=inputs).logits[0]
    if not CpuBackend.supports(decoder.to(dtype)):
        pytest.skip("this CPU has no such products")
    step, caches = choose_step(decoder), torch.empty(3, 2, 2, 2, 40, 16)
    together = step([Chunk(caches[0], 0, inputs[1], 0), Chunk(caches[1], 0, inputs[0], 40)])
    alone = torch.cat([step([Chunk(caches[2], i, inputs[0, i : i + 1], 1)]) for i in range(40)])
    assert together.equal(alone)
    error = (together.float() - expected).norm() / expected.norm()
    assert error < (1e-5 if dtype == torch.float32 else 0.05)


def test_a_follow_up_runs_only_its_new_tokens(tiny_tower):
    model = make_model(tiny_tower)
    scheduler, counts = Scheduler(copy.deepcopy(model), LocalSettings()), []
    ids, prefix, _ = random_requests(1, seed=0)[0]
    (reply,), _ = run(scheduler, [(ids, prefix, 5)])
    step = scheduler._step
    scheduler._step = lambda chunks: counts.append(len(chunks[0].inputs)) or step(chunks)
    follow_ups = [([*ids, *reply, 7, 8], seen, 1) for seen in (prefix, prefix + 1e-3)]
    fresh = Scheduler(model, LocalSettings(reuse_bytes=0, drafts=False))
    assert run(scheduler, follow_ups) == run(fresh, follow_ups)
    assert counts == [3, len(ids) + 7]


def step_error(decoder, dtype, device, lengths):
    """Of the logits of sequences that are run together, each in two parts, against transformers."""
    config = decoder.config
    inputs = [torch.randn(sum(parts), config.hidden_size, device=device) for parts in lengths]
    expected = [decoder.to(device)(inputs_embeds=rows[None]).logits[0] for rows in inputs]
    for parameter in decoder.parameters():  # The rotary frequencies stay in float32.
        parameter.data = parameter.data.to(dtype)
    step, found = choose_step(decoder), []
    size = config.hidden_size // config.num_attention_heads
    shape = config.num_hidden_layers, 2, config.num_key_value_heads
    caches = [rows.new_full((*shape, len(rows), size), torch.nan, dtype=dtype) for rows in inputs]
    for part in range(2):
        chunks = [
            Chunk(cache, part * parts[0], rows.to(dtype).split(parts)[part], parts[part])
            for cache, rows, parts in zip(caches, inputs, lengths, strict=True)
        ]
        found.append(step(chunks).float().split([parts[part] for parts in lengths]))
    found = torch.cat([piece for pieces in zip(*found, strict=True) for piece in pieces])
    return (found - torch.cat(expected)).norm() / torch.cat(expected).norm()


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("decoder", ["llama 3", "mistral"])
def test_long_and_short_steps_on_cuda(tiny_tower, decoder, dtype):
    lengths = [(300, 1), (1, 9), (129, 30)]
    error = step_error(make_model(tiny_tower, decoder).language_model, dtype, "cuda", lengths)
    assert error < {torch.float32: 1e-4, torch.float16: 0.01, torch.bfloat16: 0.08}[dtype]


def test_the_gpu_kernels_in_tritons_interpreter(tiny_tower, monkeypatch, request):
    pytest.importorskip("triton", "3.7")  # Before that, the interpreter cannot run their loops.
    if "TRITON_INTERPRET" not in os.environ:  # Triton reads it on import.
        command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::{request.node.name}"]
        subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)
        return
    monkeypatch.setattr(stepping, "runs_triton", lambda device: True)
    for name, lengths in {"llama 3": [(6, 1), (1, 2)], "mistral": [(135, 1), (1, 9)]}.items():
        decoder = make_model(tiny_tower, name).language_model
        assert step_error(decoder, torch.float32, "cpu", lengths) < 1e-4


def test_caches_grow_within_their_budget_and_no_reply_changes(tiny_tower, monkeypatch):
    model, requests = make_model(tiny_tower), random_requests(20, seed=1)
    requests = [(ids, prefix, 4 * count) for ids, prefix, count in requests]
    expected, _ = run(Scheduler(copy.deepcopy(model), LocalSettings()), requests)
    monkeypatch.setattr(scheduling, "_HEADROOM", 10)
    scheduler = Scheduler(model, LocalSettings(batch_bytes=80_000, reuse_bytes=30_000))
    step, start, starts = scheduler._step, scheduler._start, []

    def checked(chunks):
        assert len(chunks) == 1 or sum(chunk.cache.nbytes for chunk in chunks) <= 80_000
        assert sum(cache.nbytes for _, cache in scheduler._finished.values()) <= 30_000
        assert all(r.cache.shape[-2] <= 1.25 * len(r.ids) + 10 for r in scheduler.running)
        return step(chunks)

    scheduler._step, scheduler._start = checked, lambda r: starts.append(r) or start(r)
    assert run(scheduler, requests)[0] == expected
    assert len(starts) > len(requests), "some had to wait again"


def test_a_short_prompt_overtakes_a_long_one_which_still_moves(tiny_tower):
    scheduler = Scheduler(make_model(tiny_tower), LocalSettings(prompt_tokens=32))
    ids, prefix = [1, *[POINT] * 13], torch.zeros(13, 96)
    long = Request([*ids, *[5] * 400], prefix, Sampling(1, -1), lambda *_: None)
    scheduler.waiting.append(long)
    for step in range(1, 6):
        shorts = [Request([*ids, 6], torch.rand(13, 96), long.sampling, long.emit) for _ in "ab"]
        scheduler.waiting.extend(shorts)
        scheduler.step()
        assert long.cached >= 8 * step
        assert step > 1 or shorts[0].ended


@pytest.mark.parametrize("device", DEVICES)
def test_a_cache_that_no_memory_holds_fails_only_its_own_request(tiny_tower, device, monkeypatch):
    scheduler = Scheduler(make_model(tiny_tower).to(device), LocalSettings(batch_bytes=2**62))
    requests = random_requests(4, seed=2)
    expected, _ = run(scheduler, requests)
    monkeypatch.setattr(scheduling, "_HEADROOM", 2**45)
    requests.insert(2, (*requests[0][:2], 2**45))
    assert run(scheduler, requests)[0] == [*expected[:2], [], *expected[2:]]


@pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="needs AVX2")
class TestInt8:
    @pytest.mark.parametrize("inputs", [4, 100, 2048])
    def test_products_stay_close_despite_outliers_and_never_saturate(self, inputs):
        match_threads()
        torch.manual_seed(0)
        weight, rows = torch.randn(48, inputs).numpy(), torch.randn(7, inputs).numpy()
        rows[:3, 1] *= 100
        rows[3], rows[4] = weight[0], 0
        weight[1] = rows[5] = np.eye(inputs)[0] + (inputs < 32)  # flat, once it is turned
        found, expected = int8_loops.multiply(rows, *int8_loops.pack(weight)), rows @ weight.T
        errors, sizes = (np.linalg.norm(x, axis=1) for x in (found - expected, expected))
        assert (errors <= 0.04 * sizes).all()
        assert found[5, 1] == pytest.approx(expected[5, 1], rel=0.03)

    @pytest.mark.skipif(torch.cuda.is_available(), reason="the engine would take the GPU")
    def test_the_engine_packs_once_with_lora_merged_and_no_batch_changes_a_bit(
        self, tiny_model, tmp_path, monkeypatch
    ):
        monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path)
        inputs = torch.randn(9, 64, generator=torch.Generator().manual_seed(0))
        expected = ShapeChatModel.from_pretrained(tiny_model)(inputs_embeds=inputs[None]).logits[0]
        found, cache = [], torch.empty(2, 2, 1, 9, 32)
        for parts in [9], [1, 2, 6]:
            with closing(LocalEngine(tiny_model, "int8")) as engine:
                chunks = zip(accumulate([0, *parts]), inputs.split(parts), parts, strict=False)
                found += [torch.cat([engine._scheduler._step([Chunk(cache, *c)]) for c in chunks])]
            monkeypatch.setattr(int8_loops, "pack", None)
        assert found[0].equal(found[1])
        assert 0 < (found[0] - expected).norm() / expected.norm() < 0.15


def test_only_the_copies_used_last_are_kept(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path)
    monkeypatch.setattr("shapechat.model.export._CACHE_BYTES", 2)
    copies = {}
    for name in "abcad":
        copies[name] = cached_copy(
            tiny_model, "test", name, lambda out: (out / "x").write_text("x")
        )
        time.sleep(0.02)
    assert [name for name, path in copies.items() if path.exists()] == ["a", "c", "d"]
