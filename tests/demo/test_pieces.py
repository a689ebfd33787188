"""What the browser is too slow or too coarse to check."""

import os
import threading
from contextlib import closing
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from PIL import Image
from shapechat.demo import markup, scene
from shapechat.demo.backend import Backend, Status
from shapechat.demo.conversation import Turn
from shapechat.demo.drops import gather, model_names
from shapechat.demo.examples import example
from shapechat.demo.page import Page
from shapechat.demo.subject import Subject
from shapechat.demo.visit import Visit
from shapechat.serve import Candidate, Handle, HandleExpiredError, Joint, Observation, Part
from shapechat.shapes import UP_AXES, Upload, load_cloud
from shapechat.shapes.frames import TO_Z_UP
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from ..shapes.every_format import write


def drawn(source, parts=(), up=None):
    cloud = load_cloud(source, 256, up=up, scene=True)
    glb, _ = scene.draw(scene.object_mesh(cloud), cloud, parts)
    return trimesh.load_scene(BytesIO(glb), "glb", process=False), cloud


def placed(drawing, node):
    transform, name = drawing.graph[node]
    return drawing.geometry[name].copy().apply_transform(transform)


def test_the_file_is_sent_again_only_once_the_server_has_forgotten_it(tmp_path):
    sent, outcomes = [], ["a", "b", HandleExpiredError(), "c"]

    def stream(*_):
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        yield outcome

    client = SimpleNamespace(stream=stream, upload=lambda _, **s: sent.append(s) or Handle("h"))
    with closing(Subject(Backend(), tmp_path, example("Table"), "y", "cm")) as subject:
        assert [event for _ in range(3) for event in subject.stream(client, "?")] == list("abc")
    assert sent == [{"up": "y", "units": "cm"}] * 2


def test_a_slow_file_does_not_replace_a_later_choice(tmp_path, monkeypatch):
    release, threads = threading.Event(), []

    def start(function):
        threads.append(threading.Thread(target=function))
        threads[-1].start()

    monkeypatch.setattr("shapechat.demo.visit.in_background", start)
    monkeypatch.setattr(
        "shapechat.demo.visit.gather", lambda *_: release.wait() and example("Lamp")
    )
    monkeypatch.setattr(Subject, "observe", lambda _: None)
    with closing(Visit(Backend(), tmp_path)) as visit:
        for _ in "the mug is not yet open", "the mug is open already":
            release.clear()
            with visit.lock:
                visit.drop({"scan.ply": b""})
                visit.open_example("Mug")
                visit.lock.wait_for(lambda: visit.subject)
            release.set()
            for thread in threads:
                thread.join()
            assert (visit.subject.upload.name, visit.opening) == ("mug.ply", "")


def test_only_what_a_model_refers_to_is_sent_with_it():
    files = {
        "a/m.obj": b"mtllib m.mtl",
        "a/m.mtl": b"newmtl a\nmap_Kd t/x.png",
        "a/t/x.png": b"mine",
    }
    files |= {"a/other/x.png": b"another", "a/holiday.jpg": b"", "a/notes.txt": b"", "m.blend": b""}
    assert model_names(files) == ["a/m.obj"]
    assert gather(files, "a/m.obj").side_files == {"m.mtl": files["a/m.mtl"], "t/x.png": b"mine"}
    assert (model_names({"m.blend": b""}), model_names({"m.MTL": b""})) == (["m.blend"], [])


def test_a_page_cannot_name_a_file_or_a_method_of_its_own_choice(meshes, tmp_path):
    with closing(Page(Backend(), tmp_path)) as page:
        state = page.act(
            {"visit": "a", "action": "drop", "arguments": [["a.ply", meshes / "mug.ply"]]}
        )
        assert state["notice"] == "That file was not uploaded."
        assert "result" not in page.act({"visit": "a", "action": "__repr__"})


@pytest.mark.parametrize("up", UP_AXES)
def test_the_object_stands_upright_with_its_box_on_it(up):
    block = trimesh.creation.box(bounds=[(100, -7, 3), (140, 13, 13)])
    part = Part("lid", block.bounds.ravel().tolist(), 1, Joint("revolute", [0, 0, 1], [100, 0, 0]))
    drawing, cloud = drawn(Upload("block.stl", block.export(file_type="stl")), [part], up)
    np.testing.assert_allclose(drawing.bounds, placed(drawing, "box 0").bounds, atol=1e-6)
    size = np.array(cloud.upright_size)[[0, 2, 1]] / cloud.radius
    np.testing.assert_allclose(drawing.extents, size, atol=0.01)
    pivot = cloud.from_file_frame(np.array(part.joint.origin)) @ TO_Z_UP["y"]
    np.testing.assert_allclose(drawing.graph["part 0"][0][:3, 3], pivot, atol=1e-6)


