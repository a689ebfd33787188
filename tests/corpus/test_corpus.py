import re
import shutil
import tomllib
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from shapechat.common.reasoning import Steps
from shapechat.corpus.appearance import TRAITS, Appearance, form_word, measure_appearance
from shapechat.corpus.objects import CorpusError
from shapechat.corpus.records import Record
from shapechat.corpus.shards import labelled_objects
from shapechat.corpus.templates.compose import Attributes, Composer
from shapechat.corpus.templates.kinds import known_kinds, read_table
from shapechat.shapes import load_cloud
from shapechat.shapes.colors import PLAIN, color_words
from shapechat.train.data.augment import turn

ROOT = Path(__file__).parents[2]


def test_the_three_styles():
    record = Record("What?", Steps("One.", "Two.", "Three."), "So.")
    assert record.text("tagged") == "<think>\nOne.\nTwo.\nThree.\n</think>\n\nSo."
    assert record.text("unmarked") == "One. Two. Three.\n\nSo."
    assert record.text("none") == "So."


LOOK = Appearance("red", "blue", "long", "four", "level", "steady")


def conversations(attributes, count=300):
    composer, rng = Composer([attributes.label]), np.random.default_rng(0)
    records = [record for _ in range(count) for record in composer.conversation(attributes, rng)]
    return [record for record in records if record.steps.function]


def test_records_speak_of_their_own_object():
    records = conversations(Attributes("axe", LOOK, ("lid",), size=("12.5", "3", "0.75")))
    opening = "It is long and mostly red with some blue, with four supports and a level top."
    assert all(record.steps.recognition.startswith(opening) for record in records)
    conclusions = {record.conclusion for record in records}
    assert "This is an axe. It chops wood." in conclusions
    assert "This axe measures 12.5 by 3, and 0.75 high, in the file's units." in conclusions
    assert "I find no drawer on this axe." in conclusions
    assert "I find no lid on this axe." not in conclusions
    plain = conversations(Attributes("pliers", LOOK._replace(color=PLAIN, accent=PLAIN)))
    assert not any(re.search("mostly|plain|a pliers", r.steps[0] + r.conclusion) for r in plain)


def test_a_weak_guess_is_never_stated_as_fact():
    for record in conversations(Attributes("axe", LOOK, sure=False)):
        assert "only loosely" in record.steps.recognition
        assert not re.search("[Tt]his axe|(?<!If )([Tt]his|[Ii]t) is an axe", record.conclusion)


def test_nothing_is_claimed_of_an_unknown_label():
    conclusions = {record.conclusion for record in conversations(Attributes("gizmo", LOOK))}
    assert "This is a gizmo. It has a use that I was not taught." in conclusions
    assert not any(re.search("risk|made of|you can", text) for text in conclusions)


def test_every_kind_gets_whole_sentences():
    composer, rng = Composer([]), np.random.default_rng(0)
    for label in known_kinds():
        appearance = Appearance(*(str(rng.choice(words)) for words in TRAITS.values()))
        for record in composer.openings(
            Attributes(label, appearance, sure=rng.random() < 0.5), 3, rng
        ):
            assert label in record.steps.recognition
            assert re.fullmatch(r"[A-Z][^{}]*\.", record.conclusion)


def test_the_handling_table_names_only_known_kinds_and_covers_every_group():
    table, groups = read_table("handling.toml"), {k.group.upper() for k in known_kinds().values()}
    for choices in *table["facts"].values(), table["affords"]:
        names = {name for listed in choices.values() for name in listed.split(", ")}
        assert names <= groups | known_kinds().keys()
        assert groups <= names or choices is table["affords"]


def test_the_benchmarks_questions_are_not_trained_on():
    def questions(table):
        rows = (row[:-1] for matter in table.values() for row in matter.get("pairs", ()))
        rows = chain(rows, (matter.get("questions", ()) for matter in table.values()))
        return {re.sub(r"\W", "", text.lower()) for row in rows for text in row}

    held = questions(tomllib.loads((ROOT / "bench/questions.toml").read_text()))
    assert len(held) == 100
    assert not held & questions(read_table("questions.toml"))


def test_every_real_training_label_has_facts(data):
    objects = labelled_objects(data / "corpus", test_shards=["aws", "careobot", "gazebo", "morse"])
    assert {item.label for item in objects} <= known_kinds().keys()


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
