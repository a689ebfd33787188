import re
import shutil

import numpy as np
import pytest
from shapechat.corpus.appearance import PLAIN, color_word, form_word
from shapechat.corpus.compose import Composer
from shapechat.corpus.objects import CorpusError, read_objects
from shapechat.corpus.records import Record, Steps


def test_the_three_styles():
    record = Record("What?", Steps("One.", "Two.", "Three."), "So.")
    assert record.text("tagged") == "<think>\nOne.\nTwo.\nThree.\n</think>\n\nSo."
    assert record.text("unmarked") == "One. Two. Three.\n\nSo."
    assert record.text("none") == "So."


def test_records_speak_of_their_own_object():
    composer, rng = Composer([]), np.random.default_rng(0)
    records = [r for _ in range(200) for r in composer.conversation("axe", "red", "long", rng)]
    assert all(r.steps.recognition.startswith("It is long and mostly red") for r in records)
    assert "This is an axe. It chops wood." in {record.conclusion for record in records}
    plain = [r for _ in range(200) for r in composer.conversation("pliers", PLAIN, "flat", rng)]
    assert not any(re.search("mostly|plain|a pliers", record.text("tagged")) for record in plain)


def test_a_weak_guess_is_never_stated_as_fact():
    composer, rng = Composer([]), np.random.default_rng(0)
    for _ in range(200):
        for record in composer.conversation("axe", "red", "long", rng, sure=False):
            assert "loose likeness" in record.steps.recognition
            assert re.match("I am not sure|If this is|Perhaps|This object is", record.conclusion)


def test_an_unknown_label_is_named():
    with pytest.raises(CorpusError, match="'gizmo'"):
        Composer(["chair", "gizmo"])


def test_every_real_training_label_gets_records(data):
    objects = read_objects(data / "corpus", test_shards=["aws", "careobot", "gazebo", "morse"])
    labels, rng = {item.label for item in objects}, np.random.default_rng(0)
    composer = Composer(labels)
    for label in labels:
        assert label in composer.conversation(label, "red", "tall", rng)[0].steps.recognition


def test_test_shards_are_kept_apart(corpus):
    assert {o.shard for o in read_objects(corpus, test_shards=["held"])} == {"seen"}
    assert [o.label for o in read_objects(corpus, test_shards=["held"], split="test")] == ["mug"]
    with pytest.raises(CorpusError, match="no shard named hled"):
        read_objects(corpus, test_shards=["hled"])


def test_rows_out_of_step_with_their_clouds_are_refused(corpus, tmp_path):
    shutil.copy(corpus / "seen.npz", tmp_path)
    lines = (corpus / "seen.jsonl").read_text().splitlines()
    (tmp_path / "seen.jsonl").write_text("\n".join(reversed(lines)))
    with pytest.raises(CorpusError, match="lists other objects"):
        read_objects(tmp_path, test_shards=[])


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
    assert color_word(np.array([rgb, rgb, (150, 40, 200)], "float32") / 255) == word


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