@pytest.mark.parametrize("name", ["factor.glb", "box.zip", "mesh.ply", "box.las"])
def test_a_drawing_keeps_the_files_colour(name):
    cloud = load_cloud(Upload(name, write(name)), 256, scene=True)
    glb, _ = scene.draw(scene.object_mesh(cloud), cloud)
    again = load_cloud(Upload("drawn.glb", glb), 256).summary()
    assert again["mean_color"] == pytest.approx(cloud.summary()["mean_color"], abs=0.02)


def test_a_drawer_takes_its_front_and_its_handle_and_nothing_else():
    handle = Part("handle", [-0.13, -0.284, 0.211, 0.13, -0.24, 0.229])
    drawer = Part("drawer", [-0.41, -0.24, 0.105, 0.41, -0.22, 0.335])
    drawing, cloud = drawn(example("Dresser"), [handle, drawer])
    children = drawing.graph.transforms.children
    (front,) = set(children["body 1"]) - {"box 1", "part 0"}
    assert "part 0" in children["body 1"] and len(placed(drawing, front).faces) == 12
    surfaces = (node for node in drawing.graph.nodes_geometry if not node.startswith("box"))
    assert sum(len(placed(drawing, node).faces) for node in surfaces) == cloud.read


def test_a_large_textured_mesh_is_drawn_whole_and_glass_is_clear():
    ball, case = trimesh.creation.icosphere(7), trimesh.creation.box([3, 3, 3])
    skin = PBRMaterial(baseColorTexture=Image.new("RGB", (8, 8), "red"))
    ball.visual = TextureVisuals(ball.vertices[:, :2], skin)
    glass = PBRMaterial(baseColorFactor=[1.0, 1, 1, 0.4], alphaMode="BLEND")
    case.visual = TextureVisuals(material=glass)
    drawing, _ = drawn(Upload("a.glb", trimesh.Scene([ball, case]).export(file_type="glb")))
    clear, textured = sorted(drawing.geometry.values(), key=lambda mesh: len(mesh.faces))
    assert (len(textured.faces), len(textured.vertices)) == (327_680, len(ball.vertices))
    assert textured.visual.material.baseColorTexture.getpixel((0, 0)) == (255, 0, 0, 255)
    assert (clear.visual.material.alphaMode, clear.visual.material.baseColorFactor[3]) == (
        "BLEND",
        102,
    )


def test_only_parts_that_the_reply_names_get_boxes():
    turn = Turn("The knob?", reasoning="A solid handle.", answer="Doors open.")
    assert list(filter(turn.mentions, ("door", "lid", "knob", "handle"))) == ["door", "handle"]


@pytest.mark.parametrize(
    ("reasoning", "answer", "names"), [("a\nb", "", 2), ("a\nb\nc", "d", 3), ("a", "d", 0)]
)
def test_steps_are_named_only_where_there_are_three(reasoning, answer, names):
    assert markup.turn_html(Turn("?", reasoning=reasoning, answer=answer)).count("<dt>") == names


def test_whatever_a_server_says_stays_text(tmp_path):
    text, backend = "<script>", Backend()
    backend.status = lambda: Status("down", text)
    with closing(Visit(backend, tmp_path)) as visit:
        visit.subject = Subject(backend, tmp_path, example("Table"), None, None)
        parts = [Part(text, [0, 0, 0, 1, 1, 1])]
        visit.subject.seen = Observation([Candidate(text, 1)], [text], "z", parts, notes=[text])
        shown = {
            markup.turn_html(Turn(text, reasoning=text, answer=text, problem=text)): 4,
            markup.facts_html(visit.subject, "ready"): 4,
            markup.state(Visit(backend, tmp_path), backend)["panels"]["status"]: 1,
        }
    assert all(text not in html and html.count("&lt;script") == n for html, n in shown.items())


def test_the_status_follows_a_download(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    (blobs := tmp_path / "models--some--decoder/blobs").mkdir(parents=True)
    (abandoned := blobs / "old.incomplete").write_bytes(bytes(10**6))
    os.utime(abandoned, (0, 0))
    backend = Backend()
    assert backend.status().text == "Loading the model"
    (weights := blobs / "weights.incomplete").write_bytes(bytes(3 * 10**6))
    assert "3 MB so far" in backend.status().text
    weights.rename(blobs / "weights")
    assert backend.status().text == "Loading the model"
