"""The local engine's shortcuts leave every reply as transformers would write it."""

import copy
import random

import pytest
import torch
from shapechat.model.config import ShapeChatConfig
from shapechat.model.modeling import ShapeChatModel
from shapechat.serve.engines.interface import Sampling
from shapechat.serve.engines.local import scheduler as scheduling
from shapechat.serve.engines.local.cpu_step import CpuStep
from shapechat.serve.engines.local.scheduler import LocalSettings, Request, Scheduler
from shapechat.serve.engines.local.step import Chunk, TransformersStep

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


@pytest.mark.parametrize("decoder", DECODERS)
def test_batching_reuse_and_drafts_match_generate(tiny_tower, decoder, monkeypatch):
    monkeypatch.setattr(scheduling, "_PROMPT_TOKENS", 20)
    model, requests = make_model(tiny_tower, decoder), random_requests(24, seed=0)
    expected = [
        model.language_model.generate(
            inputs_embeds=model.embed(torch.tensor([ids]), prefix), max_new_tokens=count
        )[0].tolist()
        for ids, prefix, count in requests
    ]
    scheduler = Scheduler(model, LocalSettings(max_batch=5))
    assert isinstance(scheduler._step, CpuStep if "llama" in decoder else TransformersStep)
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
    if not CpuStep.supports(decoder.to(dtype)):
        pytest.skip("this CPU has no such products")
    step, caches = CpuStep(decoder), torch.empty(3, 2, 2, 2, 40, 16)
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


def test_memory_bounds_hold_and_every_request_still_ends(tiny_tower):
    settings = LocalSettings(batch_bytes=40_000, reuse_bytes=20_000)
    scheduler, requests = Scheduler(make_model(tiny_tower), settings), random_requests(20, seed=1)
    step = scheduler._step

    def checked(chunks):
        assert len(chunks) == 1 or sum(chunk.cache.nbytes for chunk in chunks) <= 40_000
        assert sum(cache.nbytes for _, cache in scheduler._finished.values()) <= 20_000
        return step(chunks)

    scheduler._step = checked
    assert list(map(len, run(scheduler, requests)[0])) == [count for *_, count in requests]
