"""A corpus's stored conversations in a seeded order, with only a few shards in memory."""

import hashlib
import json
from collections import defaultdict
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
    subset: str
    #: All that end a conversation about this object.
    questions: list[str]
    #: Holds the object's cloud, and reads it only when asked.
    clouds: CloudReader


class RecordStream:
    """Each epoch has every conversation once. A position's content depends on the seed alone.

    `together` and `every_turn` are those of a `RecordStage`.
    """

    def __init__(
        self,
        corpus: Path,
        subset: str,
        seed: int,
        test_shards: Collection[str] = (),
        together: int = 1,
        every_turn: bool = False,
    ) -> None:
        self._corpus, self._subset, self._seed = corpus, subset, seed
        self._together, self._every_turn = together, every_turn
        self._shards, counts = shard_names(corpus, "train", test_shards), []
        content = hashlib.sha256(shards_digest(corpus, self._shards).encode())
        for conversations in map(self._conversations, self._shards):
            counts.append(len(conversations))
            content.update(json.dumps([each[:2] for each in conversations], default=vars).encode())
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
            rng = np.random.default_rng([self._seed, epoch, window])
            self._held = (epoch, window), self._mixed(found, rng)
        return self._held[1][position - starts[window]]

    def _mixed(
        self, found: list[StoredConversation], rng: np.random.Generator
    ) -> list[StoredConversation]:
        mixed, step = [found[index] for index in rng.permutation(len(found))], self._together
        if step == 1:
            return mixed
        by_object = defaultdict(list)
        for each in mixed:
            by_object[each.item].append(each)
        runs = [
            own[at : at + step] for own in by_object.values() for at in range(0, len(own), step)
        ]
        return [each for index in rng.permutation(len(runs)) for each in runs[index]]

    def _with_objects(self, shard: str) -> list[StoredConversation]:
        items, clouds = Shard(self._corpus, shard), CloudReader(self._corpus)
        conversations, questions = self._conversations(shard), defaultdict(list)
        for name, turns, _ in conversations:
            questions[name].append(turns[-1].question)
        return [
            StoredConversation(items[name], turns, subset, questions[name], clouds)
            for name, turns, subset in conversations
        ]

    def _conversations(self, shard: str) -> list[tuple[str, list[Record], str]]:
        found: list[tuple[str, list[Record], str]] = []
        for stored in read_records(self._corpus, shard):
            if self._subset not in ("all", stored.subset):
                continue
            if not stored.turn:
                found.append((stored.object, [stored.record], stored.subset))
            # A turn whose opening was rejected in review is dropped with it.
            elif found and found[-1][0] == stored.object and len(found[-1][1]) == stored.turn:
                _, earlier, _ = found[-1] if self._every_turn else found.pop()
                found.append((stored.object, [*earlier, stored.record], stored.subset))
        return found
