import json
import shutil
from collections import Counter

import numpy as np
import pytest
from shapechat.corpus.objects import CorpusError
from shapechat.corpus.records import Record
from shapechat.corpus.shards import (
    CloudReader,
    each_object,
    labelled_objects,
    shard_names,
    shard_splits,
)
from shapechat.corpus.store import CorpusRecord, append_records, append_review, read_records

from .helpers import build_boxes, run


def everything(corpus):
    return {o.id: CloudReader(corpus).load(o) for o in each_object(corpus, shard_names(corpus))}


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["a", "b", "held"], ["train", "train", "test"]),
        (["a", "held", "test-0", "validation"], ["train", "test", "test", "validation"]),
        (["generated-0", "test-0", "train-0"], ["generated", "test", "train"]),
    ],
)
def test_one_rule_gives_every_shard_its_split(corpus, tmp_path, names, splits):
    for name in names:
        for suffix in ".npz", ".jsonl":
            shutil.copy(corpus / f"seen{suffix}", tmp_path / f"{name}{suffix}")
    (tmp_path / "._a.jsonl").write_bytes(b"left by macOS")
    assert shard_splits(tmp_path, ["held"]) == dict(zip(names, splits, strict=True))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.replace("{", '{"format": 9, ', 1), "format 9"),
        (lambda text: text + "\n" + text, "twice"),
        (lambda text: text + '\n{"format": 1, "id', "line 7"),
        (lambda text: text.replace("seen/0", "other"), "no cloud for 'other'"),
    ],
)
def test_a_shard_that_cannot_be_read_whole_is_refused(corpus, tmp_path, spoil, cause):
    shutil.copy(corpus / "seen.npz", tmp_path)
    (tmp_path / "seen.jsonl").write_text(spoil((corpus / "seen.jsonl").read_text()))
    with pytest.raises(CorpusError, match=cause):
        labelled_objects(tmp_path, test_shards=[])


def test_compose_makes_a_whole_copy(tmp_path):
    source, out = build_boxes(tmp_path, ["box", "crate", "gizmo", "bin"] * 5), tmp_path / "out"
    for path in source.glob("*.jsonl"):
        rows = [json.loads(line) | {"caption": "Tall.", "author": "A"} for line in path.open()]
        rows[0]["label"] = None
        path.write_text("\n".join(map(json.dumps, rows)))
    before = everything(source)
    item = next(iter(before.values()))
    own = CorpusRecord(item.id, "whole", Record("Own?", None, "Yes."))
    append_records(source, item.shard, [own])
    append_review(source, item.shard, own, Record("Own?", None, "Edited."))

    assert run("corpus", "compose", source, "--out", out, "--generated", 3) == 0
    after = everything(out)
    assert len(after) == len(before) + 6
    for name, original in before.items():
        assert after[name].to_row() == original.to_row() and after[name].shard == original.shard
        assert np.array_equal(after[name].points, original.points)
    records = [record for shard in shard_names(out) for record in read_records(out, shard)]
    assert [(r.object, r.record.conclusion) for r in records if r.review] == [(item.id, "Edited.")]
    composed = Counter(record.object for record in records if record.source == "template")
    assert composed.keys() == {name for name, each in after.items() if each.label}
