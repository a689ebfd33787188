"""What is generally true of each kind of object. It is read only to write training text."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

UNKNOWN = "unknown"
_PHRASES: list[str] = ["features", "role", "cause", "use"]


@dataclass(frozen=True)
class Kind:
    group: str
    #: What follows "a" or "this".
    noun: str
    #: Phrases by name: features, role, cause, use, and each table of handling.toml.
    facts: dict[str, str]
    affords: frozenset[str]


def unknown_kind(label: str) -> Kind:
    """For a label that kinds.toml lacks: the model learns to name it, and to claim no more."""
    facts = {
        "features": "an outline like this",
        "role": "has a use that I was not taught",
        "cause": "I was not taught about it",
        "use": "look up its instructions",
        "supports": "supports",
    }
    return Kind(UNKNOWN, label.translate({ord("{"): "(", ord("}"): ")"}), facts, frozenset())


@cache
def read_table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


@cache
def known_kinds() -> dict[str, Kind]:
    table, handling = read_table("kinds.toml"), read_table("handling.toml")
    kinds = {}
    for group, entries in table["kinds"].items():
        for names, phrases in entries.items():
            labels = names.split(", ")
            facts = dict(zip(_PHRASES, phrases, strict=True))
            for name, choices in handling["facts"].items():
                facts[name] = max(choices, key=lambda c: _claim(choices[c], group, labels))
            affords = frozenset(
                name
                for name, listed in handling["affords"].items()
                if _claim(listed, group, labels)
            )
            for label in labels:
                kinds[label] = Kind(group, table["nouns"].get(label, label), facts, affords)
    return kinds


def _claim(listed: str, group: str, labels: list[str]) -> int:
    """2 if the list names one of the labels, 1 if it names their group, and otherwise 0."""
    names = listed.split(", ")
    return 2 if set(labels) & set(names) else int(group.upper() in names)
