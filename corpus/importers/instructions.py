"""PointLLM's and ShapeLLM's instruction JSON, streamed twice: for its objects, then its records."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...common.reasoning import THINK_CLOSE, THINK_OPEN, split_reply
from ..build import Dataset
from ..objects import CorpusError, CorpusObject
from ..records import Record, sentences, tidy_record
from ..shape_file import ShapeFile
from ..store import CorpusRecord
from .lookup import FileLookup, name_as_words, without_suffix
from .tables import json_rows

#: ShapeLLM names a GAPartNet cloud by category, asset, pose and camera, as in Box_100129_0_0.
_GAPARTNET_VIEW = re.compile(r"(?:.*/)?(([A-Z][A-Za-z]+)_\d+)_\d+_\d+")
_STEP_HEADING = re.compile(
    r"\**\[(?:object recognition|functional \w+|interaction \w+|causal reasoning)\][*:]*", re.I
)


class _Conversation(NamedTuple):
    cloud: str
    degrees: tuple[int, ...]
    records: list[Record]
    is_caption: bool

    @property
    def object(self) -> str:
        turned = f"@{','.join(map(str, self.degrees))}" if any(self.degrees) else ""
        return without_suffix(self.cloud) + turned


def instruction_dataset(
    clouds: Path,
    paths: Sequence[Path],
    *,
    test: Sequence[Path] = (),
    unmarked: bool = False,
    up: str | None = None,
) -> Dataset:
    """The objects of the `test` files make up the test split.

    With `unmarked`, all but the last paragraph of a reply without markers is its reasoning.
    """
    files, everything = FileLookup(clouds), list(dict.fromkeys([*test, *paths]))
    items: dict[str, ShapeFile] = {}
    skipped: list[str] = []
    for path in everything:
        counts: Counter[str] = Counter()
        firsts: dict[str, int] = {}
        for number, row in json_rows(path):
            try:
                talk = _conversation(row, unmarked)
                file = items.get(talk.object) or _shape_file(talk, clouds, files)
            except ValueError as error:
                counts[cause := str(error).rstrip(".")] += 1
                firsts.setdefault(cause, number)
                continue
            caption = file.item.caption or (talk.records[0].conclusion if talk.is_caption else None)
            split = file.split or ("test" if path in test else None)
            item = replace(file.item, caption=caption)
            items[item.id] = replace(file, item=item, split=split, up=up)
        skipped += [
            f"Left out {count:,} of {path.name}'s records, from record {firsts[cause]}: {cause}."
            for cause, count in counts.items()
        ]
    if not items and not skipped:
        raise CorpusError(f"{everything[0]} holds no records.")
    return Dataset(list(items.values()), _records(everything, unmarked), skipped)


def parse_reply(text: str, unmarked: bool = False) -> tuple[list[str] | None, str]:
    """The three steps, if there is any reasoning, and the conclusion."""
    style = "tagged" if THINK_CLOSE in text else "unmarked" if unmarked else "none"
    reasoning, conclusion = split_reply(re.sub(r"\n\s*\n", "\n\n", text), style)
    conclusion = re.sub("</?answer>", "", conclusion)
    if not (reasoning := reasoning.replace(THINK_OPEN, "").strip()):
        return None, conclusion
    for boundary in _STEP_HEADING, r"\n\s*\n", r"\n":
        if len(steps := [s for s in re.split(boundary, reasoning) if s.strip()]) == 3:
            return [_STEP_HEADING.sub("", step) for step in steps], conclusion
    # No marked steps: every word is kept, in thirds.
    pieces = np.array(sentences(_STEP_HEADING.sub("", reasoning)), dtype=object)
    return [" ".join(third) for third in np.array_split(pieces, 3)], conclusion


def _conversation(row: Any, unmarked: bool) -> _Conversation:
    try:
        cloud = row.get("point") or row.get("object_id")
        turns = [turn for turn in row["conversations"] if turn["from"] != "system"]
        speakers = [turn["from"] for turn in turns]
        texts = [re.sub(r"\s*<point>\s*", " ", turn["value"]) for turn in turns]
        x, y, z = map(int, row.get("rotation") or (0, 0, 0))
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        raise ValueError("it is in neither PointLLM's format nor ShapeLLM's") from None
    if not cloud:
        raise ValueError("it names no cloud")
    if not turns or speakers != ["human", "gpt"] * (len(turns) // 2):
        raise ValueError("its turns do not alternate between human and gpt")
    records = [
        # ShapeLLM's alignment records may ask nothing but <point>.
        tidy_record(question.strip() or "Describe this object.", *parse_reply(reply, unmarked))
        for question, reply in zip(texts[::2], texts[1::2], strict=True)
    ]
    kind = row.get("conversation_type", "simple_description" if "object_id" in row else None)
    return _Conversation(str(cloud), (x, y, z), records, kind == "simple_description")


def _shape_file(talk: _Conversation, clouds: Path, files: FileLookup) -> ShapeFile:
    if not (found := files.find(talk.cloud) or files.find(f"{talk.cloud}_8192")):
        raise ValueError(f"its cloud is not in {clouds}")
    name = without_suffix(talk.cloud)
    view = _GAPARTNET_VIEW.fullmatch(name)
    family, label = (view[1], name_as_words(view[2])) if view else (name, None)
    turn = Rotation.from_euler("xyz", talk.degrees, True).as_matrix() if any(talk.degrees) else None
    return ShapeFile(CorpusObject(talk.object, family, label), clouds / found[0], turn=turn)


def _records(paths: Sequence[Path], unmarked: bool) -> Iterator[CorpusRecord]:
    for path in paths:
        for _, row in json_rows(path):
            try:
                talk = _conversation(row, unmarked)
            except ValueError:  # counted on the first pass
                continue
            subset = "parts" if _GAPARTNET_VIEW.fullmatch(without_suffix(talk.cloud)) else "whole"
            for turn, record in enumerate(talk.records):
                yield CorpusRecord(talk.object, subset, record, path.name, turn)
