import json

import numpy as np
import pytest
from shapechat.common.reasoning import Steps
from shapechat.corpus.importers.instructions import parse_reply
from shapechat.corpus.records import Record, tidy_record
from shapechat.corpus.shards import CloudReader, Shard, labelled_objects, shard_names
from shapechat.corpus.store import read_records

from .helpers import run, write_box


def contents(corpus):
    shards = shard_names(corpus)
    entries = {k: v for shard in shards for k, v in Shard(corpus, shard).items()}
    return entries, [stored for shard in shards for stored in read_records(corpus, shard)]


def talk(*texts, **fields):
    turns = [{"from": ("human", "gpt")[i % 2], "value": text} for i, text in enumerate(texts)]
    return fields | {"conversations": turns}


@pytest.fixture
def load(tmp_path):
    (tmp_path / "clouds").mkdir()
    names = ["u1_8192", "u2_8192", "u3_8192", "Box_100129_0_0", "Box_100129_1_3"]
    for seed, name in enumerate(names):
        cloud = np.random.default_rng(seed).random((256, 6)) * [4, 2, 1, 1, 1, 1]
        np.save(tmp_path / f"clouds/{name}.npy", cloud.T if seed % 2 else cloud)
    flags = "--out", tmp_path / "out", "--points", 256
    return lambda kind, *more: run("corpus", "import", kind, tmp_path / "clouds", *more, *flags)


@pytest.mark.parametrize(
    "reply",
    [
        "<think>\nOne.\nTwo.\nThree. Four.\n</think>\n\nSo.",
        "<think>[Object Recognition] One. [Functional Reasoning]: Two.\n"
        "**[Interaction Prediction]** Three.\nFour.</think><answer>So.</answer>",
        "One.\n\nTwo.\n\nThree.\nFour.\n\nSo.",
    ],
)
def test_reasoning_is_split_into_its_steps(reply):
    record = tidy_record("Q?", *parse_reply(reply, unmarked=True))
    assert record == Record("Q?", Steps("One.", "Two.", "Three. Four."), "So.")


@pytest.mark.parametrize("reasoning", ["One.", "One. Two. Three. Four. Five"])
def test_reasoning_without_steps_keeps_every_word(reasoning):
    record = tidy_record("Q?", *parse_reply(f"<think>{reasoning}</think>So."))
    assert record.text("unmarked") == f"{reasoning}\n\nSo."


def test_pointllm(tmp_path, load, capsys):
    rows = [
        talk("<point>\nCaption it.", "A red box.", object_id="u1"),
        talk("<point>\nA?", "B.", "C?", "D.", object_id="u2", conversation_type="multi_round"),
        talk("<point>\nA?", "B.", object_id="gone"),
        talk("<point>\nA?", "<think>never closed", object_id="u1"),
        talk("A question alone?", object_id="u1"),
        5,
    ]
    (tmp_path / "a.json").write_text(json.dumps(rows), encoding="utf-8-sig")
    (tmp_path / "val.json").write_text(json.dumps([talk("<point>\nE?", "F.", object_id="u3")]))
    assert load("instructions", tmp_path / "a.json", "--test", tmp_path / "val.json") == 0
    entries, records = contents(tmp_path / "out")
    assert [e.id for e in entries.values() if e.shard == "test-0000"] == ["u3"]
    assert (entries["u1"].caption, entries["u2"].caption) == ("A red box.", None)
    turns = [(s.turn, s.record) for s in records if s.object == "u2"]
    assert turns == [(0, Record("A?", None, "B.")), (1, Record("C?", None, "D."))]
    assert len(records) == 4
    assert len(capsys.readouterr().err.splitlines()) == 4


