"""Listings, the packaged conversations, and the records that are written from numbers."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import trimesh
from shapechat.cli.main import main
from shapechat.corpus.importers.listing import listing_dataset
from shapechat.corpus.numbers import count_records, measurement_records
from shapechat.corpus.objects import CorpusObject, PartLabel
from shapechat.corpus.shards import labelled_objects
from shapechat.corpus.store import read_records
from shapechat.corpus.views import object_views
from shapechat.geometry.comparisons import comparisons

LISTINGS = sorted((Path(__file__).parents[2] / "data/conversations").glob("*.jsonl"))


def words(text):
    return " ".join(re.findall(r"\w+", text.lower()))


@pytest.fixture(scope="module")
def rows():
    return [json.loads(line) for path in LISTINGS for line in path.read_bytes().splitlines()]


@pytest.fixture(scope="module")
def turns(rows):
    return [turn for row in rows for each in row["conversations"] for turn in each]


def test_a_listing_is_imported(tmp_path, capsys):
    trimesh.creation.box((1, 1, 1)).export(tmp_path / "a.glb")
    turns = [{"question": "What?", "steps": ["A.", "B.", "C."], "conclusion": "A crate."}]
    turns.append({"question": "Why?", "conclusion": "So."})
    shared = {"file": "a.glb", "label": "crate", "split": "train"}
    sized = {"id": "sized", "size": [40, 30, 20], "units": "cm", "parts": {"lid": 2}, "author": "A"}
    listed = [sized | {"conversations": [turns]}, {"id": "bare", "units": None}, {"id": "own"}]
    (listing := tmp_path / "l.jsonl").write_text("\n".join(json.dumps(shared | r) for r in listed))
    command = ["corpus", "import", "listing", str(tmp_path), str(listing), "--view-size", "64"]
    assert main([*command, "--out", str(tmp_path / "out")]) == 0
    sized, bare, own = labelled_objects(tmp_path / "out", test_shards=[])
    assert sized.measurements.size_m == pytest.approx([0.4, 0.3, 0.2])
    assert bare.measurements.volume_l is None and own.measurements.volume_l
    assert sized.measurements.volume_l == pytest.approx(24, rel=0.02)
    assert (sized.part_names, sized.extra["author"]) == (["lid", "lid"], "A")
    assert bare.measurements.size_m is None and own.measurements.size_m == [1, 1, 1]
    assert object_views(own, 4, 64).std() > 10
    assert [(r.object, r.turn) for r in read_records(tmp_path / "out", sized.shard)] == [
        ("sized", 0),
        ("sized", 1),
    ]
    listing.write_text(json.dumps(shared | {"conversations": [[{"question": "What?"}]]}))
    assert main([*command, "--out", str(tmp_path / "bad")]) == 1
    assert "line 1" in capsys.readouterr().err


def test_the_packaged_conversations_are_varied_and_balanced(turns):
    assert len(listing_dataset(Path(), LISTINGS).records) == len(turns)
    assert len({words(turn["question"]) for turn in turns}) >= 8000
    topics = Counter(turn["topic"] for turn in turns)
    for topic in "vis", "use", "safe", "size", "prem":
        assert 0.45 < topics[f"{topic}+"] / (topics[f"{topic}+"] + topics[f"{topic}-"]) < 0.55


def test_they_leave_out_the_benchmarks_objects_and_wordings(rows, turns, data):
    index, asked = (
        [json.loads(line) for line in (data / f"objects/{name}.jsonl").read_bytes().splitlines()]
        for name in ("index", "questions")
    )
    files = {row["file"] for row in asked}
    held = {row["family"] for row in index if row["file"] in files or row["split"] == "test"}
    assert held.isdisjoint(row["family"] for row in rows)
    assert {words(row["question"]) for row in asked}.isdisjoint(words(t["question"]) for t in turns)


def test_number_records_agree_with_what_the_decoder_is_told():
    rng, verdicts = np.random.default_rng(0), Counter()
    for _ in range(150):
        size = np.exp(rng.normal(-1, 1.2) + rng.normal(0, 0.5, 3)).tolist()
        measured = {"capacity_l": 400 * np.prod(size), "tipping_degrees": rng.uniform(2, 80)}
        knobs = (PartLabel("knob"),) * rng.integers(1, 5)
        item = CorpusObject("a", "a", size=size, units="m", measured=measured, unplaced_parts=knobs)
        assert f" {len(knobs)} knob" in next(count_records(item, rng)).conclusion
        for record in measurement_records(item, rng):
            assert all(record.steps)
            lines = comparisons(record.question, item.measurements)
            if said := re.search(r" is (more|less) than |So it (fits|is too big)", record.steps[2]):
                assert (said[1] or said[2].removeprefix("is ")) in lines[0], record
                verdicts[record.conclusion.partition(",")[0]] += 1
    assert verdicts.keys() == {"Yes", "No"} and 0.4 < verdicts["Yes"] / verdicts.total() < 0.6
