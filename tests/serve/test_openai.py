"""Real servers on both engines, through the stock `openai` client."""

from dataclasses import asdict

import numpy as np
import openai
import pytest


@pytest.fixture
def api(server):
    with openai.OpenAI(base_url=f"{server.http}/v1", api_key="unused", max_retries=0) as api:
        yield api


@pytest.fixture
def create(api):
    return lambda messages, **fields: api.chat.completions.create(
        model="shapechat", messages=messages, **{"max_completion_tokens": 24} | fields
    )


def test_a_completion_is_the_grpc_reply(create, about, client, meshes):
    mug, extra = (
        meshes / "mug.ply",
        {"max_reasoning_tokens": 4, "labels": ["cup", "cat"], "up": "y"},
    )
    messages = [{"role": "system", "content": "Hi."}, *about(mug, "What?", "A mug.", "Why?")]
    reply = client.ask(
        mug, "Why?", history=[("What?", "A mug.")], system="Hi.", max_tokens=24, **extra
    )
    assert reply.reasoning and reply.answer

    completion = create(messages, extra_body=extra)
    (choice,) = completion.choices
    assert (choice.message.content, choice.message.reasoning) == (reply.answer, reply.reasoning)
    assert choice.candidates == asdict(reply)["candidates"]
    assert choice.finish_reason == "length"
    assert completion.usage.total_tokens == reply.usage.prompt_tokens + 24

    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, usage = create(messages, extra_body=extra, **options)
    deltas = [chunk.choices[0].delta for chunk in chunks]
    assert deltas[0].role == "assistant"
    assert "".join(delta.content or "" for delta in deltas) == reply.answer
    assert "".join(getattr(delta, "reasoning", "") for delta in deltas) == reply.reasoning
    assert (chunks[-1].choices[0].finish_reason, usage.usage) == ("length", completion.usage)


def test_the_choice_holds_the_whole_observation(create, about, client, meshes):
    mug, extra = meshes / "mug.ply", {"up": "z", "units": "m", "gripper": 0.05}
    reply = asdict(client.ask(mug, "What?", max_tokens=1, **extra))
    (choice,) = create(about(mug, "What?"), extra_body=extra).choices
    assert reply["grasps"] and reply["measurements"]["capacity_l"]
    for name in "units", "measurements", "parts", "grasps", "notes":
        assert getattr(choice, name) == reply[name]
    with pytest.raises(openai.BadRequestError, match="units are one of"):
        create(about(mug, "What?"), extra_body={"units": "ell"})


def test_a_new_file_starts_a_new_conversation(create, about, meshes):
    fresh = about(meshes / "chair.ply", "What?")
    first, second = (
        create(earlier + fresh, reasoning_effort="none").choices[0].message
        for earlier in ([], about(meshes / "mug.ply", "What?", "A mug."))
    )
    assert first.content and not first.reasoning
    assert first == second


@pytest.mark.parametrize("stream", [False, True])
def test_bad_requests_are_400s(create, about, meshes, stream):
    mug = meshes / "mug.ply"

    def sent(*parts):
        return [{"role": "user", "content": [*parts, {"type": "text", "text": "What?"}]}]

    for messages, fields, cause in [
        (about(mug, "What?", name="mug.glb"), {}, "mug.glb"),
        (sent(), {}, "Send a 3D file"),
        (
            sent({"type": "file", "file": {"filename": "a.ply", "file_data": str(mug)}}),
            {},
            "base64",
        ),
        (sent({"type": "file", "file": {"file_id": str(mug)}}), {}, "filename"),
        (sent({"type": "image_url", "image_url": {"url": mug.as_uri()}}), {}, "image_url"),
        (about(mug, "What?", "A mug."), {}, "end with user"),
        (about(mug, "why " * 600), {}, "longer than"),
        (about(mug, "What?"), {"n": 2}, "not support n"),
        (about(mug, "What?"), {"stop": ["."]}, "not support stop"),
        (about(mug, "What?"), {"temperature": -1}, "temperature"),
    ]:
        with pytest.raises(openai.BadRequestError, match=cause):
            create(messages, stream=stream, **fields)
    assert create(about(mug, "What?"), n=1, presence_penalty=0).choices[0].message.reasoning


@pytest.mark.parametrize("form", [openai.omit, "float"])
def test_embeddings_keep_their_order(api, file_part, client, meshes, form):
    mug = meshes / "mug.ply"
    data = api.embeddings.create(
        model="x", input=["a", file_part(mug), "b"], encoding_format=form
    ).data
    expected = client.embed([mug], ["a", "b"])[[1, 0, 2]]
    np.testing.assert_allclose([item.embedding for item in data], expected, atol=1e-6)


def test_models(api, client):
    assert [model.id for model in api.models.list()] == [client.info().name]
