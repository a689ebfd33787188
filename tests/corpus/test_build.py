import json
from collections import Counter

import numpy as np
import pytest
from shapechat.corpus import shards
from shapechat.corpus.shards import Shard, labelled_objects, shard_names
from shapechat.corpus.splits import assign_splits
from shapechat.corpus.views import object_views
from shapechat.shapes import load_cloud
from shapechat.shapes.render.views import render_views
from shapechat.shapes.workers import shared_workers

from ..shapes.cad_samples import crashing_step
from .helpers import run, write_box


def entries(corpus):
    return {k: v for shard in shard_names(corpus) for k, v in Shard(corpus, shard).items()}


def make(tmp_path, *flags):
    return run(
        "corpus", "build", tmp_path / "in", "--out", tmp_path / "out", "--points", 512, *flags
    )


def test_a_folder_becomes_shards_that_training_reads(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(shards, "SHARD_SIZE", 10)
    for index in range(20):
        write_box(tmp_path / f"in/Tall_Box/{index}.obj", (1, 3 + index, 2))
    (tmp_path / "in/Tall_Box/bad.glb").write_bytes(b"junk")
    (tmp_path / "in/Tall_Box/._0.obj").write_bytes(b"left by macOS")
    assert make(tmp_path) == 0

    out = tmp_path / "out"
    sizes = Counter(entry.shard for entry in entries(out).values())
    assert sizes == {"train-0000": 10, "train-0001": 6, "validation-0000": 2, "test-0000": 2}
    objects = labelled_objects(out, test_shards=["test-0000", "validation-0000"])
    assert {item.label for item in objects} == {"tall box"}
    assert np.linalg.norm(objects[0].points[:, :3], axis=1).max() == pytest.approx(1, abs=1e-3)
    assert entries(out)["Tall_Box/0.obj"].size == [1, 2, 3], "an OBJ file's Y is up"
    (skipped,) = (out / "skipped.txt").read_text().splitlines()
    assert skipped.startswith("Tall_Box/bad.glb") and skipped in capsys.readouterr().err

    assert make(tmp_path) == 1
    assert "already exists" in capsys.readouterr().err


def test_a_file_that_crashes_its_library_is_skipped(tmp_path, monkeypatch):
    write_box(tmp_path / "in/b.obj", (1, 2, 3))
    (tmp_path / "in/a.step").write_bytes(crashing_step())
    (tmp_path / "all.jsonl").write_text('{"file": "a.step"}\n{"file": "b.obj"}\n')
    # The workers have started in another folder.
    shared_workers().call("", int)
    monkeypatch.chdir(tmp_path)
    assert run("corpus", "build", "in", "--out", "built") == 0
    assert run("corpus", "import", "listing", "in", "all.jsonl", "--out", "imported") == 0
    for corpus in (tmp_path / "built", tmp_path / "imported"):
        assert list(entries(corpus)) == ["b.obj"] and any(corpus.glob("views/*/*.png"))
        skipped = (corpus / "skipped.txt").read_text()
        assert skipped == "Cannot read a.step: it crashed its reader.\n"


def test_one_shape_in_two_files_joins_their_families(tmp_path):
    write_box(tmp_path / "in/a.obj", (1, 2, 3))
    write_box(tmp_path / "in/b.off", (3000, 1000, 2000), offset=(5e5, 0, 7))
    write_box(tmp_path / "in/c.off", (1, 2, 3.1))
    write_box(tmp_path / "in/d.off", (1, 2, 3.2))
    cloud = np.random.default_rng(0).random((600, 3))
    np.save(tmp_path / "in/e.npy", cloud)
    np.savetxt(tmp_path / "in/f.xyz", cloud[::-1] * 10, fmt="%.4f")
    (tmp_path / "t.csv").write_text("file,family,split\na,x,test\nb,y,train\nc,y,train\n")
    assert make(tmp_path, "--labels", tmp_path / "t.csv") == 0
    found = {name[0]: (e.family, e.shard) for name, e in entries(tmp_path / "out").items()}
    assert found["a"] == found["b"] == found["c"] == ("x", "test-0000")
    assert found["e"] == found["f"]
    assert len(set(found.values())) == 3


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([1], [1, 0, 0]), ([1, 1], [1, 0, 1]), ([1] * 3, [1, 1, 1]), ([40, *[2] * 30], [80, 10, 10])],
)
def test_splits_keep_families_whole(sizes, expected):
    families = [str(family) for family, size in enumerate(sizes) for _ in range(size)]
    splits = assign_splits(families, [None] * len(families), seed=0)
    assert [splits.count(name) for name in ("train", "validation", "test")] == expected
    assert len(set(zip(families, splits, strict=True))) == len(sizes)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('file,label,caption\nsub/a.off,box,"Caf\u00e9, red"\n', "utf-8"),
        (
            "My objects;;\r\n;;\r\nFile name; Class ;Caption\r\nA;box;Caf\u00e9, red\r\n",
            "utf-8-sig",
        ),
        ("caption\tlabel\tpath\rCaf\u00e9, red\tbox\tC:\\in\\sub\\a.off\r", "utf-16"),
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text, encoding):
    write_box(tmp_path / "in/sub/a.off", (1, 2, 3))
    (tmp_path / "in/t.csv").write_bytes(text.encode(encoding))
    assert make(tmp_path, "--labels", tmp_path / "in/t.csv") == 0
    (entry,) = entries(tmp_path / "out").values()
    assert (entry.label, entry.caption) == ("box", "Caf\u00e9, red")
    assert not (tmp_path / "out/skipped.txt").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file,label\nx/a,caf\xe9\n", "not UTF-8"),
        (b"x/a,box\n", "needs a header"),
        (b"file,caption\nx/a,big, red\n", "Line 2 of"),
        (b'file,caption\nx/a,"big\ny/a,red\n', "quotation mark"),
        (b"file,label\na,box\n", "could be x/a.off or y/a.off"),
        (b"file,label\nx/a,box\nx/a.off,bin\n", "two different rows"),
        (b"file,split\nx/a,dev\n", "line 2 of"),
        (b"file,label\nz,box\n", "names none"),
    ],
)
def test_a_bad_table_gets_one_sentence(tmp_path, capsys, content, cause):
    for folder in "xy":
        write_box(tmp_path / "in" / folder / "a.off", (1, 2, 3))
    (tmp_path / "t.csv").write_bytes(content)
    assert make(tmp_path, "--labels", tmp_path / "t.csv") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_a_part_box_follows_its_object_to_z_up(tmp_path):
    write_box(tmp_path / "in/a.obj", (1, 4, 1))
    write_box(tmp_path / "in/b.obj", (1, 5, 1))
    lid = {"name": "lid", "joint": "revolute", "box": [[0, 3.9, 0], [1, 4, 1]]}
    rows = [
        {"file": "a.obj", "label": "bin", "parts": [lid, "pedal"], "split": "train"},
        {"file": "b.obj", "caption": "Unlabelled.", "split": "train"},
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert make(tmp_path, "--labels", tmp_path / "t.jsonl") == 0
    found = entries(tmp_path / "out")
    assert [part.name for part in found["a.obj"].unplaced_parts] == ["pedal"]
    assert (found["b.obj"].label, found["b.obj"].caption) == (None, "Unlabelled.")
    item = next(o for o in labelled_objects(tmp_path / "out", test_shards=[]) if o.id == "a.obj")
    (part,) = item.parts
    assert part.joint == "revolute" and item.cloud.part.sum() > 20
    assert item.points[item.cloud.part == 1, 2].min() > 0.8


@pytest.mark.parametrize("flags", [[], ["--no-views"]])
def test_a_corpus_keeps_the_views_of_its_files(tmp_path, flags):
    write_box(tmp_path / "in/box/a.obj", (1, 2, 3))
    assert make(tmp_path, *flags) == 0
    assert run("corpus", "compose", tmp_path / "out", "--out", tmp_path / "copy") == 0
    (item,) = labelled_objects(tmp_path / "copy", test_shards=[])
    drawn = render_views(load_cloud(tmp_path / "in/box/a.obj", 512, scene=True))
    assert np.array_equal(object_views(item), drawn) == (not flags)
    assert object_views(item, 6, 32).shape == (6, 32, 32, 3)
