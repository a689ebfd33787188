"""The seeded sample of a corpus's records that a person reviews, and how far they have got."""

import heapq
import math
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from ..objects import CorpusError
from ..records import Record
from ..shards import shard_names
from ..splits import seeded_rank
from ..store import CorpusRecord, append_review, original_records, read_reviews, reviews_path


class Sampled(NamedTuple):
    shard: str
    #: As first written, like the turns of its conversation that come before it.
    original: CorpusRecord
    earlier: tuple[CorpusRecord, ...]


class StaleError(CorpusError):
    """Another tab or process has reviewed the record since it was shown."""


class Review:
    def __init__(
        self, corpus: Path, *, share: float = 0.2, seed: int = 0, split: str | None = None
    ) -> None:
        self.corpus, self._lock = corpus, threading.Lock()
        shards = shard_names(corpus, split)

        def everything() -> Iterator[Sampled]:
            for shard in shards:
                # Copies of a record share a key, and so a review.
                unique, turns = {}, ()
                for stored in original_records(corpus, shard):
                    earlier = turns if stored.turn else ()
                    unique[stored.key], turns = Sampled(shard, stored, earlier), (*earlier, stored)
                yield from unique.values()

        if not (total := sum(1 for _ in everything())):
            raise CorpusError(f"{corpus} has no records yet; run shapechat corpus annotate.")
        #: In random order, so that any start is a fair sample.
        self.sample = heapq.nsmallest(
            max(math.ceil(round(share * total, 6)), 1),
            everything(),
            key=lambda each: seeded_rank(seed, each.original.key),
        )
        self._keys = [each.original.key for each in self.sample]
        self.places = {key: place for place, key in enumerate(self._keys)}
        self._sizes, self._reviewed = dict.fromkeys(shards, 0), {}
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have decided. Reviews are only ever appended to."""
        with self._lock:
            for shard, known in self._sizes.items():
                path = reviews_path(self.corpus, shard)
                if path.is_file() and (size := path.stat().st_size) != known:
                    self._reviewed |= read_reviews(self.corpus, shard)
                    self._sizes[shard] = size

    def current(self, place: int) -> CorpusRecord:
        """As its latest review left it."""
        return self._reviewed.get(self._keys[place], self.sample[place].original)

    def conversation(self, place: int) -> list[CorpusRecord]:
        """The turns before it, likewise."""
        return [self._reviewed.get(turn.key, turn) for turn in self.sample[place].earlier]

    def is_dropped(self, place: int) -> bool:
        """Whether it follows a rejected turn, and so is left out whatever its own review."""
        return any(turn.review == "rejected" for turn in self.conversation(place))

    def version(self, place: int) -> str:
        return f"{(stored := self.current(place)).review} {stored.key}"

    def decide(self, place: int, version: str, text: Record, *, reject: bool = False) -> None:
        """Keep or reject the record as `text`, unless it has changed since it had `version`."""
        shard, original, _ = self.sample[place]
        with FileLock(self.corpus / ".reviews.lock"):
            self.refresh()
            if self.version(place) != version:
                raise StaleError
            reviewed = append_review(self.corpus, shard, original, text, reject=reject)
            with self._lock:
                self._reviewed[original.key] = reviewed
                self._sizes[shard] = reviews_path(self.corpus, shard).stat().st_size

    def next_unseen(self, start: int = 0) -> int | None:
        places = (step % len(self.sample) for step in range(start, start + len(self.sample)))
        return next((place for place in places if self._outcome(place) is None), None)

    def decisions(self) -> Counter[str]:
        """By each of `DECISIONS`, and "dropped"."""
        return Counter(filter(None, map(self._outcome, range(len(self.sample)))))

    def _outcome(self, place: int) -> str | None:
        review = self.current(place).review
        return "dropped" if review != "rejected" and self.is_dropped(place) else review
