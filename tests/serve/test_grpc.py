"""Real servers on both engines, through the real client."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from shapechat.model.checkpoint import load_tokenizer
from shapechat.model.modeling import ShapeChatModel
from shapechat.model.prompt import PromptBuilder
from shapechat.serve import Client, RequestError, ServerError
from shapechat.shapes import Upload, load_cloud

SHORT = {"max_tokens": 16}


def test_tokens_equal_those_of_transformers_generate(client, tiny_model, meshes):
    model = ShapeChatModel.from_pretrained(tiny_model)
    prompts = PromptBuilder(load_tokenizer(tiny_model), model.config)
    ids, replies = prompts.build([], "What?").ids, set()
    for path in meshes.iterdir():
        points = torch.from_numpy(load_cloud(path, 256).points)[None]
        expected = model.generate(torch.tensor([ids]), points=points, max_new_tokens=32)
        reply = client.ask(path, "What?", max_tokens=32)
        assert reply.token_ids == expected[0, len(ids) :].tolist()
        assert reply.prompt_tokens == len(ids)
        replies.add(tuple(reply.token_ids))
    assert len(replies) == 4, "each cloud gets its own answer to the one question"


def test_the_engines_agree_on_a_follow_up(local, vllm, meshes):
    options = {"history": [("What?", "A mug.")], "reasoning": False, **SHORT}
    first, second = (c.ask(meshes / "mug.ply", "Why?", **options) for c in (local, vllm))
    assert first == second
    assert first != local.ask(meshes / "mug.ply", "Why?", reasoning=False, **SHORT)


@pytest.mark.parametrize("part", ["reasoning", "answer"])
def test_the_stream_adds_up_to_the_reply(client, meshes, part):
    *deltas, reply = client.stream(meshes / "mug.ply", "What?", reasoning=part != "answer", **SHORT)
    assert len(deltas) > 1 and {delta.part for delta in deltas} == {part}
    assert "".join(delta.text for delta in deltas) == getattr(reply, part)
    assert (reply.finish_reason, len(reply.token_ids)) == ("length", 16)


def test_concurrent_callers_get_their_own_answers(client, meshes):
    def ask(path):
        return client.ask(path, "What?", **SHORT)

    paths = sorted(meshes.iterdir())
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(ask, paths * 3)) == [ask(path) for path in paths] * 3


def test_the_server_outlives_bad_and_cancelled_requests(client, meshes):
    mug = meshes / "mug.ply"
    before = client.ask(mug, "What?", **SHORT)
    for source, question, options, cause in [
        (Upload("junk.glb", b"not a model"), "What?", {}, "junk.glb"),
        (Upload("empty.ply", b""), "What?", {}, "empty.ply"),
        (mug, " ", {}, "question is empty"),
        (mug, "why " * 600, {}, "longer than the model's 512 tokens"),
        (mug, "What?", {"up": "sideways"}, "sideways"),
    ]:
        with pytest.raises(RequestError, match=cause):
            client.ask(source, question, **options)
    assert client.ask(mug, "<|point|> <think> <|end|>", **SHORT).token_ids
    stream = client.stream(mug, "What?")
    next(stream)
    stream.close()
    assert client.ask(mug, "What?", **SHORT) == before


def test_a_reply_ends_with_the_context(client, meshes):
    reply = client.ask(meshes / "mug.ply", "?" * 450, max_tokens=10_000)
    assert reply.finish_reason == "length"
    assert reply.prompt_tokens + len(reply.token_ids) == 512


def test_names_do_not_matter_and_options_do(local, meshes):
    data = (meshes / "chair.ply").read_bytes()
    reply = local.ask(Upload("chair.ply", data), "What?", **SHORT)
    assert local.ask(Upload("banana.PLY", data), "What?", **SHORT) == reply
    assert local.ask(Upload("chair.ply", data), "What?", up="y", **SHORT) != reply


def test_candidates_rank_the_models_labels_or_the_callers(local):
    points = np.random.default_rng(0).random((300, 3))
    for labels, expected in ((), {"ball", "box", "pole"}), (["mug", "cat", "mug"], {"mug", "cat"}):
        candidates = local.ask(points, "What?", labels=labels, max_tokens=1).candidates
        probabilities = [candidate.probability for candidate in candidates]
        assert {candidate.label for candidate in candidates} == expected
        assert probabilities == sorted(probabilities, reverse=True)
        assert sum(probabilities) == pytest.approx(1)


def test_an_absent_server_is_named(meshes):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with Client(address) as client, pytest.raises(ServerError, match=address):
            client.ask(meshes / "mug.ply", "What?")


def test_the_generated_modules_match_the_proto(tmp_path):
    generator = Path(__file__).with_name("generate_proto.py")
    subprocess.run([sys.executable, generator, tmp_path], check=True)
    committed = generator.parents[2] / "serve"
    assert [p.read_text() == (committed / p.name).read_text() for p in tmp_path.iterdir()] == [
        True
    ] * 3
