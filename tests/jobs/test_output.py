import csv
import json

import pytest
from shapechat.jobs.output import open_output
from shapechat.serve import RequestError

JOB = "tiny:0123", {"question": "What?"}
RESULTS = [{"file": "é\n.ply", "answer": "A mug.", "digest": "d"}, {"file": "b", "error": "No."}]


def finish(path):
    with open_output(path, *JOB) as output, output.appending() as append:
        for result in RESULTS:
            if result["file"] not in output.listed:
                append(result)
        assert output.recall("d") == {"answer": "A mug."}
    return path.read_bytes()


def test_an_output_cut_at_any_byte_ends_the_same(out, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    whole = finish(out)
    for length in range(len(whole) + 1):
        out.write_bytes(whole[:length])
        assert finish(out) == whole
    out.write_bytes(whole[: whole.index(b"\n") + 4] + bytes(50))
    assert finish(out) == whole


@pytest.mark.parametrize(
    "content", [b"notes", b"notes\n", b'{"model": "x"}', b"[1]\n", bytes(9), b"\xff\xfe\n"]
)
@pytest.mark.parametrize("after_a_job", [False, True])
def test_what_the_job_did_not_write_is_never_dropped(out, content, after_a_job):
    content = finish(out) + content + b"." if after_a_job else content
    out.write_bytes(content)
    with pytest.raises(RequestError, match="not from a job that can resume"):
        finish(out)
    assert out.read_bytes() == content


def test_a_link_to_an_output_shares_its_lock(out, tmp_path):
    (tmp_path / "link").symlink_to(out)
    with open_output(out, *JOB), pytest.raises(RequestError, match="Another job"):
        finish(tmp_path / "link")


def test_csv_has_the_measurements_and_leaves_the_unknown_empty(run, out, tmp_path):
    measured = {"size_m": [0.1, 0.2, 0.3], "volume_l": None, "capacity_l": 0.0}
    parts = [{"name": "lid", "box": [-1, 0, 0, 1, 1, 1], "score": 0.5, "joint": None}]
    new = {"units": "cm", "measurements": measured, "parts": parts, "notes": ["A.", "B."]}
    found = [{"file": "a", "answer": ""} | fields for fields in (new, {})]
    out.write_text("".join(json.dumps(line) + "\n" for line in found))
    table = tmp_path / "out.csv"
    assert run("csv", out, "--out", table).status == 0
    with table.open(encoding="utf-8-sig", newline="") as file:
        first, old = csv.DictReader(file)
    names = "units", "height_m", "volume_l", "capacity_l", "notes"
    assert [first[name] for name in names] == ["cm", "0.3", "", "0.0", "A. B."]
    assert json.loads(first["parts"]) == parts and not any(old[name] for name in names)


def test_csv_keeps_formulas_as_text(run, refused, out, tmp_path):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " \n=1", "\uff1d1"]
    best = [{"label": "=mug", "probability": 0.5}]
    found = [{"file": text, "answer": text, "candidates": best} for text in formulas]
    found.append({"file": 'a,"\n\udce9é', "error": "No.", "settings": {"question": "What?"}})
    out.write_text("".join(json.dumps(line) + "\n" for line in found) + '{"model": "to')
    table = tmp_path / "out.csv"
    assert run("csv", out, "--out", table).status == 0
    with table.open(encoding="utf-8-sig", newline="") as file:
        *rows, last = csv.DictReader(file)
    cells = [(row["file"], row["answer"], row["label"], row["probability"]) for row in rows]
    assert cells == [(f"'{text}", f"'{text}", "'=mug", "0.5") for text in formulas]
    assert (last["file"], last["error"], last["question"]) == ('a,"\n\\udce9é', "No.", "What?")

    written = table.read_bytes()
    refused(run("csv", out, "--out", table), "exists")
    assert table.read_bytes() == written
    refused(run("csv", table, "--out", tmp_path / "again.csv"), "Line 1")
    assert not (tmp_path / "again.csv").exists()
