import json
import shutil
from dataclasses import replace

import pytest
from shapechat.corpus.store import CorpusRecord, append_records, append_review
from shapechat.judge.check import JudgeCheck
from shapechat.judge.page import write_report
from shapechat.judge.report import Report
from shapechat.judge.samples import prompt_samples, record_samples

from ..corpus.helpers import build_boxes, mock_endpoint, run
from .references import RECORDS, strict_judge


@pytest.fixture
def annotated(tmp_path):
    corpus = build_boxes(tmp_path, RECORDS, "test")
    stored = [CorpusRecord(f"{n}.off", "whole", r) for n, r in enumerate(RECORDS.values())]
    lid = replace(stored[0], subset="parts", record=replace(stored[0].record, question="<i>Lid?"))
    append_records(corpus, "test-0000", [*stored, lid])
    return corpus


def test_samples_spread_over_objects_and_skip_rejected_records_and_follow_ups(annotated):
    extra = [
        CorpusRecord("0.off", "whole", replace(RECORDS["chair"], question=f"{n}?"), turn=n // 3)
        for n in range(4)
    ]
    append_records(annotated, "test-0000", extra)
    append_review(annotated, "test-0000", extra[0], None)
    assert len({sample.item.id for sample in record_samples(annotated, "whole", limit=6)}) == 6
    questions = {sample.record.question for sample in record_samples(annotated, "whole")}
    assert questions == {"What is this for?", "1?", "2?"}
    assert len(prompt_samples(annotated, "classify", limit=4)) == 8
    assert prompt_samples(annotated, "caption") == []


def test_a_model_is_scored_and_compared_with_an_earlier_report(
    annotated, tiny_model, tmp_path, capsys
):
    command = "eval", annotated, "--model", tiny_model, "--engine", "local", "--max-tokens", 4
    command += "--dtype", "float32", "--no-reasoning"
    first, second = tmp_path / "first", tmp_path / "second"
    with mock_endpoint(strict_judge) as mock:
        assert run(*command, *mock.flags, "--out", first) == 0
        paid = len(mock.requests)
        assert run(*command, *mock.flags, "--out", second, "--against", first) == 0
        named = shutil.copytree(first, tmp_path / "shuffled")
        assert run(*command, *mock.flags, "--out", tmp_path / "third", "--against", named) == 0
        assert len(mock.requests) == paid
    rows = json.loads((tmp_path / "third/report.json").read_text())["tasks"]["whole"]["summary"]
    assert list(rows)[2:] == ["model - shuffled", "model - shuffled (report)"]
    assert "Judge check: passed." in capsys.readouterr().out

    report = json.loads((second / "report.json").read_text())
    assert list(report["tasks"]) == ["whole", "parts", "classify"]
    whole = report["tasks"]["whole"]["summary"]
    assert list(whole) == ["model", "shuffled clouds", "model - shuffled", "model - first"]
    assert whole["model"]["TRU"] == {"count": 6, "mean": 1, "deviation": 0, "interval": [1, 1]}
    assert whole["model - first"]["COMP"]["count"] == 6
    page = (second / "report.html").read_text()
    assert "&lt;script&gt;" in page and "&lt;i&gt;Lid" in page and "<script" not in page
    about = {"Corpus": annotated, "Split": "test", "Seed": 0, "Reasons first": "no"}
    assert all(f"<dt>{name}</dt><dd>{value}</dd>" in page for name, value in about.items())
    assert report["date"][:10] in page and "Truthfulness" in page and '"alert"' not in page

    assert run(*command, "--out", second, "--against", first) == 1
    assert "judges cannot be compared" in capsys.readouterr().err
    assert run(*command, "--out", second, "--check-only") == 1
    assert (second / "report.html").read_text() == page


def test_without_an_endpoint_the_report_says_so(annotated, tmp_path, capsys):
    assert run("eval", annotated, "--check-only", "--check", 2, "--out", tmp_path / "r") == 0
    for text in capsys.readouterr().out, (tmp_path / "r/report.html").read_text():
        assert "offline scorer" in text and "No endpoint was named" in text


def test_a_failed_judge_check_heads_the_report(tmp_path):
    check = JudgeCheck("failed", {}, {}, ["It failed to score 9 of 9 replies."], [])
    write_report(Report({"model": None, "judge": "a judge"}, {}, check), tmp_path)
    head = (tmp_path / "report.html").read_text().partition("<h2>")[0]
    assert 'role="alert"' in head and "9 of 9" in head


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tasks", "caption"], "nothing to score"),
        (["--tasks", "wholes"], "not a task"),
        (["--split", "validation"], "no validation shard"),
        (["--endpoint-model", "m"], "both --endpoint and"),
    ],
)
def test_a_mistake_gets_one_sentence(annotated, tmp_path, capsys, flags, cause):
    assert run("eval", annotated, "--out", tmp_path / "r", *flags) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
