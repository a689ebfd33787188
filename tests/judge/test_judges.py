from dataclasses import replace

import pytest
from shapechat.corpus.endpoint import Endpoint
from shapechat.judge.cases import Case
from shapechat.judge.check import check_judge
from shapechat.judge.offline import OfflineJudge
from shapechat.judge.remote import EndpointJudge
from shapechat.judge.statistics import summarise

from ..corpus.helpers import mock_endpoint, refusal
from .references import RECORDS, SAMPLES, strict_judge

MUG = RECORDS["mug"]
RIGHT = Case(MUG, "mug", "\n".join(MUG.steps), MUG.conclusion, synonyms=("cup",))
FULL_MARKS = dict.fromkeys(["TRU", "COMP", "OBJ", "FUNC", "INTER"], 5)


@pytest.fixture
def mock():
    with mock_endpoint(strict_judge) as server:
        yield server


@pytest.fixture
def remote(mock, tmp_path):
    return EndpointJudge(Endpoint(mock.url, "mock", tmp_path / "cache", concurrency=1))


@pytest.fixture(scope="module")
def offline():
    return OfflineJudge()


@pytest.fixture(params=["remote", "offline"])
def judge(request):
    return request.getfixturevalue(request.param)


def test_both_judges_treat_styles_and_gaps_alike(judge):
    cases = [
        RIGHT,
        replace(RIGHT, reasoning=" ".join(MUG.steps)),
        replace(RIGHT, reasoning=None),
        replace(RIGHT, reference=replace(MUG, steps=None)),
        replace(RIGHT, reasoning="", answer=" "),
    ]
    tagged, unmarked, direct, no_reference, empty = (v.scores for v in judge.score(cases))
    assert tagged == unmarked == pytest.approx(FULL_MARKS, abs=1e-3)
    assert direct == no_reference == pytest.approx({"TRU": 5, "COMP": 5}, abs=1e-3)
    assert empty == dict.fromkeys(FULL_MARKS, 1)


def test_both_judges_pass_the_check(judge):
    check = check_judge(judge, SAMPLES)
    assert (check.result, check.faults) == ("passed", [])
    assert list(check.gains) == ["swapped", "misnamed", "scrambled"]
    assert set(check.gains["misnamed"]) == {"TRU", "OBJ"}
    assert check_judge(judge, SAMPLES[:2]).result == "inconclusive"


@pytest.mark.parametrize("reply", [FULL_MARKS, "junk"])
def test_a_judge_that_cannot_tell_fails_the_check(mock, remote, reply):
    mock.reply = lambda _: reply
    assert check_judge(remote, SAMPLES[:2]).result == "failed"


def test_verdicts_are_cached_and_the_answer_is_judged_without_the_reasoning(mock, remote):
    mock.script = [refusal(429, Retry_After="0.01")]
    case = replace(RIGHT, reasoning="My own thoughts.")
    assert remote.score([case, case]) == remote.score([case]) * 2
    assert ["own thoughts" in str(request) for request in mock.requests] == [False, False, True]


@pytest.mark.parametrize("score", [0, 6, 4.5, True, None, "good"])
def test_a_verdict_off_the_scale_is_counted_and_never_scored(mock, remote, score):
    mock.script = [{"tru": score, "comp": 3}] * 2
    (verdict,) = remote.score([RIGHT])
    assert [failure.kind for failure in verdict.failures] == ["unparsed"]
    assert set(summarise([verdict])) == {"OBJ", "FUNC", "INTER"}


def test_closed_set_classification(mock, tmp_path):
    judge = EndpointJudge(Endpoint(mock.url, "m", tmp_path / "c", concurrency=1), closed_set=True)
    mock.script = [{"choice": choice} for choice in ("Cup", "car", "bucket", "bucket")]
    verdicts = judge.classify([replace(RIGHT, answer=text) for text in "abc"], ["car", "cup"])
    assert [verdict.scores for verdict in verdicts] == [{"ACC": 100}, {"ACC": 0}, {}]


def test_offline_classification(offline):
    answers = {"Two cups.": 100, "A car, not a mug.": 0, "It holds tea.": 100, "A sedan.": 0, "": 0}
    verdicts = offline.classify([replace(RIGHT, answer=text) for text in answers], list(RECORDS))
    assert [verdict.scores["ACC"] for verdict in verdicts] == list(answers.values())


def test_offline_scores_prefer_a_paraphrase_to_another_object(offline):
    answers = "A cup for warm beverages; pick it up by its handle.", RECORDS["hammer"].conclusion
    cases = [replace(RIGHT, reasoning=None, answer=text) for text in answers]
    for method, metric, gap in (offline.score, "TRU", 1), (offline.caption, "SIM", 20):
        near, far = method(cases)
        assert near.scores[metric] > far.scores[metric] + gap


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("I can see a chair.", "chair"),
        ("It stands on four legs, and can be a chair.", "chair"),
        ("This is a can. You can drink from it.", "can"),
        ("A can of paint beside a chair.", "can"),
    ],
)
def test_a_verb_is_not_taken_for_a_label(offline, answer, label):
    (verdict,) = offline.classify([Case(MUG, label, None, answer)], ["can", "chair", "stand"])
    assert verdict.scores == {"ACC": 100}
