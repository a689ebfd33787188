"""What a judge is given, and what it gives back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..corpus.records import Record
from ..corpus.replies import Failure

#: The paper's scores, each from 1 to 5. The reasoning's are in the order of a record's steps.
CONCLUSION_METRICS = ("TRU", "COMP")
REASONING_METRICS = ("OBJ", "FUNC", "INTER")
#: The rest are PointLLM's, each from 0 to 100: accuracy, caption coverage and caption similarity.
METRICS = (*CONCLUSION_METRICS, *REASONING_METRICS, "ACC", "CAP", "SIM")


@dataclass(frozen=True)
class Case:
    """A system's reply to the question of a reference record."""

    reference: Record
    #: What the object is, if that is known.
    label: str | None
    #: None for a system that does not reason, which gets no OBJ, FUNC or INTER. Empty scores 1.
    reasoning: str | None
    answer: str
    #: Other names that count as the label.
    synonyms: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.label, *self.synonyms])) if self.label else ()


@dataclass(frozen=True)
class Verdict:
    #: By metric. One that does not apply, or that the judge failed to give, is absent.
    scores: dict[str, float] = field(default_factory=dict)
    #: The judge's own words.
    reasons: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()

    def __or__(self, other: "Verdict") -> "Verdict":
        return Verdict(
            self.scores | other.scores, self.reasons + other.reasons, self.failures + other.failures
        )


class Judge(Protocol):
    """Each method gives a verdict for each case, in order."""

    #: Scores can be compared only between judges of one name.
    name: str

    def score(self, cases: Sequence[Case]) -> list[Verdict]:
        """TRU and COMP, and OBJ, FUNC and INTER where both the case and its reference reason."""
        ...

    def classify(self, cases: Sequence[Case], labels: Sequence[str]) -> list[Verdict]:
        """ACC: 100 if the answer names the right kind of object, of the `labels`, and else 0."""
        ...

    def caption(self, cases: Sequence[Case]) -> list[Verdict]:
        """SIM, and from a language model CAP, against the reference's conclusion."""
        ...


def mention(names: Sequence[str]) -> re.Pattern[str]:
    """Matches any of `names` or its plural as whole words, the longest name first."""
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<!\w)({choices})(?:e?s)?(?!\w)", re.IGNORECASE)
