"""Means with bootstrap intervals, for one system or the difference between two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .cases import METRICS, Verdict

_RESAMPLES = 4000
#: Resampling fewer gives intervals that are far too narrow, so none is given.
LEAST_FAMILIES = 5


@dataclass(frozen=True)
class Summary:
    #: How many had a score.
    count: int
    mean: float
    #: The sample standard deviation; 0 for one score.
    deviation: float
    #: The mean's 95% percentile bootstrap interval.
    interval: tuple[float, float] | None

    @property
    def excludes_zero(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]

    def __str__(self) -> str:
        spread = f"{self.mean:.2f} ± {self.deviation:.2f}"
        return spread + (" [{:.2f}, {:.2f}]".format(*self.interval) if self.interval else "")


def summarise(
    verdicts: Sequence[Verdict], families: Sequence[str] | None = None
) -> dict[str, Summary]:
    """By metric. The verdicts of one family are not independent, so they are resampled together."""
    groups = np.arange(len(verdicts)) if families is None else np.array(families)
    if len(groups) != len(verdicts):
        raise ValueError("There must be one family for each verdict.")
    summaries = {}
    for metric in METRICS:
        if scored := [index for index, verdict in enumerate(verdicts) if metric in verdict.scores]:
            values = np.array([verdicts[index].scores[metric] for index in scored])
            deviation = float(values.std(ddof=1)) if len(values) > 1 else 0.0
            interval = _interval(values, groups[scored])
            summaries[metric] = Summary(len(values), float(values.mean()), deviation, interval)
    return summaries


def compare(
    first: Sequence[Verdict], second: Sequence[Verdict], families: Sequence[str] | None = None
) -> dict[str, Summary]:
    """`first` minus `second`, case by case, wherever both have a score."""
    differences = [
        Verdict({name: a.scores[name] - b.scores[name] for name in a.scores if name in b.scores})
        for a, b in zip(first, second, strict=True)
    ]
    return summarise(differences, families)


def _interval(values: np.ndarray, groups: np.ndarray) -> tuple[float, float] | None:
    numbers = np.unique(groups, return_inverse=True)[1]
    sums, sizes = np.bincount(numbers, values), np.bincount(numbers)
    if len(sizes) < LEAST_FAMILIES:
        return None
    rng, means = np.random.default_rng(0), []
    for _ in range(_RESAMPLES // 200):
        draws = rng.integers(len(sizes), size=(200, len(sizes)))
        means.append(sums[draws].sum(axis=1) / sizes[draws].sum(axis=1))
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)
