"""Real servers on both engines, through the real client."""

import asyncio
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
import torch
from shapechat.model.checkpoint import load_tokenizer
from shapechat.model.modeling import ShapeChatModel
from shapechat.model.prompt import PromptBuilder
from shapechat.serve import (
    AsyncClient,
    Client,
    Handle,
    HandleExpiredError,
    RequestError,
    ServerError,
)
from shapechat.serve import shapechat_pb2 as pb
from shapechat.serve.shapechat_pb2_grpc import ShapeChatStub
from shapechat.shapes import SUFFIXES, Upload, load_cloud

SHORT = {"max_tokens": 16}


def test_tokens_equal_those_of_transformers_generate(client, tiny_model, meshes):
    model = ShapeChatModel.from_pretrained(tiny_model)
    prompts = PromptBuilder(load_tokenizer(tiny_model), model.config)
    ids, replies = prompts.build([], "What?", reasoning=False).ids, set()
    for path in meshes.iterdir():
        points = torch.from_numpy(load_cloud(path, 256).points)[None]
        expected = model.generate(torch.tensor([ids]), points=points, max_new_tokens=32)
        reply = client.ask(path, "What?", max_tokens=32)
        assert reply.token_ids == expected[0, len(ids) :].tolist()
        assert reply.usage.prompt_tokens == len(ids)
        replies.add(tuple(reply.token_ids))
    assert len(replies) == len(list(meshes.iterdir())), (
        "each cloud gets its own answer to the one question"
    )


def test_the_engines_agree_on_a_follow_up(local, vllm, meshes, assert_same):
    options = {"history": [("What?", "A mug.")], "reasoning": False, **SHORT}
    first, second = (c.ask(meshes / "mug.ply", "Why?", **options) for c in (local, vllm))
    assert_same(first, second)
    assert first != local.ask(meshes / "mug.ply", "Why?", reasoning=False, **SHORT)


@pytest.mark.parametrize("max_tokens", [1, 16, 64])
def test_the_stream_adds_up_to_a_reply_that_has_an_answer(client, meshes, max_tokens):
    *deltas, reply = client.stream(meshes / "mug.ply", "What?", max_tokens=max_tokens)
    for part in "reasoning", "answer":
        assert "".join(delta.text for delta in deltas if delta.part == part) == getattr(reply, part)
    assert reply.answer and bool(reply.reasoning) == (max_tokens == 64)
    assert (reply.finish_reason, len(reply.token_ids)) == ("length", max_tokens)


def test_an_answer_ends_before_a_stop(client, meshes):
    whole = client.ask(meshes / "mug.ply", "What?", max_tokens=32)
    stop = whole.answer[20:26]
    *deltas, reply = client.stream(meshes / "mug.ply", "What?", max_tokens=32, stop=["~~", stop])
    assert reply.answer == whole.answer.partition(stop)[0].rstrip()
    assert "".join(delta.text for delta in deltas) == reply.answer
    assert reply.finish_reason == "stop" and len(reply.token_ids) < 32


@pytest.mark.parametrize(
    "options", [{}, {"reasoning": False}, {"temperature": 1.5, "seed": 3, "top_p": 0.9}]
)
def test_an_answer_follows_its_schema(client, meshes, schema, options):
    reply = client.ask(meshes / "mug.ply", "What?", schema=schema, max_tokens=128, **options)
    assert reply.finish_reason == "stop" and bool(reply.reasoning) == ("reasoning" not in options)
    found = json.loads(reply.answer)
    assert list(found) == ["kind", "legs"]
    assert found["kind"] in ("mug", "chair") and found["legs"] in range(9)


def test_the_engines_agree_on_a_schema(local, vllm, meshes, schema, assert_same):
    options = {"schema": schema, "max_tokens": 128}
    assert_same(*(each.ask(meshes / "mug.ply", "What?", **options) for each in (local, vllm)))


