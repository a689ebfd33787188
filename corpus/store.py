"""A corpus's records, in `records/SHARD.jsonl`, and what people made of them, in `reviews/`.

Both are only ever appended to, so a review never alters what the annotator wrote.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from ..common.reasoning import Steps
from .lines import append_rows, read_rows
from .records import Record

SUBSETS = ("whole", "parts")
DECISIONS = ("accepted", "edited", "rejected")
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class CorpusRecord:
    #: The object's id.
    object: str
    subset: str
    record: Record
    #: The annotating model, or the file that the record came from.
    source: str = ""
    #: Its place in an imported conversation. A later turn follows the record before it.
    turn: int = 0
    #: One of `DECISIONS` if a person saw it in review, and otherwise None.
    review: str | None = None

    @property
    def key(self) -> str:
        """A hash of the content, by which a review names the record as it was first written."""
        content = [self.object, self.subset, *_record_fields(self.record).values()]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:24]


def read_records(corpus: Path, shard: str) -> list[CorpusRecord]:
    """The records to use: with reviewers' edits applied, and without the rejected ones."""
    reviews, kept, rejected = read_reviews(corpus, shard), [], False
    for original in original_records(corpus, shard):
        stored = reviews.get(original.key, original) if reviews else original
        # The rest of a conversation may refer to a rejected turn.
        rejected = stored.review == "rejected" or (rejected and stored.turn > 0)
        if not rejected:
            kept.append(stored)
    return kept


def original_records(corpus: Path, shard: str) -> Iterator[CorpusRecord]:
    """Every record as it was first written."""
    return read_rows(corpus / "records" / f"{shard}.jsonl", _parse)


def append_records(corpus: Path, shard: str, records: Iterable[CorpusRecord]) -> None:
    append_rows(corpus / "records" / f"{shard}.jsonl", map(record_row, records))


def reviews_path(corpus: Path, shard: str) -> Path:
    return corpus / "reviews" / f"{shard}.jsonl"


def read_reviews(corpus: Path, shard: str) -> dict[str, CorpusRecord]:
    """Each reviewed record as its latest review left it, by its original's key."""

    def parse(row: dict[str, Any]) -> tuple[str, CorpusRecord]:
        return row["key"], replace(_parse(row), review=_one_of(row, "decision", DECISIONS))

    return dict(read_rows(reviews_path(corpus, shard), parse))


def append_review(
    corpus: Path, shard: str, original: CorpusRecord, kept: Record | None, *, reject: bool = False
) -> CorpusRecord:
    """Note that a person saw `original`, and kept it as `kept` or, with None, rejected it.

    With `reject`, the text of `kept` is only remembered.
    """
    decision = "accepted" if kept == original.record else "edited"
    decision = "rejected" if reject or kept is None else decision
    when = datetime.now(UTC).isoformat(timespec="seconds")
    reviewed = replace(original, record=kept or original.record, review=decision)
    row = record_row(reviewed) | {"key": original.key, "decision": decision, "time": when}
    append_rows(reviews_path(corpus, shard), [row])
    return reviewed


def distribute(folder: Path, rows: Iterable[dict[str, Any]], homes: dict[str, str]) -> int:
    """Append each record or review to its object's shard, if `homes` has one, and count those."""
    waiting, count = (row for row in rows if row["object"] in homes), 0
    while batch := list(islice(waiting, _ROWS_AT_ONCE)):
        by_shard = defaultdict(list)
        for row in batch:
            by_shard[homes[row["object"]]].append(row)
        for shard, group in by_shard.items():
            append_rows(folder / f"{shard}.jsonl", group)
        count += len(batch)
    return count


def _record_fields(record: Record) -> dict[str, Any]:
    return {"question": record.question, "steps": record.steps, "conclusion": record.conclusion}


def record_row(stored: CorpusRecord) -> dict[str, Any]:
    row = {"object": stored.object, **_record_fields(stored.record)}
    row |= {"subset": stored.subset, "source": stored.source}
    return row | {"turn": stored.turn} if stored.turn else row


def _parse(row: dict[str, Any]) -> CorpusRecord:
    steps = row.get("steps")
    if steps is not None and not (isinstance(steps, list) and len(steps) == len(Steps._fields)):
        raise ValueError("its steps are neither three strings nor null")
    texts = [row["object"], row["question"], row["conclusion"], *(steps or ())]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("its object, question, steps and conclusion are not all strings")
    record = Record(row["question"], Steps(*steps) if steps else None, row["conclusion"])
    if not isinstance(turn := row.get("turn", 0), int):
        raise ValueError("its turn is not a whole number")
    subset = _one_of(row, "subset", SUBSETS)
    return CorpusRecord(row["object"], subset, record, row.get("source", ""), turn)


def _one_of(row: dict[str, Any], name: str, choices: tuple[str, ...]) -> str:
    if row[name] not in choices:
        raise ValueError(f"its {name} is not {' or '.join(choices)}")
    return row[name]
