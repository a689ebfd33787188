"""The seeded choice of what to ask about, and of which other object stands in for each."""

import heapq
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..corpus.objects import CorpusObject
from ..corpus.records import Record
from ..corpus.shards import CloudReader, Shard, each_object, read_synonyms, shard_names
from ..corpus.splits import seeded_rank
from ..corpus.store import read_records
from .cases import Case

#: PointLLM's prompts. Its accuracy is the mean over the two.
CLASSIFY_PROMPTS = ("What is this?", "This is an object of ")
CAPTION_PROMPT = "Caption this 3D model in detail."


@dataclass(frozen=True, eq=False)
class Sample:
    """A reference record with its object."""

    item: CorpusObject
    record: Record
    synonyms: tuple[str, ...] = ()

    @property
    def family(self) -> str:
        return self.item.family

    def case(self, reasoning: str | None, answer: str) -> Case:
        return Case(self.record, self.item.label, reasoning, answer, self.synonyms)


def record_samples(
    corpus: Path, subset: str, *, split: str = "test", limit: int = 100, seed: int = 0
) -> list[Sample]:
    """Up to `limit` opening questions. No object gets a second before every other has one."""

    def candidates() -> Iterator[tuple[tuple[int, bytes], CorpusObject, Record]]:
        for shard in shard_names(corpus, split):
            items, seen = Shard(corpus, shard), Counter[str]()
            records = [s for s in read_records(corpus, shard) if s.subset == subset and not s.turn]
            # An object's records with reasoning come first, since only they can score it.
            records.sort(key=lambda s: (not s.record.steps, seeded_rank(seed, s.record.question)))
            for stored in records:
                seen[stored.object] += 1
                order = seen[stored.object], seeded_rank(seed, stored.object)
                yield order, items[stored.object], stored.record

    chosen = heapq.nsmallest(limit, candidates(), key=lambda each: each[0])
    return _load(corpus, [(item, record) for _, item, record in chosen])


def prompt_samples(
    corpus: Path, task: str, *, split: str = "test", limit: int = 100, seed: int = 0
) -> list[Sample]:
    """PointLLM's prompts for "classify" or "caption", on up to `limit` objects."""

    def reference(item: CorpusObject) -> str:
        return (item.label if task == "classify" else None) or item.caption or ""

    items = filter(reference, each_object(corpus, shard_names(corpus, split)))
    chosen = heapq.nsmallest(limit, items, key=lambda item: seeded_rank(seed, item.id))
    prompts = CLASSIFY_PROMPTS if task == "classify" else [CAPTION_PROMPT]
    return _load(corpus, [(e, Record(p, None, reference(e))) for e in chosen for p in prompts])


def corpus_labels(corpus: Path) -> list[str]:
    return sorted({item.label for item in each_object(corpus, shard_names(corpus)) if item.label})


def mismatches(samples: Sequence[Sample], seed: int = 0) -> list[Sample]:
    """For each sample, another of a different kind, or at least family. Empty if there is none."""
    if len({sample.family for sample in samples}) < 2:
        return []
    rng = random.Random(seed)
    pool = rng.sample(list(samples), len(samples))

    def mismatch(sample: Sample) -> Sample:
        start = rng.randrange(len(pool))
        others = [other for other in pool[start:] + pool[:start] if other.family != sample.family]
        names = (sample.item.label, *sample.synonyms)
        return next((other for other in others if other.item.label not in names), others[0])

    return [mismatch(sample) for sample in samples]


def shuffled(samples: Sequence[Sample], seed: int = 0) -> list[Sample]:
    """The control: the same questions and references, each with a stranger's cloud."""
    others = (other.item for other in mismatches(samples, seed))
    return [
        replace(
            s,
            item=replace(s.item, cloud=o.cloud, has_color=o.has_color, size=o.size, units=o.units),
        )
        for s, o in zip(samples, others, strict=False)
    ]


def _load(corpus: Path, chosen: list[tuple[CorpusObject, Record]]) -> list[Sample]:
    clouds, synonyms = CloudReader(corpus), read_synonyms(corpus)
    items = sorted({item for item, _ in chosen}, key=lambda item: item.shard)
    loaded = {item: clouds.load(item) for item in items}
    return [Sample(loaded[o], record, synonyms.get(o.label or "", ())) for o, record in chosen]
