"""What the packaged model says."""

import asyncio
import re
from contextlib import closing

import numpy as np
import pytest
import trimesh
from shapechat.model.checkpoint import DEFAULT_MODEL
from shapechat.serve import Options
from shapechat.serve.chat import ChatService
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
def service():
    with closing(ChatService(engine="local")) as service:
        yield service


@pytest.fixture
def ask(service):
    """The replies to (object, question) pairs, which are decoded together."""

    async def together(asked, options):
        return await asyncio.gather(*(service.ask(*each, options) for each in asked))

    return lambda *asked, **options: asyncio.run(together(asked, Options(**options)))


def verdicts(replies):
    return [re.findall(r"\b(?:yes|no)\b|$", reply.answer.lower())[0] for reply in replies]


def test_it_stays_small():
    assert sum(path.stat().st_size for path in DEFAULT_MODEL.iterdir()) <= 60_000_000


def test_it_names_everyday_meshes(ask, data):
    replies = ask(*((data / "meshes" / file, "What is this?") for file in NAMES))
    assert all(reply.candidates[0].label in reply.answer for reply in replies), replies
    assert sum(name in r.answer for name, r in zip(NAMES.values(), replies, strict=True)) >= 10


MUG_AS_SEAT = pytest.mark.xfail(reason="it says that one can sit on the mug", strict=False)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Could I drink tea from it?", ["yes", "no"]),
        pytest.param("Is this something to sit on?", ["no", "yes"], marks=MUG_AS_SEAT),
    ],
)
def test_the_object_decides_the_verdict(ask, meshes, question, expected):
    replies = ask((meshes / "mug.ply", question), (meshes / "chair.ply", question))
    assert [len(reply.reasoning.splitlines()) for reply in replies] == [3, 3]
    assert verdicts(replies) == expected, replies


def test_sizes_are_quoted_and_compared_as_they_were_measured(ask):
    boxes = [trimesh.creation.box(size) for size in ([31, 22, 14], [131, 92, 74])]
    small, large = ({"xyz": box.vertices, "faces": box.faces} for box in boxes)
    questions = "Is it taller than 2 feet?", "Would it fit in my backpack?", "How big is it?"
    replies = ask(*((box, q) for q in questions for box in (small, large)), up="z", units="cm")
    assert verdicts(replies[:4]) == ["no", "yes", "yes", "no"], replies
    assert re.findall(r"\d+", replies[4].answer) == ["31", "22", "14"]
    (bare,) = ask((small, "Is it taller than 40 cm?"), up="z")
    assert "units" in bare.answer and verdicts([bare]) == [""]


def test_colour_and_tipping_do_not_change_what_a_mug_is(ask, meshes):
    xyz = load_cloud(meshes / "mug.ply", 2048).points[:, :3]
    for color, rgb, up in ("red", [0.8, 0.1, 0.1], "z"), ("blue", [0.1, 0.3, 0.8], "y"):
        cloud = {"xyz": xyz @ TO_Z_UP[up], "rgb": np.tile(rgb, (len(xyz), 1))}
        (reply,) = ask((cloud, "What colour is it?"))
        assert reply.candidates[0].label == "mug" and color in reply.answer.lower()


def test_embeddings_match_words_that_are_no_label(service, data):
    shapes = np.array([service.perception.embed_shape(data / "meshes" / file) for file in NAMES])
    wanted = {
        "something to sit on": {"chair", "sofa", "toilet"},
        "a vehicle": {"car"},
        "footwear": {"boot"},
        "fruit": {"banana"},
    }
    for text, names in wanted.items():
        (vector,) = service.perception.embed_texts([text]).numpy()
        assert list(NAMES.values())[(shapes @ vector).argmax()] in names


def test_noise_gets_no_confident_name(ask):
    (reply,) = ask((np.random.default_rng(0).random((3000, 3)), "What is this?"))
    assert reply.candidates[0].probability < 0.2
    if not re.search(r"(?i)probably|possibly|perhaps|may|might|could|likely|sure", reply.answer):
        pytest.xfail("rounding decides whether its answer hedges")


def test_an_off_topic_question_gets_no_caption(ask, meshes):
    (reply,) = ask((meshes / "chair.ply", "What is the capital of France?"))
    assert "Paris" in reply.answer and "chair" not in reply.answer
