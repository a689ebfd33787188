"""What the browser is too slow or too coarse to check."""

import os
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
import trimesh
from shapechat.demo import markup
from shapechat.demo.backend import Backend
from shapechat.demo.examples import example
from shapechat.demo.scene import Scene
from shapechat.demo.visit import Conversation, Turn
from shapechat.serve import BusyError, Candidate, Handle, HandleExpiredError, Part, Reply, Usage
from shapechat.shapes import UP_AXES, Upload

REPLY = Reply([], [], "z", [], "", "", [], Usage(1, 1), "stop")


class ScriptedClient:
    """Each call to `stream` ends in the next of `outcomes`."""

    def __init__(self, *outcomes):
        self.outcomes, self.ups = list(outcomes), []

    def info(self):
        return None

    def upload(self, source, up):
        self.ups.append(up)
        return Handle("handle")

    def stream(self, *_, **options):
        if isinstance(outcome := self.outcomes.pop(0), Exception):
            raise outcome
        yield outcome


def converse(client, up=None):
    (backend := Backend()).connect(client)
    conversation = Conversation(backend, example("Table"), up)
    while client.outcomes:
        list(conversation.ask("What?", reasoning=True))
    return conversation.turns


def test_the_file_is_sent_again_only_once_the_server_has_forgotten_it():
    client = ScriptedClient(REPLY, REPLY, HandleExpiredError(), REPLY)
    assert [turn.reply for turn in converse(client, "y")] == [REPLY] * 3
    assert client.ups == ["y", "y"]


def test_a_failed_turn_says_why_and_the_chat_goes_on():
    turns = converse(ScriptedClient(BusyError("The queue is full."), REPLY))
    assert [turn.problem for turn in turns] == ["The queue is full.", ""]


@pytest.mark.parametrize("up", UP_AXES)
def test_a_box_in_the_files_frame_lands_on_the_object(up):
    block = trimesh.creation.box(bounds=[(100, -7, 3), (140, 13, 13)])
    glb = Scene(Upload("block.stl", block.export(file_type="stl")), up).glb(
        [Part("lid", block.bounds.ravel().tolist())]
    )
    drawn, box = trimesh.load_scene(BytesIO(glb), "glb").geometry.values()
    np.testing.assert_allclose(box.bounds, drawn.bounds, atol=0.006)


def test_only_parts_that_the_reply_names_are_drawn():
    parts = [Part(name, [0] * 6) for name in ("door", "lid", "knob", "handle")]
    reply = replace(REPLY, parts=parts)
    turn = Turn("The knob?", reasoning="A solid handle.", answer="Doors open.", reply=reply)
    assert [part.name for part in turn.parts] == ["door", "handle"]


@pytest.mark.parametrize(
    ("reasoning", "answer", "names"), [("a\nb", "", 2), ("a\nb\nc", "d", 3), ("a", "d", 0)]
)
def test_steps_are_named_only_where_there_are_three(reasoning, answer, names):
    assert markup.chat([Turn("?", reasoning=reasoning, answer=answer)]).count("<dt>") == names


def test_whatever_a_server_says_stays_text():
    text = "<script>"
    shown = [
        markup.chat([Turn(text, reasoning=text, answer=text, problem=text)]),
        markup.candidates([Candidate(text, 1)]),
        markup.legend([Part(text, [0] * 6)]),
        markup.header(text, loading=False),
    ]
    assert all(text not in html and "&lt;script&gt;" in html for html in shown)


def test_the_status_follows_a_download(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    (blobs := tmp_path / "models--some--decoder/blobs").mkdir(parents=True)
    (abandoned := blobs / "old.incomplete").write_bytes(bytes(10**6))
    os.utime(abandoned, (0, 0))
    backend = Backend()
    assert backend.status() == "Loading the model"
    (weights := blobs / "weights.incomplete").write_bytes(bytes(3 * 10**6))
    assert "3 MB so far" in backend.status()
    weights.rename(blobs / "weights")
    assert backend.status() == "Loading the model"
