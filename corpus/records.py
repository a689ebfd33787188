"""3D-CoT records: three steps and a conclusion, stored once and written out in any style."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..common.reasoning import THINK_CLOSE, THINK_OPEN, Steps, join_reply


@dataclass(frozen=True)
class Record:
    question: str
    #: None where the source has no reasoning. Every style is then the conclusion alone.
    steps: Steps | None
    conclusion: str

    def text(self, style: str) -> str:
        return join_reply(self.steps or (), self.conclusion, style)


def tidy_record(question: str, steps: Sequence[str] | None, conclusion: str) -> Record:
    """A record that every style can be split back into: a line a step, one paragraph to conclude.

    Raises `ValueError` with the cause alone, such as "the conclusion is empty".
    """
    lines = [" ".join(step.split()) for step in steps or ()]
    conclusion = "\n".join(line.strip() for line in conclusion.splitlines() if line.strip())
    for name, text in ("question", question.strip()), ("conclusion", conclusion):
        if not text:
            raise ValueError(f"the {name} is empty")
    if re.search(f"{THINK_OPEN}|{THINK_CLOSE}", " ".join([*lines, conclusion])):
        raise ValueError(f"the text holds a {THINK_OPEN} marker")
    if re.search("[\ud800-\udfff]", " ".join([question, *lines, conclusion])):
        raise ValueError("the text is not valid Unicode")
    return Record(question.strip(), Steps(*lines) if any(lines) else None, conclusion)


def sentences(text: str) -> list[str]:
    return [piece for piece in re.split(r"(?<=[.!?]) ", " ".join(text.split())) if piece]
