"""Writing records for a labelled object, from facts about its kind and its measured appearance."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .appearance import PLAIN
from .objects import CorpusError
from .records import Record, Steps

_STEPS = Steps(
    recognition=(
        "It is {form} and {coloring_short}, with {likeness}the typical {label} outline: {features}."
    ),
    function="With these features it {role}.",
    interaction="Because {cause}, you {use}.",
)
_FOLLOW_UP_CHANCE = 0.4
_CASUAL_CHANCE = 0.15


def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def _with_article(phrase: str) -> str:
    vowel_sound = phrase[0] in "aeiou" and not phrase.startswith(("usb", "uri", "ute"))
    return f"{'an' if vowel_sound else 'a'} {phrase}"


class Composer:
    def __init__(self, labels: Iterable[str]) -> None:
        table = _table("kinds.toml")
        self._nouns: dict[str, str] = table["nouns"]
        self._kinds = {
            label: dict(zip(("features", "role", "cause", "use"), facts, strict=True))
            for names, facts in table["kinds"].items()
            for label in names.split(", ")
        }
        if unknown := sorted(set(labels) - self._kinds.keys()):
            raise CorpusError(f"corpus/kinds.toml has no entry for the label {unknown[0]!r}.")
        self._intents = list(_table("questions.toml").values())
        weights = np.array([intent["weight"] for intent in self._intents])
        self._chances = weights / weights.sum()

    def conversation(
        self, label: str, color: str, form: str, rng: np.random.Generator, *, sure: bool = True
    ) -> list[Record]:
        """One to three questions about an object, each on a different matter."""
        fields = self._fields(label, color, form) | {
            "likeness": "" if sure else "only a loose likeness to "
        }
        steps = Steps(*(step.format_map(fields) for step in _STEPS))
        turns = min(rng.geometric(1 - _FOLLOW_UP_CHANCE), 3)
        records: list[Record] = []
        for index in rng.choice(len(self._intents), turns, replace=False, p=self._chances):
            intent = self._intents[index]
            question = str(rng.choice(intent["questions"]))
            if rng.random() < _CASUAL_CHANCE:
                question = question.lower().rstrip("?. ")
            answer = intent["answer"] if records else intent.get("first", intent["answer"])
            records.append(
                Record(question, steps, (answer if sure else intent["unsure"]).format_map(fields))
            )
        return records

    def _fields(self, label: str, color: str, form: str) -> dict[str, str]:
        noun, plain = self._nouns.get(label, label), color == PLAIN
        fields = self._kinds[label] | {
            "label": label,
            "form": form,
            "noun": noun,
            "a_noun": _with_article(noun),
            "a_described": _with_article(f"{form} {noun}" if plain else f"{form}, {color} {noun}"),
            "coloring": "has no colour data" if plain else f"is mostly {color}",
            "coloring_short": "uncoloured" if plain else f"mostly {color}",
        }
        # A capitalised field name stands for the value at the start of a sentence.
        return fields | {name.capitalize(): v[0].upper() + v[1:] for name, v in fields.items()}
