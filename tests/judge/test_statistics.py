from dataclasses import replace

import numpy as np
import pytest
from shapechat.judge.cases import Verdict
from shapechat.judge.samples import shuffled
from shapechat.judge.statistics import compare, summarise

from .references import SAMPLES

SCORES = np.random.default_rng(0).integers(1, 6, 400)


def verdicts(scores):
    return [Verdict({"TRU": float(score)}) for score in scores]


def test_the_interval_agrees_with_the_normal_one():
    summary = summarise([*verdicts(SCORES), Verdict()])["TRU"]
    assert (summary.count, summary.mean, summary.deviation) == pytest.approx(
        (400, SCORES.mean(), SCORES.std(ddof=1))
    )
    half = 1.96 * SCORES.std() / 20
    assert summary.interval == pytest.approx((summary.mean - half, summary.mean + half), abs=0.015)


def test_copies_within_a_family_do_not_narrow_the_interval():
    families = [f"{n:03}" for n in range(400)]
    once, thrice = (summarise(verdicts(SCORES) * n, families * n)["TRU"] for n in (1, 3))
    assert thrice.interval == pytest.approx(once.interval)
    assert summarise(verdicts(SCORES), ["a", "b"] * 200)["TRU"].interval is None


def test_differences_are_paired():
    gain = compare(verdicts(SCORES + 0.05), [Verdict(), *verdicts(SCORES[1:])])["TRU"]
    assert (gain.count, gain.mean, gain.excludes_zero) == (399, pytest.approx(0.05), True)
    assert not compare(verdicts(SCORES), verdicts(SCORES[::-1]))["TRU"].excludes_zero


def test_the_control_shows_another_kind_of_object():
    chairs = (replace(SAMPLES[0].item, family=str(n)) for n in range(5))
    samples = [*SAMPLES[:2], *(replace(SAMPLES[0], item=chair) for chair in chairs)]
    for sample, control in zip(samples, shuffled(samples), strict=True):
        assert control.record == sample.record
        assert control.item.cloud is not sample.item.cloud
    assert shuffled(SAMPLES[:1]) == []
