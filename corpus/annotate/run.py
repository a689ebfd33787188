"""Having a language model write the records that a corpus still lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from tqdm import tqdm

from ..endpoint import Endpoint, EndpointError, Messages
from ..objects import CorpusError, CorpusObject
from ..records import Record
from ..replies import Failure
from ..shards import CloudReader, Shard, shard_names
from ..splits import seeded_rank
from ..store import CorpusRecord, append_records, original_records, read_records
from .prompt import PART_QUESTIONS, WHOLE_QUESTIONS, Annotation, annotation_prompt

_MOST_FAILURES_IN_A_ROW = 25


class _Task(NamedTuple):
    item: CorpusObject
    subset: str
    question: str
    known: list[Record]


@dataclass
class Outcome:
    written: int = 0
    #: Records that an earlier run wrote.
    already: int = 0
    #: Objects about which nothing is known but their measurements.
    unknown: int = 0
    failures: Counter[Failure] = field(default_factory=Counter)


def annotate_corpus(
    corpus: Path,
    endpoint: Endpoint,
    *,
    split: str | None = None,
    questions: Sequence[str] = (),
    per_object: int = 1,
    views: int = 0,
    limit: int | None = None,
) -> Outcome:
    """Each record is stored as it arrives, and is never asked for again.

    An object gets all of `questions`, or else `per_object` built-in ones, and as many again about
    its parts. `limit` bounds the records asked for in this run.
    """
    shards, clouds, outcome = shard_names(corpus, split), CloudReader(corpus), Outcome()
    in_a_row = 0

    def tasks(tally: Outcome) -> Iterator[_Task]:
        for shard in shards:
            done = {
                (stored.object, stored.record.question)
                for stored in original_records(corpus, shard)
                if stored.record.steps
            }
            known = defaultdict(list)
            for stored in read_records(corpus, shard):
                if not stored.record.steps and not stored.turn:
                    known[stored.object].append(stored.record)
            for item in Shard(corpus, shard).values():
                answers = [r for r in known[item.id] if r.conclusion != item.caption]
                parts = item.parts + item.unplaced_parts
                if not (item.label or item.caption or parts or answers or views):
                    tally.unknown += 1
                    continue
                for subset, question in _questions(item, questions, per_object):
                    if (item.id, question) in done:
                        tally.already += 1
                    else:
                        yield _Task(item, subset, question, answers)

    def requests() -> Iterator[tuple[_Task, Messages]]:
        for task in islice(tasks(Outcome()), limit):
            yield task, annotation_prompt(clouds.load(task.item), task.question, task.known, views)

    def receive(task: _Task, reply: Annotation | Failure) -> None:
        nonlocal in_a_row
        progress.update()
        if isinstance(reply, Failure):
            outcome.failures[reply] += 1
            # A resumed run meets the earlier runs' failures first, all together.
            if (in_a_row := in_a_row + 1) >= _MOST_FAILURES_IN_A_ROW + outcome.already // 5:
                raise EndpointError(f"Stopped after {in_a_row} failures in a row: {reply.cause}.")
            return
        record = reply.record(task.question)
        stored = CorpusRecord(task.item.id, task.subset, record, endpoint.model)
        append_records(corpus, task.item.shard, [stored])
        outcome.written, in_a_row = outcome.written + 1, 0

    try:
        with FileLock(corpus / ".annotating", timeout=0):
            total = sum(1 for _ in tasks(outcome))
            with tqdm(total=min(total, limit or total), unit="record", disable=None) as progress:
                endpoint.ask_all(requests(), Annotation, receive)
    except Timeout:
        raise CorpusError(f"Another command is annotating {corpus}.") from None
    return outcome


def _questions(item: CorpusObject, own: Sequence[str], count: int) -> list[tuple[str, str]]:
    """(subset, question). A greater `count` keeps the questions of a smaller one."""

    def pick(choices: Sequence[str]) -> list[str]:
        return sorted(set(choices), key=lambda text: seeded_rank(0, item.id, text))[:count]

    whole = list(dict.fromkeys(text.strip() for text in own)) or pick(WHOLE_QUESTIONS)
    parts = item.parts + item.unplaced_parts
    about_parts = [text.format(part=part.name) for part in parts for text in PART_QUESTIONS]
    return [("whole", text) for text in whole] + [("parts", text) for text in pick(about_parts)]
