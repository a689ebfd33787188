import json
import os

import pytest
from shapechat.model.checkpoint import read_config
from shapechat.serve.perception import Perception


@pytest.fixture
def search(run, folder, model):
    return lambda *arguments: run("search", folder, "--model", model, "--readers", 1, *arguments)


@pytest.fixture
def scores(search):
    def call(*arguments):
        result = search(*arguments or ["a mug"], "--json")
        assert result.status == 0, result.err
        return {match["file"]: match["score"] for match in json.loads(result.out)}

    return call


def test_files_are_ranked_by_their_embeddings(search, scores, folder, add, model, cache):
    names = add("a.npy", "b.npy", "deep/line\nbreak.npy")
    before = sorted(folder.rglob("*"))
    perception = Perception(model, read_config(model))
    text = perception.embed_texts(["a mug"])[0]
    wanted = {name: float(perception.embed_shape(folder / name) @ text) for name in names}
    found = scores()
    assert found == pytest.approx(wanted, abs=1e-5)
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert scores(folder / "b.npy", "--top", 1) == {"b.npy": pytest.approx(1, abs=1e-5)}
    listed = search(names[2]).out.splitlines()
    assert (len(listed), listed[0]) == (3, " 1.000  'deep/line\\nbreak.npy'")
    assert sorted(folder.rglob("*")) == before
    assert list(cache.rglob("*.sqlite"))


def test_only_what_changed_is_embedded_again(scores, folder, add, encoded, monkeypatch):
    add("a.npy", "b.npy", "c.npy")
    first = scores()
    with monkeypatch.context() as patch:
        patch.setattr("subprocess.Popen", None)  # no file is read
        assert scores() == first
    assert len(encoded) == 3

    status = (folder / "a.npy").stat()
    add("a.npy")
    os.utime(folder / "a.npy", ns=(status.st_atime_ns, status.st_mtime_ns))
    (folder / "b.npy").rename(folder / "moved.npy")
    (folder / "c.npy").unlink()
    second = scores()
    assert second.keys() == {"a.npy", "moved.npy"}
    assert second["a.npy"] != first["a.npy"]
    assert second["moved.npy"] == first["b.npy"]
    assert len(encoded) == 4


def test_a_side_file_that_arrives_or_changes_is_noticed(scores, folder):
    (folder / "m.obj").write_text("mtllib m.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n")
    seen = {scores()["m.obj"]}
    for color in "1 0 0", "0 0 1":
        (folder / "M.MTL").write_text(f"newmtl a\nKd {color}\n")
        seen.add(scores()["m.obj"])
    assert len(seen) == 3


def test_another_model_or_up_axis_or_a_damaged_index_starts_afresh(
    scores, add, other_model, cache, encoded
):
    add("a.npy")
    first = scores()
    next(cache.rglob("*.sqlite")).write_bytes(b"junk" * 1000)
    assert scores() == first
    assert scores("a mug", "--model", other_model) != first
    assert scores("a mug", "--up", "x") != first
    assert len(encoded) == 4


def test_bad_files_are_left_out_and_named(search, folder, add, sabotaged):
    add("a.npy", "crash.npy")
    for number in range(4):
        (folder / f"junk{number}.glb").write_bytes(b"junk")
    result = search("a mug")
    assert (result.status, result.out.split()[1:]) == (0, ["a.npy"])
    assert "left out: 5, and --errors" in result.err
    assert search("a mug", "--errors").err.count("Cannot read") == 5


def test_a_file_that_timed_out_is_tried_again_under_another_limit(
    search, scores, folder, add, sabotaged
):
    add("held.npy")
    (folder / "held.npy.hold").touch()
    assert "took longer" in search("a mug", "--time-limit", 0.1).err
    (folder / "held.npy.hold").unlink()
    assert scores().keys() == {"held.npy"}


def test_bad_queries_get_one_sentence(search, refused, folder, add):
    refused(search("a mug"), "holds no 3D files")
    add("a.npy")
    (folder / "photo.png").write_bytes(b"png")
    refused(search(" "), "The query")
    refused(search("absent.glb"), "absent.glb")
    refused(search(folder / "photo.png"), "it is a picture")
    refused(search("a mug", "--top", 0), "top")
