"""A model's whole evaluation on a corpus: its tasks, their controls and their scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ..corpus.objects import CorpusError
from ..corpus.store import SUBSETS
from ..serve.messages import Options
from .answers import answer
from .cases import Case, Judge, Verdict
from .samples import Sample, prompt_samples, record_samples, shuffled

if TYPE_CHECKING:
    from ..serve.chat import ChatService

TASKS = (*SUBSETS, "classify", "caption")


@dataclass(frozen=True)
class Result:
    """One task. The lists are in step."""

    samples: list[Sample]
    cases: list[Case]
    verdicts: list[Verdict]
    #: With shuffled clouds. Empty if the control was not run.
    control: list[Verdict]


def read_tasks(
    corpus: Path, tasks: Collection[str], *, split: str, limit: int, seed: int
) -> dict[str, list[Sample]]:
    """The samples of each of `tasks` for which the corpus has any."""
    found = {}
    for task in filter(tasks.__contains__, TASKS):
        read = record_samples if task in SUBSETS else prompt_samples
        if samples := read(corpus, task, split=split, limit=limit, seed=seed):
            found[task] = samples
    if not found:
        raise CorpusError(
            f"The {split} split of {corpus} has nothing to score for {', '.join(tasks)}; "
            "run shapechat corpus annotate."
        )
    return found


def evaluate(
    service: "ChatService",
    judge: Judge,
    tasks: dict[str, list[Sample]],
    labels: Sequence[str],
    *,
    options: Options | None = None,
    control: bool = True,
    seed: int = 0,
) -> dict[str, Result]:
    asked = {
        task: samples + (shuffled(samples, seed) if control else [])
        for task, samples in tasks.items()
    }
    answers = iter(answer(service, [s for samples in asked.values() for s in samples], options))
    results = {}
    for task, samples in tasks.items():
        cases = list(islice(answers, len(asked[task])))
        if task == "classify":
            verdicts = judge.classify(cases, labels)
        else:
            verdicts = judge.caption(cases) if task == "caption" else judge.score(cases)
        count = len(samples)
        results[task] = Result(samples, cases[:count], verdicts[:count], verdicts[count:])
    return results
