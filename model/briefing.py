"""What the decoder is told in words: the `Observation`, and what the image models saw."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..geometry.comparisons import comparisons
from ..geometry.results import Measurements
from ..geometry.words import length_words, part_words, size_phrase, volume_words

#: A runner-up is named from this probability on, or from a quarter of the best one's.
_RIVAL, _MOST_RIVALS = 0.08, 2
_SURENESS = {0.9: "certain", 0.75: "sure", 0.6: "likely", 0.0: "unsure"}


@dataclass(frozen=True)
class Glance:
    """A vision-language model's short reply about one view."""

    text: str
    #: Of its first token.
    probability: float


@dataclass(frozen=True)
class Briefing:
    #: Kinds with their probabilities, best first.
    candidates: Sequence[tuple[str, float]]
    tags: Sequence[str]
    #: Width, depth and height, in the file's units.
    size: Sequence[float]
    measurements: Measurements
    #: A name for each part.
    parts: Sequence[str] = ()
    #: Of the best grasp, in metres.
    grasp_width: float | None = None
    description: str = ""
    printed: str = ""
    hint: str = ""

    def notes(self, sure_probability: float) -> str:
        """They stand before the first question."""
        measured, (size, width) = self.measurements, (self.measurements.size_m, self.grasp_width)
        capacity, volume, tilt = measured.capacity_l, measured.volume_l, measured.tipping_degrees
        lines = {
            "Kind": self._kind(sure_probability),
            "Hint": " ".join(self.hint.split()),
            "Tags": ", ".join(self.tags) or "uncoloured file",
            "Seen": self.description,
            "Text": self.printed,
            "Size": size_phrase(size, True)
            if size
            else f"units unknown; {size_phrase(self.size, False)}",
            "Volume": volume and volume_words(volume),
            "Capacity": capacity is not None and (volume_words(capacity) if capacity else "none"),
            "Tips at": tilt is not None and f"{tilt:.0f} degrees",
            "Grasp": size and width and length_words(width, size),
            "Parts": ", ".join(part_words(*each) for each in sorted(Counter(self.parts).items())),
        }
        return "".join(f"{name}: {words}\n" for name, words in lines.items() if words)

    def aside(self, question: str, glance: Glance | None) -> str:
        """What follows the latest question, and bears on it alone."""
        lines = comparisons(question, self.measurements)
        if glance:
            sureness = next(word for p, word in _SURENESS.items() if glance.probability >= p)
            lines.insert(0, f"Glance, {sureness}: {glance.text}")
        return "".join(f"\n{line}" for line in lines)

    def _kind(self, sure_probability: float) -> str:
        if not self.candidates:
            return ""
        (best, probability), *others = self.candidates
        if probability >= sure_probability:
            return best
        least = min(_RIVAL, probability / 4)
        rivals = [kind for kind, chance in others[:_MOST_RIVALS] if chance >= least]
        return f"unsure: {', '.join([best, *rivals])}"
