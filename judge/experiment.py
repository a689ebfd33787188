"""The paper's experiment: decoders by styles, and transfer between whole objects and parts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ..common.reasoning import STYLES
from ..corpus.shards import shard_splits
from ..corpus.store import SUBSETS
from ..serve.chat import ChatService
from ..serve.messages import Options
from ..train.recipe import Recipe
from ..train.run import run_recipe
from ..train.stages import RecipeError, RecordStage
from .answers import answer
from .cases import CONCLUSION_METRICS, REASONING_METRICS, Judge, Verdict
from .samples import Sample, record_samples, shuffled
from .statistics import Summary, compare, summarise

#: The style in which transfer is measured, and from which the others' differences are taken.
_MAIN_STYLE = "tagged"
_SPLITS = {"test": "test objects", "generated": "generated objects"}
_METRICS = (*CONCLUSION_METRICS, *REASONING_METRICS)


class Test(NamedTuple):
    split: str
    subset: str


#: For one decoder: each test's verdicts, by the name of the row.
Scores = dict[Test, dict[str, list[Verdict]]]


def read_tests(corpus: Path, limit: int, seed: int) -> dict[Test, list[Sample]]:
    splits = set(shard_splits(corpus).values())
    tests = (Test(split, subset) for split in _SPLITS if split in splits for subset in SUBSETS)
    found = {
        t: record_samples(corpus, t.subset, split=t.split, limit=limit, seed=seed) for t in tests
    }
    if not found.get(Test("test", "whole")):
        raise RecipeError(f"{corpus} has no test records about whole objects.")
    return {test: samples for test, samples in found.items() if samples}


def run_experiment(
    recipe: Recipe,
    corpus: Path,
    out: Path,
    tests: dict[Test, list[Sample]],
    judge: Judge,
    options: Options,
    open_model: Callable[[Path], AbstractContextManager[ChatService]],
) -> Scores:
    """Train the cells that `out` lacks, and score them all."""
    scores: Scores = {test: {} for test in tests}
    subsets = [subset for subset in SUBSETS if Test("test", subset) in tests]
    for style, subset, model in _train_cells(recipe, corpus, out, subsets):
        asked: dict[tuple[Test, str], list[Sample]] = {}
        for test, samples in tests.items():
            if style == _MAIN_STYLE or test.subset == subset:
                asked[test, _row(style, subset)] = samples
            if (style, subset) == (_MAIN_STYLE, test.subset) and (mixed := shuffled(samples)):
                asked[test, f"{_row(style, subset)}, clouds shuffled"] = mixed
        with open_model(model) as service:
            every = [each for samples in asked.values() for each in samples]
            cases = iter(answer(service, every, options))
            for (test, row), samples in asked.items():
                scores[test][row] = judge.score([next(cases) for _ in samples])
    return scores


def _row(style: str, subset: str) -> str:
    return f"{style}, trained on {subset}"


def _train_cells(
    recipe: Recipe, corpus: Path, out: Path, subsets: Sequence[str]
) -> Iterator[tuple[str, str, Path]]:
    """Leading stages that see no records are the same for every cell, so they run once."""
    shared = list(takewhile(lambda stage: not isinstance(stage, RecordStage), recipe.stages))
    if not (rest := recipe.stages[len(shared) :]):
        raise RecipeError("The experiment needs a recipe with a stage that has records = true.")
    if shared:
        start = run_recipe(replace(recipe, stages=shared), corpus, out / "shared")
        recipe = replace(
            recipe, stages=rest, start=str(start), decoder=None, encoder=None, tower={}
        )
    for subset in subsets:
        for style in STYLES if subset == "whole" else [_MAIN_STYLE]:
            cell = replace(recipe, style=style, subset=subset)
            yield style, subset, run_recipe(cell, corpus, out / f"{style}-{subset}")


def tabulate(scores: Scores, tests: dict[Test, list[Sample]]) -> str:
    """Markdown: each row's scores, then its paired difference from the main style's row."""
    lines = []
    for test, rows in scores.items():
        families, main = [s.family for s in tests[test]], _row(_MAIN_STYLE, test.subset)
        lines += [
            f"### {test.subset.capitalize()}: {len(families)} questions on {_SPLITS[test.split]}",
            "",
        ]
        lines += [f"| | {' | '.join(_METRICS)} |", "|---" * (len(_METRICS) + 1) + "|"]
        lines += [_line(row, summarise(verdicts, families)) for row, verdicts in rows.items()]
        for row in [row for row in rows if row != main] if main in rows else ():
            lines.append(_line(f"({row}) minus ({main})", compare(rows[row], rows[main], families)))
        if failed := sum(len(v.failures) for verdicts in rows.values() for v in verdicts):
            lines += ["", f"{failed} verdicts could not be read, and have no score."]
        lines.append("")
    return "\n".join(lines)


def _line(name: str, summaries: dict[str, Summary]) -> str:
    return f"| {name} | {' | '.join(str(summaries.get(metric, '')) for metric in _METRICS)} |"
