import subprocess
import sys
from dataclasses import replace

import pytest
from shapechat.common.reasoning import STYLES, Steps
from shapechat.corpus.objects import CorpusError
from shapechat.corpus.records import Record, tidy_record
from shapechat.corpus.store import (
    CorpusRecord,
    append_records,
    append_review,
    original_records,
    read_records,
)

FIRST = CorpusRecord("a", "whole", Record("Q?", Steps("One.", "Two.", "Thr\u00e9e."), "So."), "m")
SECOND = CorpusRecord("b", "parts", Record("Q?", None, "Thus."), "file.json", turn=1)


def test_a_record_without_steps_is_its_conclusion_in_every_style():
    assert {SECOND.record.text(style) for style in STYLES} == {"Thus."}


def test_the_conclusion_stays_the_last_paragraph():
    record = tidy_record("Q?", ["One.\n\nMore.", "Two.", ""], "So.\r\n\r\nAnd so.")
    assert record.text("unmarked").split("\n\n") == ["One. More. Two.", "So.\nAnd so."]


def test_reviews_apply_and_leave_the_originals(tmp_path):
    assert read_records(tmp_path, "s") == []
    append_records(tmp_path, "s", [FIRST, SECOND])
    assert read_records(tmp_path, "s") == [FIRST, SECOND]
    edit = replace(FIRST.record, conclusion="Better.")
    append_review(tmp_path, "s", FIRST, None)
    append_review(tmp_path, "s", FIRST, edit)
    append_review(tmp_path, "s", SECOND, None)
    assert read_records(tmp_path, "s") == [replace(FIRST, record=edit, review="edited")]
    assert list(original_records(tmp_path, "s")) == [FIRST, SECOND]


def test_a_rejected_turn_takes_the_rest_of_its_conversation(tmp_path):
    other = replace(FIRST, object="c")
    append_records(tmp_path, "s", [FIRST, SECOND, other])
    append_review(tmp_path, "s", FIRST, None)
    assert read_records(tmp_path, "s") == [other]


@pytest.mark.parametrize(("lost", "kept"), [(1, [FIRST, FIRST]), (20, [FIRST])])
def test_a_write_cut_short_costs_only_its_own_line(tmp_path, lost, kept):
    append_records(tmp_path, "s", [FIRST, FIRST])
    path = tmp_path / "records/s.jsonl"
    path.write_bytes(path.read_bytes()[:-lost])
    assert read_records(tmp_path, "s") == kept
    append_records(tmp_path, "s", [SECOND])
    assert read_records(tmp_path, "s") == [*kept, SECOND]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    append_records(tmp_path, "s", [FIRST, SECOND])
    path = tmp_path / "records/s.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert read_records(tmp_path, "s") == [FIRST, SECOND]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 2', "newer version"),
        ('"One.", ', "", "neither three strings nor null"),
        ('"whole"', '"all"', "subset is not whole or parts"),
        ('"question"', '"query"', "no 'question'"),
        ("}", "", "not a JSON object"),
    ],
)
def test_a_bad_line_is_named(tmp_path, old, new, cause):
    append_records(tmp_path, "s", [FIRST])
    path = tmp_path / "records/s.jsonl"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(CorpusError, match=f"line 1 of .*{cause}"):
        read_records(tmp_path, "s")


def test_training_can_read_records_without_the_heavy_libraries():
    script = "import sys, shapechat.corpus.store, shapechat.corpus.shards; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"gradio", "openai", "trimesh", "torch"}.isdisjoint(loaded)
