"""Sharing families out among the train, validation and test splits."""

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

from scipy.cluster.hierarchy import DisjointSet

from .objects import CorpusObject

#: From the least held out to the most.
SPLITS = ("train", "validation", "test")
_HELD_SHARE = 0.1


def seeded_rank(seed: int, *names: str) -> bytes:
    """A sort key that shuffles things in the same way, whatever else is among them."""
    return hashlib.sha256(json.dumps([seed, *names]).encode()).digest()


def join_families(families: Sequence[str], pairs: Iterable[tuple[int, int]]) -> list[str]:
    """Each object's family, once the families of each pair of objects have become one."""
    joined = DisjointSet(families)
    for first, second in pairs:
        joined.merge(families[first], families[second])
    names = {joined[min(group)]: min(group) for group in joined.subsets()}
    return [names[joined[family]] for family in families]


def assign_splits(families: Sequence[str], wishes: Sequence[str | None], seed: int) -> list[str]:
    """Each object's split: 80/10/10 as nearly as whole families allow.

    A family goes to the most held-out split that a member wishes for. A held-out split that any
    object wishes for gets no others, so that a published test set stays as it is.
    """
    chosen: dict[str, str] = {}
    for family, wish in zip(families, wishes, strict=True):
        if wish:
            chosen[family] = max(wish, chosen.get(family, wish), key=SPLITS.index)
    sizes = Counter(families)
    order = sorted(sizes, key=lambda family: seeded_rank(seed, family))
    for split in "test", "validation":
        free = [family for family in order if family not in chosen]
        # One family always stays for training.
        if split in wishes or len(free) + ("train" in chosen.values()) < 2 or not free:
            continue
        room = max(round(_HELD_SHARE * len(families)), min(sizes[family] for family in free))
        for family in free:
            if sizes[family] <= room:
                chosen[family], room = split, room - sizes[family]
    return [chosen.get(family, "train") for family in families]


def part_split(family: str) -> str:
    return {0: "test", 1: "validation"}.get(zlib.crc32(family.encode()) % 5, "train")


def part_test_families(objects: Iterable[CorpusObject]) -> set[str]:
    """About a fifth of the families that have parts, chosen by name alone."""
    return {o.family for o in objects if o.parts and part_split(o.family) == "test"}
