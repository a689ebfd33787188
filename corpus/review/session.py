"""The seeded sample of a corpus's records that a person reviews, and how far they have got."""

import heapq
import math
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..objects import CorpusError
from ..records import Record
from ..shards import shard_names
from ..splits import seeded_rank
from ..store import CorpusRecord, append_review, original_records, read_reviews


class Review:
    def __init__(
        self, corpus: Path, *, share: float = 0.2, seed: int = 0, split: str | None = None
    ) -> None:
        self.corpus, self._lock = corpus, threading.Lock()
        shards = shard_names(corpus, split)

        def everything() -> Iterator[tuple[str, CorpusRecord]]:
            for shard in shards:
                # Copies of a record share a key, and so a review.
                unique = {stored.key: stored for stored in original_records(corpus, shard)}
                yield from ((shard, stored) for stored in unique.values())

        if not (total := sum(1 for _ in everything())):
            raise CorpusError(f"{corpus} has no records yet; run shapechat corpus annotate.")
        #: (shard, record as first written), in random order, so that any start is a fair sample.
        self.sample = heapq.nsmallest(
            max(math.ceil(round(share * total, 6)), 1),
            everything(),
            key=lambda pair: seeded_rank(seed, pair[1].key),
        )
        self.places = {stored.key: place for place, (_, stored) in enumerate(self.sample)}
        self._reviewed = {
            self.places[key]: stored
            for shard in shards
            for key, stored in read_reviews(corpus, shard).items()
            if key in self.places
        }

    def current(self, place: int) -> CorpusRecord:
        """As its latest review left it."""
        return self._reviewed.get(place, self.sample[place][1])

    def decide(self, place: int, kept: Record | None) -> None:
        """Keep the record as `kept`, or with None reject it."""
        shard, original = self.sample[place]
        with self._lock:
            self._reviewed[place] = append_review(self.corpus, shard, original, kept)

    def next_unseen(self, start: int = 0) -> int | None:
        places = (step % len(self.sample) for step in range(start, start + len(self.sample)))
        return next((place for place in places if place not in self._reviewed), None)

    def decisions(self) -> Counter[str | None]:
        with self._lock:
            return Counter(stored.review for stored in self._reviewed.values())
