"""Writing conversations about an object, from what is seen of it and facts about its kind."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from ...common.reasoning import Steps
from ...shapes.colors import COLORS, PLAIN
from ..appearance import Appearance
from ..records import Record
from .kinds import UNKNOWN, known_kinds, read_table, unknown_kind

_T = TypeVar("_T")
_MOST_TURNS, _FOLLOW_UP_CHANCE = 5, 0.68
_CASUAL_CHANCE, _TYPO_CHANCE, _FRAMED_CHANCE = 0.25, 0.06, 0.3


@dataclass(frozen=True)
class Attributes:
    """What a reply may say of one object."""

    label: str
    appearance: Appearance
    #: The names of the parts found on it.
    parts: tuple[str, ...] = ()
    #: False when the label is only a guess.
    sure: bool = True
    #: Its width, depth and height, as the prompt states them.
    size: tuple[str, ...] = ("1", "1", "1")


def _pick(choices: Sequence[_T], rng: np.random.Generator) -> _T:
    return choices[int(rng.integers(len(choices)))]


def _with_article(phrase: str) -> str:
    vowel_sound = phrase[0] in "aeiou" and not phrase.startswith(("usb", "uri", "ute"))
    return f"{'an' if vowel_sound else 'a'} {phrase}"


def _listed(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def _fill(template: str, fields: dict[str, str]) -> str:
    """Fields may hold fields. Each sentence then gets its capital."""
    while "{" in template:
        template = template.format_map(fields)
    return re.sub(r"(^|[.!?] )([a-z])", lambda found: found[1] + found[2].upper(), template)


class Composer:
    def __init__(self, labels: Iterable[str], subset: str = "all", sizes: bool = True) -> None:
        """`subset` keeps only the questions on "whole" objects, or on their "parts"."""
        self._kinds = {label: unknown_kind(label) for label in labels} | known_kinds()
        self._labels, self._words = list(known_kinds()), read_table("phrases.toml")
        self._intents = [
            intent
            for intent in read_table("questions.toml").values()
            if subset in ("all", intent.get("subset", "whole")) and (sizes or "size" not in intent)
        ]

    def conversation(self, attributes: Attributes, rng: np.random.Generator) -> list[Record]:
        """One question or several, each on a different matter, worded as people type."""
        records, named = [], False
        for intent in self._choose(
            attributes, min(rng.geometric(1 - _FOLLOW_UP_CHANCE), _MOST_TURNS), rng
        ):
            if "pairs" in intent:
                record = self._aside(intent, rng)
            else:
                question = _pick(intent["questions"], rng)
                record, named = self._record(attributes, intent, question, named, rng), True
            records.append(replace(record, question=self._reword(record.question, rng)))
        return records

    def openings(
        self, attributes: Attributes, count: int, rng: np.random.Generator
    ) -> list[Record]:
        """First questions about the object that assume nothing of it, as they are listed."""
        records = []
        for intent in self._choose(attributes, len(self._intents), rng):
            if plain := [text for text in intent.get("questions", ()) if "{" not in text]:
                records.append(self._record(attributes, intent, _pick(plain, rng), False, rng))
            if len(records) == count:
                break
        return records

    def reply(self, attributes: Attributes, question: str) -> Record:
        """The template for a listed question, or a summary for any other. It is a baseline."""
        listed = (
            intent for intent in self._usable(attributes) if question in intent.get("questions", ())
        )
        intent = next(listed, read_table("questions.toml")["everything"])
        record = self._record(attributes, intent, "", False, np.random.default_rng(0))
        return replace(record, question=question)

    def _usable(self, attributes: Attributes) -> list[dict[str, Any]]:
        known = self._kinds[attributes.label].group != UNKNOWN
        return [intent for intent in self._intents if known or intent.get("needs") != "kind"]

    def _choose(
        self, attributes: Attributes, count: int, rng: np.random.Generator
    ) -> list[dict[str, Any]]:
        intents = self._usable(attributes)
        weights = np.array([intent["weight"] for intent in intents])
        chosen = rng.choice(len(intents), min(count, len(intents)), False, weights / weights.sum())
        return [intents[index] for index in chosen]

    def _record(
        self,
        attributes: Attributes,
        intent: dict[str, Any],
        question: str,
        named: bool,
        rng: np.random.Generator,
    ) -> Record:
        (fields, truths) = self._describe(attributes)
        (asked, right) = self._premises(intent, attributes, rng)
        fields, truths = fields | asked, truths | right
        steps = Steps(*(_fill(_case(step, truths), fields) for step in self._words["steps"]))
        frames = self._words["frames"][intent["needs"]]
        frame = frames["sure" if attributes.sure else "unsure"][named]
        answer = _fill(frame, fields | {"answer": _case(intent["answers"], truths)})
        return Record(_fill(question, fields), steps, answer)

    def _describe(self, attributes: Attributes) -> tuple[dict[str, str], set[str]]:
        """The phrases that fill a template, and the conditions that hold for this object."""
        kind, appearance, words = self._kinds[attributes.label], attributes.appearance, self._words
        colors = "mostly {color}" + " with some {accent}" * (
            appearance.accent not in (PLAIN, appearance.color)
        )
        fields = kind.facts | appearance._asdict()
        fields |= zip(("width", "depth", "height"), attributes.size, strict=True)
        fields |= {
            "noun": kind.noun,
            "a_noun": _with_article(kind.noun),
            "it": f"this {kind.noun}" if attributes.sure else "it",
            "coloring": "uncoloured" if appearance.color == PLAIN else colors,
            "stance": words["base"].get(appearance.base, "{base} {supports}"),
            "crown": words["top"][appearance.top],
            "parts": _listed([_with_article(part) for part in attributes.parts]),
            "motions": " ".join(self._motion(part) for part in attributes.parts),
        }
        if not attributes.sure:
            fields["supports"] = "supports"
        truths = {
            *kind.affords,
            *attributes.parts,
            appearance.balance,
            appearance.top,
            f"{appearance.base}_base",
        }
        flags = {
            "sure": attributes.sure,
            "parts": attributes.parts,
            "plain": appearance.color == PLAIN,
        }
        return fields, truths | {name for name, flag in flags.items() if flag}

    def _premises(
        self, intent: dict[str, Any], attributes: Attributes, rng: np.random.Generator
    ) -> tuple[dict[str, str], set[str]]:
        """A kind, colour and part for the question to name, and which of them are right."""
        kind, right = self._kinds[attributes.label], rng.random() < intent.get("true_share", 0.45)
        other = attributes.label
        while not right and self._kinds[other].group == kind.group:
            other = _pick(self._labels, rng)
        noun = self._kinds[other].noun
        if not right and rng.random() < 0.3:
            noun = _pick(self._words["strangers"], rng)
        own = attributes.appearance.color
        color = own if right and own != PLAIN else _pick(COLORS, rng)
        part = _pick(
            attributes.parts if right and attributes.parts else list(self._words["motion"]), rng
        )
        fields = {"that": noun, "a_that": _with_article(noun), "hue": color, "part": part}
        flags = {
            "that": right,
            "hue": color == own,
            "accent_hue": color == attributes.appearance.accent,
            "part": part in attributes.parts,
        }
        fields["motion"] = self._motion(part)
        return fields, {name for name, flag in flags.items() if flag}

    def _motion(self, part: str) -> str:
        return self._words["motion"].get(part, f"I was not taught how the {part} moves.")

    def _aside(self, intent: dict[str, Any], rng: np.random.Generator) -> Record:
        """A question that is not about the object, and its answer."""
        *questions, answer = _pick(intent["pairs"], rng)
        first, second = rng.integers(1, 10, 2)
        numbers = {"a": first, "b": second, "sum": first + second, "product": first * second}
        steps = Steps(self._words["aside"], "", "")
        return Record(_pick(questions, rng).format_map(numbers), steps, answer.format_map(numbers))

    def _reword(self, question: str, rng: np.random.Generator) -> str:
        """As people type: with a preamble, other words for "it", no capitals, or a slip."""
        if rng.random() < _FRAMED_CHANCE:
            thing = _pick(self._words["things"], rng)
            question = re.sub(r"\b(this object|this thing|it)\b", thing, question, count=1)
        if rng.random() < _FRAMED_CHANCE:
            question = _pick(self._words["preambles"], rng).format(question)
        if rng.random() < _CASUAL_CHANCE:
            question = question.lower().rstrip("?. ").replace("'", _pick(["'", ""], rng))
        if rng.random() < _TYPO_CHANCE and len(question) > 20 and not re.search(r"\d", question):
            slip = rng.integers(len(question))
            question = question[:slip] + question[slip + 1 :]
        return question


def _case(cases: dict[str, str], truths: set[str]) -> str:
    """The first case whose conditions all hold, or else "otherwise"."""
    return cases[next((name for name in cases if set(name.split()) <= truths), "otherwise")]
