"""Whether a judge can be trusted at all: right replies must outscore spoilt ones."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ..corpus.records import Record
from ..corpus.replies import Failure
from .cases import Case, Judge, Verdict, mention
from .samples import Sample, mismatches
from .statistics import Summary, compare, summarise

#: The least that a right reply must gain over a spoilt one, on average, on the scale of 1 to 5.
MARGIN = 0.5
_MOST_FAILED_SHARE = 0.2


@dataclass(frozen=True)
class JudgeCheck:
    #: "inconclusive" if nothing failed, but there were too few families for intervals.
    result: Literal["passed", "failed", "inconclusive"]
    #: The scores of the references themselves.
    right: dict[str, Summary]
    #: For each way of spoiling them, the right reply's score minus the spoilt one's.
    gains: dict[str, dict[str, Summary]]
    #: Why it failed, a sentence each.
    faults: list[str]
    failures: list[Failure]


def check_judge(judge: Judge, samples: Sequence[Sample], seed: int = 0) -> JudgeCheck:
    rng = random.Random(seed)
    others: Sequence[Sample | None] = mismatches(samples, seed) or [None] * len(samples)
    variants = [_variants(*pair, rng) for pair in zip(samples, others, strict=True)]
    cases = list(dict.fromkeys(case for each in variants for case in each.values()))
    verdicts = dict(zip(cases, judge.score(cases), strict=True))

    def column(name: str) -> list[Verdict]:
        return [verdicts[each[name]] if name in each else Verdict() for each in variants]

    families, right, gains, faults = [sample.family for sample in samples], column("right"), {}, []
    for name in "swapped", "misnamed", "scrambled":
        spoilt = column(name)
        if name == "misnamed":
            spoilt = list(map(_where_misnamed, samples, spoilt))
        if gain := compare(right, spoilt, families):
            gains[name] = gain
        weak = [
            metric
            for metric, each in gain.items()
            if each.mean < MARGIN or (each.interval and not each.excludes_zero)
        ]
        if weak:
            faults.append(f"Right replies do not outscore {name} ones on {', '.join(weak)}.")
    failed = sum(bool(verdict.failures) for verdict in verdicts.values())
    if failed > _MOST_FAILED_SHARE * len(cases):
        faults.append(f"It failed to score {failed} of {len(cases)} replies.")
    sure = any(each.interval for each in gains.get("swapped", {}).values())
    return JudgeCheck(
        "failed" if faults else "passed" if sure else "inconclusive",
        summarise(right, families),
        gains,
        faults,
        [failure for verdict in verdicts.values() for failure in verdict.failures],
    )


def _variants(sample: Sample, other: Sample | None, rng: random.Random) -> dict[str, Case]:
    """The reference itself, then scrambled, swapped for `other`'s, and with `other`'s name."""

    def texts(record: Record) -> tuple[str | None, str]:
        return " ".join(record.steps) if record.steps else None, record.conclusion

    def scramble(text: str) -> str:
        return " ".join(rng.sample(words := text.split(), len(words)))

    reasoning, answer = texts(sample.record)
    right = sample.case(reasoning, answer)
    variants = {"scrambled": sample.case(reasoning and scramble(reasoning), scramble(answer))}
    if other:
        variants["swapped"] = sample.case(*texts(other.record))
        if (wrong := other.item.label) and wrong not in right.names:
            rename = partial(mention(right.names).sub, lambda _: wrong)
            variants["misnamed"] = sample.case(reasoning and rename(reasoning), rename(answer))
    return {"right": right} | {name: case for name, case in variants.items() if case != right}


def _where_misnamed(sample: Sample, verdict: Verdict) -> Verdict:
    """Only the scores of texts that name the object, since the others were not changed."""
    name, record = mention(sample.case(None, "").names), sample.record
    texts = {"TRU": record.conclusion, "OBJ": record.steps.recognition if record.steps else ""}
    return Verdict({m: s for m, s in verdict.scores.items() if name.search(texts.get(m, ""))})
