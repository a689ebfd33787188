"""3D-CoT records: three steps and a conclusion, stored once and written out in any style."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

STYLES = ("tagged", "unmarked", "none")


class Steps(NamedTuple):
    recognition: str
    function: str
    interaction: str


@dataclass(frozen=True)
class Record:
    question: str
    #: None where the source has no reasoning. Every style is then the conclusion alone.
    steps: Steps | None
    conclusion: str

    def text(self, style: str) -> str:
        """The reply. The two reasoned styles have the same words, and differ only in markers."""
        steps = [step for step in self.steps or () if step]
        reasoning = "\n".join(steps)
        reply = {
            "tagged": f"<think>\n{reasoning}\n</think>\n\n{self.conclusion}",
            "unmarked": f"{' '.join(steps)}\n\n{self.conclusion}",
            "none": self.conclusion,
        }[style]
        return reply if steps else self.conclusion


def tidy_record(question: str, steps: Sequence[str] | None, conclusion: str) -> Record:
    """A record that every style can be split back into: a line a step, one paragraph to conclude.

    Raises `ValueError` with the cause alone, such as "the conclusion is empty".
    """
    lines = [" ".join(step.split()) for step in steps or ()]
    conclusion = "\n".join(line.strip() for line in conclusion.splitlines() if line.strip())
    for name, text in ("question", question.strip()), ("conclusion", conclusion):
        if not text:
            raise ValueError(f"the {name} is empty")
    if re.search("</?think>", " ".join([*lines, conclusion])):
        raise ValueError("the text holds a <think> marker")
    if re.search("[\ud800-\udfff]", " ".join([question, *lines, conclusion])):
        raise ValueError("the text is not valid Unicode")
    return Record(question.strip(), Steps(*lines) if any(lines) else None, conclusion)


def sentences(text: str) -> list[str]:
    return [piece for piece in re.split(r"(?<=[.!?]) ", " ".join(text.split())) if piece]
