"""The packaged model, on our two engines and under stock `vllm serve`."""

import json
import re
import socket

import numpy as np
import openai
import pytest
import torch
from shapechat.cli.main import main
from shapechat.corpus.synthetic import generate
from shapechat.model.checkpoint import DEFAULT_MODEL
from shapechat.model.heads.parts import overlap
from shapechat.shapes import load_cloud
from shapechat.shapes.frames import TO_Z_UP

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
    assert sum(f" {name}" in answers[file].split(".")[0] for file, name in NAMES.items()) >= 10, (
        answers
    )


def test_it_points_to_parts_in_the_files_own_frame(packaged):
    (fridge,) = generate(1, seed=987_654, labels=["refrigerator"])
    turn, scale, shift = TO_Z_UP["y"], 900, np.array([50, -7000, 300])
    cloud = {"xyz": fridge.points[:, :3] @ turn * scale + shift, "rgb": fridge.points[:, 3:]}
    reply = packaged.ask(cloud, "How do I open it?", up="y")
    true = [np.sort(p.box @ turn * scale + shift, axis=0) for p in fridge.parts if p.name == "door"]
    said = [np.reshape(p.box, (2, 3)) for p in reply.parts if p.name == "door"]
    assert overlap(torch.tensor(np.array(true))[:, None], torch.tensor(np.array(said))).max() > 0.25
    assert "hinges" in reply.answer


def test_it_quotes_the_measured_size(packaged, meshes):
    bounds = load_cloud(meshes / "table.ply", 2048).bounds
    answer = packaged.ask(meshes / "table.ply", "How big is it?").answer
    assert re.findall(r"\d[\d.]*\d|\d", answer) == [f"{x:.3g}" for x in bounds[1] - bounds[0]]


def test_colour_and_tipping_do_not_change_what_a_mug_is(packaged, meshes):
    xyz = load_cloud(meshes / "mug.ply", 2048).points[:, :3]
    for color, rgb in ("red", [0.8, 0.1, 0.1]), ("blue", [0.1, 0.3, 0.8]):
        for up in "z", "y":
            cloud = {"xyz": xyz @ TO_Z_UP[up], "rgb": np.tile(rgb, (len(xyz), 1))}
            reply = packaged.ask(cloud, "What colour is it?")
            assert reply.candidates[0].label == "mug" and f"mostly {color}" in reply.answer


def test_embeddings_match_words_that_are_no_label(packaged, data):
    shapes = np.array(packaged.embed([data / "meshes" / file for file in NAMES]))
    wanted = {
        "something to sit on": {"chair", "sofa", "toilet"},
        "a vehicle": {"car"},
        "footwear": {"boot"},
        "fruit": {"banana"},
    }
    for text, names in wanted.items():
        (vector,) = packaged.embed(texts=[text])
        assert list(NAMES.values())[(shapes @ vector).argmax()] in names


def test_noise_gets_no_confident_name(packaged):
    reply = packaged.ask(np.random.default_rng(0).random((3000, 3)), "What is this?")
    assert reply.candidates[0].probability < 0.2 and "not sure" in reply.answer


def test_an_off_topic_question_gets_no_caption(packaged, meshes):
    answer = packaged.ask(meshes / "chair.ply", "What is the capital of France?").answer
    assert "Paris" in answer and "chair" not in answer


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
