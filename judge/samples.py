"""The seeded choice of what to ask about, and of which other object stands in for each."""

import heapq
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..corpus.objects import read_synonyms
from ..corpus.records import Record
from ..corpus.shards import Clouds, Entry, as_source, entry_for, read_entries, shard_names
from ..corpus.splits import seeded_rank
from ..corpus.store import read_records
from .cases import Case

#: PointLLM's prompts. Its accuracy is the mean over the two.
CLASSIFY_PROMPTS = ("What is this?", "This is an object of ")
CAPTION_PROMPT = "Caption this 3D model in detail."


@dataclass(frozen=True, eq=False)
class Sample:
    """A reference record with its object."""

    object: str
    record: Record
    #: [N, 6], as a corpus holds them.
    points: np.ndarray = field(repr=False)
    label: str | None
    family: str
    has_color: bool = True
    synonyms: tuple[str, ...] = ()
    #: The x, y and z extent in the file's units, which some models are told.
    size: Sequence[float] | None = None

    @property
    def source(self) -> dict[str, np.ndarray]:
        return as_source(self.points, self.has_color, self.size)

    def case(self, reasoning: str | None, answer: str) -> Case:
        return Case(self.record, self.label, reasoning, answer, self.synonyms)


def record_samples(
    corpus: Path, subset: str, *, split: str = "test", limit: int = 100, seed: int = 0
) -> list[Sample]:
    """Up to `limit` opening questions. No object gets a second before every other has one."""

    def candidates() -> Iterator[tuple[tuple[int, bytes], Entry, Record]]:
        for shard in shard_names(corpus, split):
            entries, seen = read_entries(corpus, shard), Counter[str]()
            records = [s for s in read_records(corpus, shard) if s.subset == subset and not s.turn]
            # An object's records with reasoning come first, since only they can score it.
            records.sort(key=lambda s: (not s.record.steps, seeded_rank(seed, s.record.question)))
            for stored in records:
                seen[stored.object] += 1
                order = seen[stored.object], seeded_rank(seed, stored.object)
                yield order, entry_for(entries, shard, stored.object), stored.record

    chosen = heapq.nsmallest(limit, candidates(), key=lambda each: each[0])
    return _load(corpus, [(entry, record) for _, entry, record in chosen])


def prompt_samples(
    corpus: Path, task: str, *, split: str = "test", limit: int = 100, seed: int = 0
) -> list[Sample]:
    """PointLLM's prompts for "classify" or "caption", on up to `limit` objects."""

    def reference(entry: Entry) -> str:
        return (entry.label if task == "classify" else None) or entry.caption or ""

    entries = filter(reference, _entries(corpus, split))
    chosen = heapq.nsmallest(limit, entries, key=lambda entry: seeded_rank(seed, entry.id))
    prompts = CLASSIFY_PROMPTS if task == "classify" else [CAPTION_PROMPT]
    return _load(corpus, [(e, Record(p, None, reference(e))) for e in chosen for p in prompts])


def corpus_labels(corpus: Path) -> list[str]:
    return sorted({entry.label for entry in _entries(corpus, None) if entry.label})


def mismatches(samples: Sequence[Sample], seed: int = 0) -> list[Sample]:
    """For each sample, another of a different kind, or at least family. Empty if there is none."""
    if len({sample.family for sample in samples}) < 2:
        return []
    rng = random.Random(seed)
    pool = rng.sample(list(samples), len(samples))

    def mismatch(sample: Sample) -> Sample:
        start = rng.randrange(len(pool))
        others = [other for other in pool[start:] + pool[:start] if other.family != sample.family]
        names = (sample.label, *sample.synonyms)
        return next((other for other in others if other.label not in names), others[0])

    return [mismatch(sample) for sample in samples]


def shuffled(samples: Sequence[Sample], seed: int = 0) -> list[Sample]:
    """The control: the same questions and references, each with a stranger's cloud."""
    return [
        replace(sample, points=other.points, has_color=other.has_color, size=other.size)
        for sample, other in zip(samples, mismatches(samples, seed), strict=False)
    ]


def _entries(corpus: Path, split: str | None) -> Iterator[Entry]:
    for shard in shard_names(corpus, split):
        yield from read_entries(corpus, shard).values()


def _load(corpus: Path, chosen: list[tuple[Entry, Record]]) -> list[Sample]:
    clouds, synonyms = Clouds(corpus), read_synonyms(corpus)
    entries = sorted({entry for entry, _ in chosen}, key=lambda entry: entry.shard)
    points = {entry: clouds.points(entry) for entry in entries}
    return [
        Sample(
            entry.id,
            record,
            points[entry],
            entry.label,
            entry.family,
            entry.has_color,
            synonyms.get(entry.label or "", ()),
            entry.size,
        )
        for entry, record in chosen
    ]
