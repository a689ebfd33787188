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
    steps: Steps
    conclusion: str

    def text(self, style: str) -> str:
        """The reply. The two reasoned styles have the same words, and differ only in markers."""
        reasoning = "\n".join(self.steps)
        return {
            "tagged": f"<think>\n{reasoning}\n</think>\n\n{self.conclusion}",
            "unmarked": f"{' '.join(self.steps)}\n\n{self.conclusion}",
            "none": self.conclusion,
        }[style]
