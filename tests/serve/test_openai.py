"""Real servers on both engines, through the stock `openai` client."""

import json
import urllib.error
import urllib.request
from base64 import b64encode
from dataclasses import asdict
from typing import Literal

import numpy as np
import openai
import pydantic
import pytest
import trimesh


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
        (sent({"type": "file", "file": {"file_id": str(mug)}}), {}, "file_data"),
        (sent({"type": "image_url", "image_url": {"url": mug.as_uri()}}), {}, "image_url"),
        (about(mug, "What?", "A mug."), {}, "end with user"),
        (about(mug, "why " * 600), {}, "longer than"),
        (about(mug, "What?"), {"n": 2}, "not support n"),
        (about(mug, "What?"), {"stop": [""]}, "stop takes"),
        (about(mug, "What?"), {"response_format": {"type": "json_schema"}}, "lacks"),
        (about(mug, "What?"), {"temperature": -1}, "temperature"),
    ]:
        with pytest.raises(openai.BadRequestError, match=cause):
            create(messages, stream=stream, **fields)
    assert create(about(mug, "What?"), n=1, presence_penalty=0).choices[0].message.content


@pytest.mark.parametrize("form", [openai.omit, "float", None])
def test_embeddings_keep_their_order(api, file_part, client, meshes, form):
    mug = meshes / "mug.ply"
    data = api.embeddings.create(
        model="x", input=["a", file_part(mug), "b"], encoding_format=form, dimensions=64
    ).data
    expected = client.embed([mug], ["a", "b"])[[1, 0, 2]]
    np.testing.assert_allclose([item.embedding for item in data], expected, atol=1e-6)


def test_models(api, client):
    (model,) = api.models.list()
    assert model.id == client.info().name
    assert api.models.retrieve(model.id) == api.models.retrieve("shapechat") == model
    with pytest.raises(openai.NotFoundError, match=model.id):
        api.models.retrieve("an/other")


def test_what_stock_clients_send_is_taken(create, about, file_part, client, meshes):
    mug = meshes / "mug.ply"

    def answer(messages, **fields):
        return create(messages, **fields).choices[0].message.content

    def user(*content):
        return {"role": "user", "content": list(content)}

    plain, question = answer(about(mug, "What?")), {"role": "user", "content": "What?"}
    nameless = {"type": "file", "file": {"file_data": file_part(mug)["file"]["file_data"]}}
    other = user(file_part(meshes / "chair.ply"), {"type": "text", "text": "Why?"})
    for messages in [
        [user(file_part(mug)), question],
        [question, user(file_part(mug))],
        [other, user(file_part(mug)), question],
        [user(file_part(mug)), user(file_part(mug, "notes.txt")), question],
        [user(nameless), question],
    ]:
        assert answer(messages) == plain
    for fields in {"temperature": 1, "top_p": 0}, {"seed": -1}, {"stop": None}, {"stop": []}:
        assert answer(about(mug, "What?"), **fields) == plain
    assert answer(about(mug, "What?"), stop=plain[9:14]) == plain.partition(plain[9:14])[0].rstrip()
    later = client.ask(mug, "Why?", history=[("What?", "")], max_tokens=24)
    assert answer(about(mug, "What?", None, "Why?")) == later.answer
    chunks = create(about(mug, "What?"), stream=True, stream_options={"include_usage": None})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == plain


class Thing(pydantic.BaseModel):
    kind: Literal["mug", "chair"]
    hollow: bool


def test_response_formats(api, create, about, meshes):
    messages = about(meshes / "mug.ply", "What?")
    completion = api.chat.completions.parse(model="x", messages=messages, response_format=Thing)
    assert isinstance(completion.choices[0].message.parsed, Thing)
    loose = create(messages, response_format={"type": "json_object"})
    assert loose.choices[0].message.content.startswith("{")


def test_embeddings_that_cannot_be_given_are_explained(api):
    for fields, cause in [
        ({"input": [[1, 2], [3]]}, "check_embedding_ctx_length=False"),
        ({"input": "a", "dimensions": 32}, "64 dimensions"),
        ({"input": ["a"] * 2049}, "2048"),
    ]:
        with pytest.raises(openai.BadRequestError, match=cause):
            api.embeddings.create(model="x", **fields)


@pytest.mark.parametrize(
    ("path", "field", "item", "cause"),
    [
        ("embeddings", "input", 1, "token ids"),
        ("embeddings", "input", [], "100,000 values"),
        ("chat/completions", "messages", {}, "100,000 values"),
    ],
)
def test_a_body_of_very_many_values_is_not_parsed(local_server, path, field, item, cause):
    body = json.dumps({field: [item] * 500_000}).encode()
    with pytest.raises(urllib.error.HTTPError, match="400") as refusal:
        urllib.request.urlopen(f"{local_server.http}/v1/{path}", body)
    assert cause in refusal.value.read().decode()


@pytest.mark.filterwarnings("ignore:OpenAI may require a filename")
def test_langchain_as_it_ships(local_server, local, meshes, tmp_path, monkeypatch):
    from langchain_core.messages import HumanMessage
    from langchain_openai import ChatOpenAI, OpenAIEmbeddings

    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    trimesh.load(meshes / "mug.ply").export(mug := tmp_path / "mug.glb")
    file = {"base64": b64encode(mug.read_bytes()).decode(), "mime_type": "model/gltf-binary"}
    messages = [HumanMessage([{"type": "file", **file}]), HumanMessage("What?")]
    address = {"base_url": f"{local_server.http}/v1", "api_key": "unused"}
    chat, first = ChatOpenAI(model="shapechat", **address), local.ask(mug, "What?")

    assert (said := chat.invoke(messages)).content == first.answer
    assert "".join(chunk.content for chunk in chat.stream(messages)) == first.answer
    second = local.ask(mug, "Why?", history=[("What?", first.answer)])
    assert chat.invoke([*messages, said, HumanMessage("Why?")]).content == second.answer
    assert isinstance(chat.with_structured_output(Thing).invoke(messages), Thing)
    vectors = OpenAIEmbeddings(**address, check_embedding_ctx_length=False).embed_documents(["a"])
    np.testing.assert_allclose(vectors, local.embed(texts=["a"]), atol=1e-6)