def test_a_schema_that_cannot_be_followed_is_refused(client, meshes):
    deep = {"type": "null"}
    for _ in range(200):
        deep = {"type": "array", "items": deep}
    for schema, cause in [
        ({"type": "mug"}, "cannot be used.*mug"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "cannot be used"),
        ({"type": "string", "pattern": "(" * 9000}, "cannot be used"),
        ({"$ref": "#/nowhere"}, "cannot be used"),
        (deep, "cannot be used"),
        ({"const": "x" * 70_000}, "at most 65,536"),
        ([], "JSON object"),
    ]:
        with pytest.raises(RequestError, match=cause):
            client.ask(meshes / "mug.ply", "What?", schema=schema or "[]")
    assert client.ask(meshes / "mug.ply", "What?", schema={"const": 7}, **SHORT).answer == "7"


def test_describe_is_a_reply_without_the_decoder(client, meshes):
    options = {"units": "m", "labels": ["cup", "cat"], "hint": "a cup"}
    seen = client.describe(meshes / "mug.ply", **options)
    reply = client.ask(meshes / "mug.ply", "What?", max_tokens=1, **options)
    assert seen.grasps and vars(seen).items() <= vars(reply).items()


def test_units_and_the_gripper_reach_the_geometry(server, client, meshes):
    def ask(source=meshes / "mug.ply", **options):
        return client.ask(source, "What?", max_tokens=1, **options)

    bare, metres, inches = (ask(up="z", units=units) for units in (None, "m", "in"))
    assert (bare.units, bare.measurements.size_m, bare.grasps) == (None, None, [])
    assert "--units" in bare.notes[0] and bare.measurements.tipping_degrees
    assert (metres.units, metres.notes) == ("m", []) and metres.grasps
    size = np.array(metres.measurements.size_m)
    assert inches.measurements.size_m == pytest.approx(size * 0.0254, rel=1e-3)
    assert not ask(up="z", units="m", gripper=0.0005).grasps

    setups = {}, {"units": "m"}, {"units": "m", "gripper": 0.0005}
    handles = [client.upload(meshes / "mug.ply", up="z", **setup) for setup in setups]
    assert len(set(handles)) == 3 and ask(handles[1]) == metres

    async def upload():
        async with AsyncClient(server.grpc) as other:
            return await other.upload(meshes / "mug.ply", up="z", **setups[2])

    assert asyncio.run(upload()) == handles[2]
    for source, options in (handles[0], {"units": "m"}), (meshes / "mug.ply", {"gripper": -1}):
        with pytest.raises(RequestError, match="gripper"):
            ask(source, **options)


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
        (mug, "?" * 33 * 2**20, {}, "larger than the limit"),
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
    assert reply.usage.prompt_tokens + len(reply.token_ids) == 512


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


def test_a_handle_stands_for_its_file(client, meshes):
    mug = meshes / "mug.ply"
    handle = client.upload(mug, up="y")
    assert client.ask(handle, "What?", **SHORT) == client.ask(mug, "What?", up="y", **SHORT)
    with pytest.raises(RequestError, match="set when the object is uploaded"):
        client.ask(handle, "What?", up="z")
    with pytest.raises(HandleExpiredError):
        client.ask(Handle(str(mug)), "What?")


def test_a_file_past_the_message_limit_is_sent_in_pieces(local):
    points = np.random.default_rng(0).random((1_500_000, 3))
    assert points.nbytes > 32 * 2**20
    assert local.ask(points, "What?", **SHORT) == local.ask(local.upload(points), "What?", **SHORT)


def test_side_files_travel_with_the_model(local, tmp_path):
    (tmp_path / "a.obj").write_text("mtllib a.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n")
    vectors = []
    for color in "1 0 0", "0 0 1":
        (tmp_path / "a.mtl").write_text(f"newmtl m\nKd {color}\n")
        inline, uploaded = local.embed([tmp_path / "a.obj", local.upload(tmp_path / "a.obj")])
        assert inline.tolist() == uploaded.tolist()
        vectors.append(inline.tolist())
    assert vectors[0] != vectors[1]


