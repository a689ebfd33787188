"""3D-CoT records: three steps and a conclusion, stored once and written out in any style."""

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
