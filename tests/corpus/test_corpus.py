import shutil

import numpy as np
import pytest
from shapechat.common.reasoning import Steps
from shapechat.corpus.appearance import form_word, measure_appearance
from shapechat.corpus.objects import CorpusError
from shapechat.corpus.records import Record
from shapechat.corpus.shards import labelled_objects
from shapechat.shapes import load_cloud
from shapechat.shapes.colors import color_words
from shapechat.train.data.augment import turn


def test_the_three_styles():
    record = Record("What?", Steps("One.", "Two.", "Three."), "So.")
    assert record.text("tagged") == "<think>\nOne.\nTwo.\nThree.\n</think>\n\nSo."
    assert record.text("unmarked") == "One. Two. Three.\n\nSo."
    assert record.text("none") == "So."


@pytest.mark.parametrize(
    ("name", "traits"),
    [
        ("table", {"base": "four", "top": "level", "balance": "steady"}),
        ("chair", {"base": "four", "top": "uneven"}),
        ("mug", {"base": "broad", "top": "open"}),
        ("bottle", {"form": "tall", "base": "broad", "top": "pointed"}),
    ],
)
def test_looks_do_not_depend_on_facing(meshes, name, traits):
    points = load_cloud(meshes / f"{name}.ply", 2048).points
    for _ in range(4):
        points[:, :3] = points[:, :3] @ turn(0.5)
        assert traits.items() <= measure_appearance(points, True)._asdict().items()


def test_a_corpus_with_splits_trains_on_its_training_shards_alone(corpus, tmp_path):
    for shard in "train-0000", "validation-0000", "test-0000":
        for suffix in ".npz", ".jsonl":
            shutil.copy(corpus / f"seen{suffix}", tmp_path / f"{shard}{suffix}")
    for split in "train", "validation", "test":
        found = labelled_objects(tmp_path, test_shards=["aws"], split=split)
        assert {item.shard for item in found} == {f"{split}-0000"}


def test_test_shards_are_kept_apart(corpus):
    assert {o.shard for o in labelled_objects(corpus, test_shards=["held"])} == {"seen"}
    assert [o.label for o in labelled_objects(corpus, test_shards=["held"], split="test")] == [
        "mug"
    ]
    with pytest.raises(CorpusError, match="no shard named hled"):
        labelled_objects(corpus, test_shards=["hled"])


def test_rows_in_another_order_keep_their_own_clouds(corpus, tmp_path):
    shutil.copy(corpus / "seen.npz", tmp_path)
    lines = (corpus / "seen.jsonl").read_text().splitlines()
    (tmp_path / "seen.jsonl").write_text("\n".join(reversed(lines)))
    before, after = (
        labelled_objects(corpus, test_shards=["held"]),
        labelled_objects(tmp_path, test_shards=[]),
    )
    for first, second in zip(before, reversed(after), strict=True):
        assert first.id == second.id and np.array_equal(first.points, second.points)


@pytest.mark.parametrize(
    ("rgb", "word"),
    [
        ((10, 10, 12), "black"),
        ((245, 245, 240), "white"),
        ((128, 128, 128), "grey"),
        ((120, 78, 44), "brown"),
        ((225, 200, 160), "beige"),
        ((200, 30, 40), "red"),
        ((250, 140, 20), "orange"),
        ((240, 220, 30), "yellow"),
        ((40, 150, 60), "green"),
        ((30, 70, 200), "blue"),
    ],
)
def test_the_commonest_colour_wins(rgb, word):
    colors = np.array([rgb, rgb, (150, 40, 200)], "float32") / 255
    assert color_words(colors) == (word, "purple")


def test_hidden_faces_do_not_count_towards_colour():
    xyz = np.random.default_rng(0).normal(size=(3000, 3))
    xyz /= np.linalg.norm(xyz, axis=1, keepdims=True)
    shell = np.arange(3000)[:, None] < 1200
    points = np.where(
        shell, np.hstack([xyz, [[0.8, 0, 0]] * 3000]), np.hstack([xyz / 2, [[0.5] * 3] * 3000])
    )
    assert measure_appearance(points, True).color == "red"


@pytest.mark.parametrize(
    ("size", "word"),
    [
        ((1, 1, 3), "tall"),
        ((4, 1, 1), "long"),
        ((3, 2, 0.2), "flat"),
        ((2, 0.1, 2), "thin"),
        ((1.8, 1.2, 1), "wide"),
        ((1.2, 0.8, 1.2), "compact"),
    ],
)
def test_proportions_do_not_depend_on_facing(size, word):
    rng = np.random.default_rng(0)
    xyz = rng.random((2000, 3)) * size
    for angle in rng.uniform(0, 6.28, 5):
        cos, sin = np.cos(angle), np.sin(angle)
        assert form_word(xyz @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) == word
