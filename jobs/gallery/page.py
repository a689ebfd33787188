"""The gallery's page: one HTML file that holds its data, its style and its script."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from ...common.jsonl import Row
from ...common.templates import templates
from ...geometry.results import Measurements
from ...geometry.words import measurement_words, part_words, short_size

_SIMILAR, _BLOCK = 8, 1024
#: A runner-up is shown, and found by a search, from this probability on.
_RIVAL = 0.1
_TEMPLATES = templates(__file__)


def gallery_page(
    title: str,
    lines: Sequence[Row],
    vectors: Mapping[str, np.ndarray],
    errors: Sequence[Row],
    sure: float,
) -> str:
    """A card for each group of `lines`. One whose best candidate is under `sure` is doubtful."""
    groups: dict[str, list[Row]] = defaultdict(list)
    for line in lines:
        groups[line["group"]].append(line)
    cards = [
        _card(sorted(copies, key=lambda line: line["file"] != line["group"]), sure)
        for copies in groups.values()
    ]
    for card, others in zip(cards, nearest([vectors[name] for name in groups]), strict=True):
        card["similar"] = others
    script = _TEMPLATES.get_template("page.js").render()
    return _TEMPLATES.get_template("page.html").render(
        title=title,
        files=len(lines) + len(errors),
        data={"cards": cards, "errors": errors},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def nearest(vectors: Sequence[np.ndarray]) -> list[list[int]]:
    """For each unit vector, the places of those most like it, best first."""
    table, count, found = np.array(vectors), min(_SIMILAR, len(vectors) - 1), []
    for start in range(0, len(table), _BLOCK):
        distances = -table[start : start + _BLOCK] @ table.T
        np.fill_diagonal(distances[:, start:], np.inf)
        best = np.argpartition(distances, count, axis=1)[:, :count]
        order = np.take_along_axis(distances, best, 1).argsort(1, kind="stable")
        found += np.take_along_axis(best, order, 1).tolist()
    return found


def _card(copies: list[Row], sure: float) -> Row:
    line = copies[0]
    best, *others = line["candidates"] or [{"label": "object", "probability": 0}]
    kinds = [best, *(each for each in others if each["probability"] >= _RIVAL)]
    measured = Measurements(**line["measurements"])
    parts = sorted(Counter(part["name"] for part in line["parts"]).items())
    unit = "triangles" if "triangles" in line else "points"
    facts = {
        "Candidates": ", ".join(f"{each['label']} {each['probability']:.0%}" for each in kinds),
        **measurement_words(measured, line["size"]),
        "Parts": ", ".join(part_words(*each) for each in parts),
    }
    return {
        "name": best["label"],
        "rivals": [each["label"] for each in kinds[1:]],
        "doubtful": best["probability"] < sure,
        "tags": line["tags"],
        "parts": [name for name, _ in parts],
        "caption": next((each["caption"] for each in copies if "caption" in each), ""),
        "size": short_size(measured, line["size"]),
        "metres": measured.size_m and max(measured.size_m),
        "count": line[unit],
        "unit": unit,
        "files": [each["file"] for each in copies],
        "formats": sorted({PurePosixPath(each["file"]).suffix[1:].upper() for each in copies}),
        "thumbnail": line["thumbnail"],
        "facts": [fact for fact in facts.items() if fact[1]],
        "notes": [*line["notes"], *line["assumed"]],
    }
