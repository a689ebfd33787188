import json

import numpy as np
import pytest
from filelock import FileLock
from shapechat.corpus.annotate.prompt import Annotation, facts
from shapechat.corpus.objects import CorpusObject, QuantisedCloud
from shapechat.corpus.shards import shard_names
from shapechat.corpus.store import append_review, read_records

from .helpers import build_boxes, mock_endpoint, refusal, run, write_box

GOOD = {
    "recognition": "It is a plain box.",
    "function": "It holds small things.",
    "interaction": "Its flat top lifts off.",
    "conclusion": "Put things in it.",
}


def records(corpus):
    return [stored for shard in shard_names(corpus) for stored in read_records(corpus, shard)]


@pytest.fixture
def mock():
    with mock_endpoint(lambda _: GOOD) as server:
        yield server


def test_a_run_resumes_and_pays_only_for_what_is_missing(tmp_path, mock, capsys):
    corpus = build_boxes(tmp_path, ["bin", "crate", "tin", "vase"], "train")
    mock.script = [refusal(429, Retry_After="0.01")]
    mock.reply = lambda request: "junk" if "Kind: vase" in str(request) else GOOD
    assert run("corpus", "annotate", corpus, *mock.flags) == 1
    assert "1 unparsed: it holds no JSON object." in capsys.readouterr().err
    assert {(s.source, s.subset, s.review) for s in records(corpus)} == {("mock", "whole", None)}

    append_review(corpus, "train-0000", records(corpus)[0], None)
    (corpus / "replies.sqlite").unlink()
    mock.reply, mock.requests = lambda _: GOOD, []
    assert run("corpus", "annotate", corpus, *mock.flags) == 0
    assert (len(mock.requests), len(records(corpus))) == (1, 3)
    assert run("corpus", "annotate", corpus, *mock.flags, "--per-object", 2, "--limit", 3) == 0
    assert (len(mock.requests), len(records(corpus))) == (4, 6)
    capsys.readouterr()
    assert run("corpus", "status", corpus) == 0
    assert capsys.readouterr().out.split()[-7:] == ["train", "4", "6", "0", "0", "0", "1"]


def test_the_model_gets_facts_parts_and_views(tmp_path, mock):
    write_box(tmp_path / "in/a.off", (1, 2, 4))
    lid = {"name": "lid", "joint": "revolute", "box": [0, 0, 3.9, 1, 2, 4]}
    (tmp_path / "t.json").write_text(
        json.dumps([{"file": "a", "caption": "A bin", "parts": [lid]}])
    )
    corpus = tmp_path / "corpus"
    run("corpus", "build", tmp_path / "in", "--labels", tmp_path / "t.json", "--out", corpus)
    assert run("corpus", "annotate", corpus, *mock.flags, "--views", 2) == 0
    *pictures, text = mock.requests[0]["messages"][-1]["content"]
    assert [p["image_url"]["url"][:22] for p in pictures] == ["data:image/png;base64,"] * 2
    for fact in "Caption: A bin", "tall", "length 0.50, depth 0.25", "lid (turns on a hinge, high)":
        assert fact in text["text"]
    assert {s.subset: "lid" in s.record.question for s in records(corpus)} == {
        "whole": False,
        "parts": True,
    }


def test_the_colour_is_that_of_the_outside():
    ball = np.random.default_rng(0).normal(size=(6000, 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    points = np.hstack([ball * 0.8, np.full((6000, 3), 0.5)])
    points[:2000] = np.hstack([ball[:2000], np.tile([1, 0, 0], (2000, 1))])
    item = CorpusObject("a", "a", "ball", cloud=QuantisedCloud.of(points))
    assert "Main colour: red" in facts(item)


def test_only_a_key_meant_for_the_endpoint_is_sent(tmp_path, mock, monkeypatch):
    corpus = build_boxes(tmp_path, ["bin", "tin"])
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    monkeypatch.delenv("SHAPECHAT_ENDPOINT_KEY", raising=False)
    run("corpus", "annotate", corpus, *mock.flags, "--limit", 1)
    monkeypatch.setenv("SHAPECHAT_ENDPOINT_KEY", "ours\r\n")
    run("corpus", "annotate", corpus, *mock.flags)
    assert mock.keys == ["Bearer none", "Bearer ours"]


def test_nothing_is_sent_when_nothing_good_could_come_of_it(tmp_path, mock, capsys):
    corpus = build_boxes(tmp_path, [""])
    assert run("corpus", "annotate", corpus) == 1
    assert run("corpus", "annotate", corpus, *mock.flags) == 1
    assert run("corpus", "annotate", tmp_path, *mock.flags) == 1
    with FileLock(corpus / ".annotating"):
        assert run("corpus", "annotate", corpus, *mock.flags) == 1
    causes = "--endpoint-model", "need --views", "is not a corpus", "Another command"
    for cause, line in zip(causes, capsys.readouterr().err.splitlines(), strict=True):
        assert cause in line
    assert mock.requests == []


@pytest.mark.parametrize(
    "change",
    [
        {"function": "..."},
        {"function": GOOD["recognition"]},
        {"conclusion": " "},
        {"conclusion": "<think>Hm.</think> Yes."},
        {"conclusion": "The caption says that it is a box."},
        {"recognition": "It is a box with a length of 0.45."},
        {"interaction": ["Lift", "it", "up"]},
    ],
)
def test_a_poor_annotation_is_refused(change):
    with pytest.raises(ValueError, match=r"^\w[^\n]*$"):
        Annotation.from_reply(json.dumps(GOOD | change))
