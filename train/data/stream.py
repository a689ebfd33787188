"""A corpus's stored conversations in a seeded order, with only a few shards in memory."""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...corpus.objects import CorpusError, CorpusObject
from ...corpus.records import Record
from ...corpus.shards import CloudReader, Shard, shard_names, shards_digest
from ...corpus.store import read_records

#: Shards whose conversations are shuffled together.
WINDOW = 4


class StoredConversation(NamedTuple):
    item: CorpusObject
    turns: list[Record]
    #: Holds the object's cloud, and reads it only when asked.
    clouds: CloudReader


class RecordStream:
    """Each epoch has every conversation once. A position's content depends on the seed alone."""

    def __init__(
        self, corpus: Path, subset: str, seed: int, test_shards: Collection[str] = ()
    ) -> None:
        self._corpus, self._subset, self._seed = corpus, subset, seed
        self._shards, counts = shard_names(corpus, "train", test_shards), []
        content = hashlib.sha256(shards_digest(corpus, self._shards).encode())
        for conversations in map(self._conversations, self._shards):
            counts.append(len(conversations))
            content.update(json.dumps(conversations, default=vars).encode())
        self._counts, self.digest = np.array(counts), content.hexdigest()
        if not len(self):
            about = "" if subset == "all" else f" in the subset {subset}"
            raise CorpusError(
                f"{corpus} has no training records{about}; run shapechat corpus annotate."
            )
        self._held: tuple[tuple[int, int], list[StoredConversation]] = ((-1, -1), [])

    def __len__(self) -> int:
        return int(self._counts.sum())

    def __getitem__(self, position: int) -> StoredConversation:
        epoch, position = divmod(position, len(self))
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._shards))
        starts = np.cumsum([0, *self._counts[order]])[:-1:WINDOW]
        window = int(np.searchsorted(starts, position, side="right")) - 1
        if self._held[0] != (epoch, window):
            self._held = (-1, -1), []  # frees the last window before the next is read
            shards = [self._shards[index] for index in order[window * WINDOW :][:WINDOW]]
            found = [each for shard in shards for each in self._with_objects(shard)]
            mixed = np.random.default_rng([self._seed, epoch, window]).permutation(len(found))
            self._held = (epoch, window), [found[index] for index in mixed]
        return self._held[1][position - starts[window]]

    def _with_objects(self, shard: str) -> list[StoredConversation]:
        items, clouds = Shard(self._corpus, shard), CloudReader(self._corpus)
        return [
            StoredConversation(items[name], turns, clouds)
            for name, turns in self._conversations(shard)
        ]

    def _conversations(self, shard: str) -> list[tuple[str, list[Record]]]:
        found: list[tuple[str, list[Record]]] = []
        for stored in read_records(self._corpus, shard):
            if self._subset not in ("all", stored.subset):
                continue
            if not stored.turn:
                found.append((stored.object, [stored.record]))
            # A turn whose opening was rejected in review is dropped with it.
            elif found and found[-1][0] == stored.object and len(found[-1][1]) == stored.turn:
                found[-1][1].append(stored.record)
        return found
