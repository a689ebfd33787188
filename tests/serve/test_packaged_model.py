"""The packaged model, on our two engines and under stock `vllm serve`, in float32."""

import json
import shutil

import openai
import pytest
from shapechat.cli.main import main
from shapechat.model.checkpoint import DEFAULT_MODEL

HISTORY, FOLLOW_UP = ("What is this?", "This is a chair."), "How do I use it? <|point|>"
SHORT = {"max_model_len": 512, "max_num_batched_tokens": 512}


@pytest.fixture(scope="module")
def expected(serve, meshes, vllm_env):
    """The local engine's replies. It is stopped before vLLM starts, as each takes 10 GB."""
    with serve("local", model=DEFAULT_MODEL) as server:
        ask, chair = server.client.ask, meshes / "chair.ply"
        return {r: ask(chair, FOLLOW_UP, history=[HISTORY], reasoning=r) for r in (True, False)}


@pytest.fixture(scope="module")
def export(tmp_path_factory, vllm_env):
    out = tmp_path_factory.mktemp("export")
    assert main(["export", "--out", str(out), "--dtype", "float32"]) == 0
    yield out
    shutil.rmtree(out)


@pytest.fixture(scope="module")
def stock(stock_vllm, export):
    with (
        stock_vllm(export, "shapechat", **SHORT) as url,
        openai.OpenAI(base_url=url, api_key="-") as api,
    ):
        yield lambda messages, **fields: api.chat.completions.create(
            model="shapechat", messages=messages, **fields
        )


def test_vllm_matches_the_local_engine_token_for_token(
    expected, serve, export, meshes, assert_same
):
    with serve("vllm", model=export, vllm=SHORT) as server:
        reply = server.client.ask(meshes / "chair.ply", FOLLOW_UP, history=[HISTORY])
    assert_same(reply, expected[True])
    assert reply.reasoning and reply.answer


def test_stock_vllm_takes_the_same_request(expected, stock, about, meshes):
    chair = meshes / "chair.ply"
    messages = about(chair, *HISTORY, FOLLOW_UP)
    message = stock(messages, reasoning_effort="none").choices[0].message
    assert (message.reasoning or "", message.content) == ("", expected[False].answer)
    deltas = [chunk.choices[0].delta for chunk in stock(messages, stream=True)]
    assert "".join(getattr(d, "reasoning", None) or "" for d in deltas) == expected[True].reasoning
    assert "".join(d.content or "" for d in deltas) == expected[True].answer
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
