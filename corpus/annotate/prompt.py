"""What an annotating model is told about an object, and what it must send back."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from ...shapes.render.pictures import png_url
from ..appearance import measure_appearance
from ..endpoint import Messages, say
from ..objects import CorpusObject, PartLabel
from ..records import Record, tidy_record
from ..replies import Form
from ..views import object_views

WHOLE_QUESTIONS = (
    "What is this object, and what is it for?",
    "How would a person use this object?",
    "What can this object be used for?",
    "Describe this object and how to handle it.",
    "Why is this object shaped the way it is?",
    "What is this, and how do I use it?",
)
PART_QUESTIONS = (
    "How do I operate the {part}?",
    "What does the {part} do, and how does it move?",
    "What happens when I use the {part}?",
)

_INSTRUCTIONS = """\
You write training text for a model that sees only a 3D object's shape and colour. Given facts \
about an object and a question, reply with one JSON object that has these four strings, each of \
one or two sentences:
"recognition": what the object is, and which visible features show it.
"function": what it is for, and which design features make that possible.
"interaction": how its structure decides the way a person handles it, as cause and effect.
"conclusion": the answer to the question, complete without the other three.
Agree with the facts, and invent no colours or brands. The proportions have no unit, so never \
quote them. Write as if looking at the object: never mention the facts, a caption or pictures."""
_EXAMPLE_REQUEST = """\
Kind: stapler
Form: long
Proportions: length 1.00, depth 0.25, height 0.40
Main colour: black
Question: How would a person use this object?"""
_EXAMPLE = {
    "recognition": "This is a long black stapler, with an arm hinged above a flat base.",
    "function": "The arm holds staples and the base bends their ends, so it fastens paper.",
    "interaction": "Because the arm pivots at the back, pressing its front drives a staple down.",
    "conclusion": "Slide paper between the stapler's arm and base, then press the arm down.",
}
_MOTIONS = {"revolute": "turns on a hinge", "prismatic": "slides", "fixed": "does not move"}
#: Refusals, and words that give the prompt away.
_GIVEAWAY = re.compile(
    r"\b(as an AI|I(['\u2019]m| am) sorry|the (given |provided )?caption|(given|provided) facts"
    r"|(length|depth|height)( of| is)? [01]\.\d\d)\b",
    re.I,
)
_VIEW_SIDE = 336
_LEAST_WORDS, _MOST_WORDS = 3, 200
_MOST_KNOWN_ANSWERS = 3


class Annotation(Form):
    recognition: str
    function: str
    interaction: str
    conclusion: str

    def record(self, question: str) -> Record:
        steps = self.recognition, self.function, self.interaction
        return tidy_record(question, steps, self.conclusion)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.record("?")
        for name, text in self.model_dump().items():
            least = 1 if name == "conclusion" else _LEAST_WORDS
            if not least <= len(text.split()) <= _MOST_WORDS:
                raise ValueError(f"the {name} is not one or two sentences")
            if text.strip() in _EXAMPLE.values() or text.strip() in _INSTRUCTIONS:
                raise ValueError(f"the {name} is copied from the instructions")
            if found := _GIVEAWAY.search(text):
                raise ValueError(f"the {name} says {found[0]!r}")
        if len({self.recognition, self.function, self.interaction}) < 3:
            raise ValueError("two of the steps are the same")
        return self


def facts(item: CorpusObject) -> str:
    """What was given about an object, and what can be measured."""
    points = item.points
    size = np.array(item.size) if item.size else np.ptp(points[:, :3], axis=0)
    length, depth, height = np.array([max(size[:2]), min(size[:2]), size[2]]) / size.max()
    appearance = measure_appearance(points, item.has_color)
    lines = {
        "Kind": item.label,
        "Caption": item.caption,
        "Form": appearance.form,
        "Proportions": f"length {length:.2f}, depth {depth:.2f}, height {height:.2f}",
        "Main colour": appearance.color if item.has_color else "unknown",
        "Parts": "; ".join(_describe_parts(item.parts + item.unplaced_parts, points[:, 2])),
    }
    return "\n".join(f"{name}: {value}" for name, value in lines.items() if value)


def annotation_prompt(
    item: CorpusObject, question: str, known: Sequence[Record], views: int
) -> Messages:
    """`known` are earlier answers about the object, and `views` the number of pictures to send."""
    answers = [f"Known: {r.question} {r.conclusion}" for r in known[:_MOST_KNOWN_ANSWERS]]
    content: Any = "\n".join([facts(item), *answers, f"Question: {question}"])
    if views:
        urls = map(png_url, object_views(item, views, _VIEW_SIDE))
        pictures = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        content = [*pictures, {"type": "text", "text": content}]
    return [
        say("system", _INSTRUCTIONS),
        say("user", _EXAMPLE_REQUEST),
        say("assistant", json.dumps(_EXAMPLE)),
        say("user", content),
    ]


def _describe_parts(parts: Sequence[PartLabel], heights: np.ndarray) -> list[str]:
    """Such as "drawer x 2 (slides, low, halfway up)"."""
    levels: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    thirds = heights.min() + np.ptp(heights) * np.array([1, 2]) / 3
    for part in parts:
        level = ""
        if part.box is not None:
            third = int(np.searchsorted(thirds, part.box[:, 2].mean()))
            level = ("low", "halfway up", "high")[third]
        levels[part.name, part.joint].append(level)
    described = []
    for (name, joint), found in levels.items():
        notes = ", ".join(filter(None, [_MOTIONS.get(joint or ""), *dict.fromkeys(found)]))
        count = f" x {len(found)}" if len(found) > 1 else ""
        described.append(f"{name}{count} ({notes})" if notes else f"{name}{count}")
    return described