def test_every_ordinary_file_reads_through_the_client_as_from_its_path(local, tiny_model, data):
    tower = ShapeChatModel.from_pretrained(tiny_model).tower.requires_grad_(False)
    paths = [*(data / "files").iterdir(), *(data / "files/public").iterdir()]
    paths += [path for path in data.glob("files/reported/*/*") if path.suffix != ".gltf"]
    paths = [path for path in paths if path.suffix in SUFFIXES]
    assert len(paths) > 30
    for path in paths:
        if path.name == "empty.ply":
            with pytest.raises(ValueError, match="empty"):
                local.embed([path])
            continue
        queries = tower.encoder(torch.from_numpy(load_cloud(path, 256).points)[None]).queries
        np.testing.assert_allclose(local.embed([path]), tower.head.embedding(queries), atol=1e-5)


def test_raw_points_through_the_generated_stub(server, client):
    points = np.random.default_rng(0).random((300, 6))
    with grpc.insecure_channel(server.grpc) as channel:
        stub = ShapeChatStub(channel)

        def ask(channels):
            shape = pb.Shape(points=pb.Points(values=points.ravel(), channels=channels))
            return stub.Ask(pb.ChatRequest(shape=shape, question="What?", **SHORT))

        assert ask(6).token_ids == client.ask(points, "What?", **SHORT).token_ids
        with pytest.raises(grpc.RpcError, match="3 or 6 channels"):
            ask(0)


def test_capped_reasoning_is_closed_and_answered(local, vllm, meshes, assert_same):
    mug = meshes / "mug.ply"
    capped = local.ask(mug, "What?", max_reasoning_tokens=5, max_tokens=30)
    uncapped = local.ask(mug, "What?", max_reasoning_tokens=5, max_tokens=5)
    # The random decoder may be cut off partway through a character.
    assert capped.reasoning.rstrip("\ufffd") == uncapped.reasoning
    assert capped.answer and len(capped.token_ids) == 30
    assert_same(vllm.ask(mug, "What?", max_reasoning_tokens=5, max_tokens=30), capped)


def test_sampling_follows_its_seed(client, meshes):
    def ask(**options):
        return client.ask(meshes / "mug.ply", "What?", **SHORT, **options).token_ids

    assert ask(temperature=1, seed=1) == ask(temperature=1, seed=1) != ask(temperature=1, seed=2)
    assert ask(temperature=1) != ask(temperature=1)
    assert ask(temperature=1, top_p=1e-4) == ask(temperature=1, top_p=0) == ask()


def test_embeddings_rank_texts_as_candidates_do(local, meshes):
    words = ["mug", "cat", "bridge"]
    vectors = local.embed([meshes / "mug.ply"], words)
    assert vectors.shape == (4, local.info().embedding_width)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    candidates = local.ask(meshes / "mug.ply", "What?", labels=words, max_tokens=1).candidates
    assert [words[i] for i in np.argsort(-vectors[1:] @ vectors[0])] == [
        c.label for c in candidates
    ]


def test_the_async_client_matches_the_plain_one(server, client, meshes):
    mug = meshes / "mug.ply"

    async def use():
        async with AsyncClient(server.grpc) as other:
            handle = await other.upload(mug)
            events = [event async for event in other.stream(handle, "What?", **SHORT)]
            assert events[-1] == await other.ask(mug, "What?", **SHORT)
            assert await other.describe(handle) == client.describe(mug)
            with pytest.raises(RequestError, match="question is empty"):
                await other.ask(mug, "")
            return events[-1], (await other.embed([mug], ["a"])).tolist(), await other.info()

    reply, vectors, info = asyncio.run(use())
    assert reply == client.ask(mug, "What?", **SHORT)
    assert vectors == client.embed([mug], ["a"]).tolist()
    assert (info.engine, info.context, info.points) == (server.engine, 512, 256)
    assert info == client.info()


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
