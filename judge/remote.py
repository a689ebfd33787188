"""A language model behind an OpenAI-compatible endpoint as the judge."""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

from ..corpus.endpoint import Endpoint, say
from ..corpus.replies import Failure
from . import rubric
from .cases import CONCLUSION_METRICS, REASONING_METRICS, Case, Verdict, mention
from .offline import DEFAULT_ENCODER, OfflineJudge

_Form = TypeVar("_Form", bound=rubric.Reasoned)
#: What the judge is shown of a case, or the verdict if there is nothing to ask.
_Evidence = dict[str, Any] | Verdict


class EndpointJudge:
    def __init__(
        self, endpoint: Endpoint, *, closed_set: bool = False, text_encoder: str = DEFAULT_ENCODER
    ) -> None:
        """With `closed_set`, classifying picks one of the labels, and does not compare kinds."""
        settings = f"rubric {rubric.VERSION}" + ", closed set" * closed_set
        if text_encoder != DEFAULT_ENCODER:
            settings += f", SIM by {text_encoder}"
        self.name = f"{endpoint.model} ({settings})"
        self._endpoint, self._closed_set = endpoint, closed_set
        self._similarity = OfflineJudge(text_encoder)

    def score(self, cases: Sequence[Case]) -> list[Verdict]:
        """The layers are judged apart, so that reasoning cannot sway the score of an answer."""
        first = self._ask(rubric.CONCLUSION, rubric.ConclusionVerdict, cases, _conclusion)
        second = self._ask(rubric.REASONING, rubric.ReasoningVerdict, cases, _reasoning)
        return [a | b for a, b in zip(first, second, strict=True)]

    def classify(self, cases: Sequence[Case], labels: Sequence[str]) -> list[Verdict]:
        if self._closed_set:
            return self._ask(*rubric.closed_set(labels), cases, _description, _right_class)
        return self._ask(rubric.SAME_KIND, rubric.KindVerdict, cases, _kind, _same_kind)

    def caption(self, cases: Sequence[Case]) -> list[Verdict]:
        first = self._similarity.caption(cases)
        second = self._ask(rubric.CAPTION, rubric.CaptionVerdict, cases, _caption)
        return [a | b for a, b in zip(first, second, strict=True)]

    def _ask(
        self,
        instructions: str,
        form: type[_Form],
        cases: Sequence[Case],
        evidence: Callable[[Case], _Evidence],
        scores: Callable[[Case, _Form], dict[str, float]] | None = None,
    ) -> list[Verdict]:
        shown = [
            each if isinstance(each, Verdict) else json.dumps(each, ensure_ascii=False, indent=0)
            for each in map(evidence, cases)
        ]
        texts = dict.fromkeys(text for text in shown if isinstance(text, str))
        replies: dict[str, _Form | Failure] = {}

        def receive(text: str, reply: _Form | Failure) -> None:
            replies[text] = reply
            progress.update()

        def verdict(case: Case, text: str | Verdict) -> Verdict:
            if isinstance(text, Verdict):
                return text
            if isinstance(reply := replies[text], Failure):
                return Verdict(failures=(reply,))
            reasons = (reply.reason,) if reply.reason else ()
            return Verdict((scores or _as_given)(case, reply), reasons)

        with tqdm(total=len(texts), unit="verdict", disable=None, leave=False) as progress:
            requests = ((t, [say("system", instructions), say("user", t)]) for t in texts)
            self._endpoint.ask_all(requests, form, receive)
        return list(map(verdict, cases, shown))


def _against_reference(case: Case, candidate: str) -> dict[str, Any]:
    known = {
        "object": " or ".join(case.names),
        "question": case.reference.question,
        "reference_reasoning": " ".join(case.reference.steps or ()).strip(),
        "reference_answer": case.reference.conclusion,
    }
    # On one line, so that the judge cannot tell the styles apart.
    return {k: v for k, v in known.items() if v} | {"candidate": " ".join(candidate.split())}


def _conclusion(case: Case) -> _Evidence:
    if not case.answer.strip():
        return Verdict(dict.fromkeys(CONCLUSION_METRICS, 1.0))
    return _against_reference(case, case.answer)


def _reasoning(case: Case) -> _Evidence:
    if case.reasoning is None or not case.reference.steps:
        return Verdict()
    if not case.reasoning.strip():
        return Verdict(dict.fromkeys(REASONING_METRICS, 1.0))
    return _against_reference(case, case.reasoning)


def _kind(case: Case) -> _Evidence:
    if not case.answer.strip():
        return Verdict({"ACC": 0.0})
    reference = " or ".join(case.names) or case.reference.conclusion
    return {"reference": reference, "candidate": case.answer}


def _description(case: Case) -> _Evidence:
    if not case.label:
        return Verdict()
    return {"candidate": case.answer} if case.answer.strip() else Verdict({"ACC": 0.0})


def _caption(case: Case) -> _Evidence:
    if not case.answer.strip():
        return Verdict({"CAP": 0.0})
    return {"reference": case.reference.conclusion, "candidate": case.answer}


def _as_given(_: Case, reply: rubric.Reasoned) -> dict[str, float]:
    return {name.upper(): float(n) for name, n in reply.model_dump(exclude={"reason"}).items()}


def _same_kind(_: Case, reply: rubric.KindVerdict) -> dict[str, float]:
    return {"ACC": 100.0 * reply.same}


def _right_class(case: Case, reply: rubric.ClassVerdict) -> dict[str, float]:
    return {"ACC": 100.0 * bool(mention(case.names).fullmatch(reply.choice))}