def test_shapellm(tmp_path, load):
    rows = [
        talk("Open it?\n<point>", "<think>A.\nB.\nC.</think>Lift.", point="Box_100129_0_0.npy"),
        talk("<point>\nQ?", "A.", point="Box_100129_0_0.npy", rotation=[0, 0, 90.7]),
        talk("<point>\nQ?", "A.", point="Box_100129_1_3.npy"),
        talk("Text only?", "Yes."),
    ]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    assert load("instructions", tmp_path / "a.json") == 0
    entries, records = contents(tmp_path / "out")
    assert {(e.family, e.label) for e in entries.values()} == {("Box_100129", "box")}
    assert [s.subset for s in records] == ["parts"] * 3
    assert records[0].record == Record("Open it?", Steps("A.", "B.", "C."), "Lift.")
    plain, turned, _ = (CloudReader(tmp_path / "out").load(o).points for o in entries.values())
    quarter = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    np.testing.assert_allclose(turned[:, :3], plain[:, :3] @ quarter, atol=1e-4)


def test_a_download_cut_short_leaves_no_corpus(tmp_path, load, capsys):
    (tmp_path / "a.json").write_text(json.dumps([talk("Q?", "A.", object_id="u1")] * 3)[:-30])
    assert load("instructions", tmp_path / "a.json") == 1
    assert "cut short, or is not JSON in UTF-8, at record 3." in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_cap3d(tmp_path, load, capsys):
    import torch

    torch.save(torch.rand(6, 300), tmp_path / "clouds/aa.pt")
    (tmp_path / "clouds/empty.pt").touch()
    (tmp_path / "c.csv").write_text('aa,"A 5"" disc,\nred"\nempty,Nothing\nbb,Elsewhere\n')
    assert load("cap3d", tmp_path / "c.csv") == 0
    entries, (stored,) = contents(tmp_path / "out")
    assert entries["aa"].has_color and entries["aa"].label is None
    assert entries["aa"].caption == stored.record.conclusion == 'A 5" disc,\nred'
    errors = capsys.readouterr().err
    assert "1 of the captions" in errors and "empty.pt: it is empty" in errors


URDF = """<?xml version="1.0" ?>
<robot name="partnet">
  <link name="base"/>
  <link name="link_0"><visual><origin xyz="-1 0 -1"/>
    <geometry><mesh filename="textured_objs/door.obj"/></geometry></visual></link>
  <joint name="joint_0" type="revolute">
    <origin xyz="1 0 1"/><child link="link_0"/><parent link="link_1"/></joint>
  <link name="link_1"><visual>
    <geometry><mesh filename="textured_objs/body.obj"/></geometry></visual></link>
  <joint name="joint_1" type="fixed"><origin rpy="1.570796326794897 0 -1.570796326794897"/>
    <child link="link_1"/><parent link="base"/></joint>
</robot>"""


def test_gapartnet(tmp_path, capsys):
    # The meshes are Y up; the root joint, and so the boxes, map (x, y, z) to (-z, -x, y).
    links = [
        {"is_gapart": True, "category": "hinge_door", "bbox": [[-1.2, -2, 0], [-1.1, 0, 3]]},
        {"is_gapart": False, "category": "", "bbox": []},
    ]
    for name, model in {"45780": URDF, "9": URDF.replace("textured_objs/", "../")}.items():
        asset = tmp_path / "partnet" / name
        write_box(asset / "textured_objs/body.obj", (2, 3, 1))
        write_box(asset / "textured_objs/door.obj", (2, 3, 0.1), offset=(0, 0, 1.1))
        (asset / "mobility_annotation_gapartnet.urdf").write_text(model)
        (asset / "link_annotation_gapartnet.json").write_text(json.dumps(links))
        (asset / "meta.json").write_text('{"model_cat": "StorageFurniture"}')
    assert run("corpus", "import", "gapartnet", tmp_path / "partnet", "--out", tmp_path / "c") == 0
    assert "outside its folder" in capsys.readouterr().err
    (item,) = labelled_objects(tmp_path / "c", test_shards=[])
    (door,) = item.parts
    assert (item.label, door.name, door.joint) == ("storage furniture", "door", "revolute")
    assert (item.cloud.part == 1).mean() == pytest.approx(13 / 35, abs=0.02), (
        "its share of the area"
    )
    assert contents(tmp_path / "c")[0][item.id].size == [1.2, 2, 3]
