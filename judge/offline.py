"""The scorer that needs no endpoint. It measures likeness to the reference, not truth."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..corpus.records import sentences
from .cases import REASONING_METRICS, Case, Verdict, mention

if TYPE_CHECKING:
    from ..model.heads.text_encoder import TextEncoder

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
#: About the cosine of two sentences on different objects.
_UNRELATED = 0.2
#: Embeddings hardly notice word order, so part of the likeness is words in common and in order.
_WORDING_WEIGHT = 0.25
_WRONG_NAME_FACTOR = 0.5
_CASES_AT_ONCE = 64
_VERB_PLACE = re.compile(r"\b(I|we|you|it|they|he|she|which|who) $", re.IGNORECASE)
_MODAL = re.compile(r"can(['\u2019]t| not| be| I| you)\b", re.IGNORECASE)

#: Texts of the reference, each with the pieces of the reply among which its best match is sought.
_Wanted = list[tuple[str, list[str]]]


class OfflineJudge:
    def __init__(self, text_encoder: str = DEFAULT_ENCODER) -> None:
        self.name = f"the offline scorer ({text_encoder})"
        self._encoder_name = text_encoder

    def score(self, cases: Sequence[Case]) -> list[Verdict]:
        verdicts = []
        for start in range(0, len(cases), _CASES_AT_ONCE):
            some = cases[start : start + _CASES_AT_ONCE]
            plans = [_comparisons(case) for case in some]
            pairs = (pair for plan in plans for wanted in plan.values() for pair in wanted)
            vectors = self._embed(text for own, pieces in pairs for text in (own, *pieces))
            for case, plan in zip(some, plans, strict=True):
                scores = {name: _score(case, name, plan[name], vectors) for name in plan}
                verdicts.append(Verdict(scores))
        return verdicts

    def classify(self, cases: Sequence[Case], labels: Sequence[str]) -> list[Verdict]:
        """The answer's class is the label that it names, or else the nearest."""
        labels = sorted({*labels, *(name for case in cases for name in case.names)})
        pattern = mention(labels)
        guesses = {c.answer: name for c in cases if (name := named_label(c.answer, pattern))}
        if vague := {c.answer for c in cases if c.label and c.answer.strip()} - guesses.keys():
            vectors = self._embed([*labels, *vague])
            table = np.stack([vectors[label] for label in labels])
            guesses |= {answer: labels[(table @ vectors[answer]).argmax()] for answer in vague}
        return [
            Verdict({"ACC": 100.0 * bool(mention(c.names).fullmatch(guesses.get(c.answer, "")))})
            if c.label
            else Verdict()
            for c in cases
        ]

    def caption(self, cases: Sequence[Case]) -> list[Verdict]:
        pairs = [(case.reference.conclusion, case.answer) for case in cases]
        vectors = self._embed(text for pair in pairs for text in pair)
        return [
            Verdict({"SIM": 100 * float(vectors[own] @ vectors[answer]) if answer.strip() else 0.0})
            for own, answer in pairs
        ]

    def _embed(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        # In order of length, so that batches need little padding.
        unique = sorted(set(texts), key=lambda text: (len(text), text))
        return dict(zip(unique, self._encoder(unique).numpy(), strict=True)) if unique else {}

    @cached_property
    def _encoder(self) -> "TextEncoder":
        from ..model.heads.text_encoder import TextEncoder

        return TextEncoder(self._encoder_name)


def named_label(answer: str, labels: re.Pattern[str]) -> str | None:
    """The first label that is not the verb after a pronoun, as in "I can" or "it stands"."""
    found = (m for m in labels.finditer(answer) if not _VERB_PLACE.search(answer[: m.start()]))
    return next((m[1] for m in found if not _MODAL.match(answer, m.start())), None)


def _comparisons(case: Case) -> dict[str, _Wanted]:
    """Replies are cut at sentences and never at lines, so that no style is favoured."""
    conclusion, answer = sentences(case.reference.conclusion), sentences(case.answer)
    plan = {
        "TRU": [(" ".join(conclusion), _runs(answer, len(answer)))],
        "COMP": [(sentence, _runs(answer, 1) + _runs(answer, 2)) for sentence in conclusion],
    }
    if case.reasoning is not None and case.reference.steps:
        for name, step in zip(REASONING_METRICS, case.reference.steps, strict=True):
            if step:
                plan[name] = [(step, _runs(sentences(case.reasoning), len(sentences(step))))]
    return plan


def _runs(pieces: list[str], length: int) -> list[str]:
    """Every `length` consecutive pieces, or all of them if there are fewer."""
    starts = range(max(len(pieces) - length, 0) + 1) if pieces else ()
    return [" ".join(pieces[start : start + length]) for start in starts]


def _score(case: Case, metric: str, wanted: _Wanted, vectors: dict[str, np.ndarray]) -> float:
    def likeness(own: str, piece: str) -> float:
        meaning = (float(vectors[own] @ vectors[piece]) - _UNRELATED) / (1 - _UNRELATED)
        words = (re.findall(r"\w+", text.lower()) for text in (own, piece))
        wording = SequenceMatcher(None, *words, autojunk=False).ratio()
        return (1 - _WORDING_WEIGHT) * min(max(meaning, 0), 1) + _WORDING_WEIGHT * wording

    best = [max((likeness(own, piece) for piece in pieces), default=0) for own, pieces in wanted]
    share = sum(best) / max(len(best), 1)
    if metric in ("TRU", "OBJ"):
        name, (own, pieces) = mention(case.names), wanted[0]
        if name.search(own) and not any(map(name.search, pieces)):
            share *= _WRONG_NAME_FACTOR
    return round(1 + 4 * share, 4)
