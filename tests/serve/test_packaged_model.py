"""The packaged model, on our two engines and under stock `vllm serve`."""

import json
import socket

import openai
import pytest
from shapechat.cli.main import main
from shapechat.model.checkpoint import DEFAULT_MODEL

NAMES = {
    "banana.obj": "banana",
    "boot.glb": "boot",
    "car.glb": "car",
    "chair.glb": "chair",
    "desk_lamp.ply": "lamp",
    "frying_pan.stl": "frying pan",
    "hammer.glb": "hammer",
    "kitchenFridge.obj": "refrigerator",
    "loungeSofa.obj": "sofa",
    "mug.ply": "mug",
    "teapot.glb": "teapot",
    "toilet.stl": "toilet",
}


@pytest.fixture(scope="module")
def packaged(serve):
    with serve("local", model=DEFAULT_MODEL) as server:
        yield server.client


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    out = tmp_path_factory.mktemp("export")
    assert main(["export", "--out", str(out), "--dtype", "float32"]) == 0
    return out


@pytest.fixture(scope="module")
def stock(running, export, vllm_env, vllm_flags):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["vllm", "serve", export, "--host", "127.0.0.1", "--port", port, *vllm_flags]
    command += ["--served-model-name", "shapechat", "--dtype", "float32"]
    env = vllm_env | {"VLLM_NO_USAGE_STATS": "1"}
    with (
        running(*command, ready="Starting vLLM server", env=env),
        openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="-") as api,
    ):
        api.with_options(max_retries=8).models.list()
        yield lambda messages, **fields: api.chat.completions.create(
            model="shapechat", messages=messages, **fields
        )


def test_it_stays_small():
    assert sum(path.stat().st_size for path in DEFAULT_MODEL.iterdir()) <= 25_000_000


def test_it_names_everyday_meshes(packaged, data):
    answers = {file: packaged.ask(data / "meshes" / file, "What is this?").answer for file in NAMES}
    assert sum(f" {name}." in answers[file] for file, name in NAMES.items()) >= 10, answers


def test_vllm_matches_the_local_engine_token_for_token(packaged, serve, meshes, assert_same):
    paths = [meshes / "chair.ply", meshes / "bottle.ply"]
    expected = [packaged.ask(path, "What is this?") for path in paths]
    with serve("vllm", model=DEFAULT_MODEL) as server:
        for path, reply in zip(paths, expected, strict=True):
            assert_same(server.client.ask(path, "What is this?"), reply)
    assert expected[0].answer != expected[1].answer


def test_stock_vllm_takes_the_same_request(stock, packaged, about, meshes):
    chair = meshes / "chair.ply"
    messages = about(chair, "What is this?", "This is a chair.", "How do I use it? <|point|>")
    for effort in openai.omit, "none":
        reply = packaged.ask(
            chair,
            messages[-1]["content"],
            history=[("What is this?", "This is a chair.")],
            reasoning=effort != "none",
        )
        message = stock(messages, reasoning_effort=effort).choices[0].message
        assert (message.reasoning or "", message.content) == (reply.reasoning, reply.answer)
        deltas = [c.choices[0].delta for c in stock(messages, reasoning_effort=effort, stream=True)]
        assert "".join(getattr(d, "reasoning", None) or "" for d in deltas) == reply.reasoning
        assert "".join(d.content or "" for d in deltas) == reply.answer
    with pytest.raises(openai.BadRequestError, match=r"chair\.glb"):
        stock(about(chair, "What?", name="chair.glb"))


def test_stock_vllm_follows_a_json_schema_after_reasoning(stock, about, meshes):
    name = {"enum": ["bottle", "chair"]}
    schema = {"type": "object", "properties": {"name": name}, "required": ["name"]}
    form = {"name": "object", "schema": schema | {"additionalProperties": False}}
    message = (
        stock(
            about(meshes / "chair.ply", "What is this?"),
            response_format={"type": "json_schema", "json_schema": form},
            max_tokens=200,
        )
        .choices[0]
        .message
    )
    assert "chair" in message.reasoning
    assert json.loads(message.content)["name"] in name["enum"]
