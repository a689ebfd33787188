"""A corpus folder: shards of objects, each a `.jsonl` beside a `.npz` of their clouds."""

import hashlib
import json
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from .lines import append_rows, read_rows
from .objects import CorpusError, CorpusObject, QuantisedCloud
from .splits import SPLITS
from .views import views_path

SHARD_SIZE = 1000
SYNONYMS_FILE = "synonyms.json"


class Shard(dict[str, CorpusObject]):
    """A shard's objects by id, without their clouds."""

    def __init__(self, corpus: Path, name: str) -> None:
        self._path = corpus / f"{name}.jsonl"
        for item in read_rows(self._path, lambda row: CorpusObject.from_row(row, name), whole=True):
            if self.setdefault(item.id, item) is not item:
                raise CorpusError(f"{self._path} lists {item.id!r} twice.")

    def __missing__(self, name: str) -> CorpusObject:
        raise CorpusError(f"A record is about {name!r}, which {self._path} lacks.")


class CloudReader:
    """Holds one shard's clouds at a time, so ask for them shard by shard."""

    def __init__(self, corpus: Path) -> None:
        self._corpus = corpus
        self._held: tuple[str, dict[str, tuple[Any, ...]]] = ("", {})

    def load(self, item: CorpusObject) -> CorpusObject:
        shard, clouds = self._held
        with _arrays_of(self._corpus, item.shard) as path:
            if shard != item.shard:
                with np.load(path) as arrays:
                    xyz = arrays["xyz"]
                    part = arrays.get("part", np.zeros(xyz.shape[:2], np.uint8))
                    rows = zip(xyz, arrays["rgb"], part, strict=True)
                    clouds = dict(zip(arrays["ids"].tolist(), rows, strict=True))
                self._held = item.shard, clouds
        if item.id not in clouds:
            raise CorpusError(f"{path} has no cloud for {item.id!r}.")
        # Copies, so that one object does not keep its whole shard in memory.
        cloud = QuantisedCloud(*(rows.copy() for rows in clouds[item.id]))
        views = views_path(self._corpus, item.id)
        return replace(item, cloud=cloud, views=views if views.exists() else None)


def shard_splits(corpus: Path, test_shards: Collection[str] = ()) -> dict[str, str]:
    """Each shard's split: "test" for `test_shards`, or else the start of a name like `test-0000`.

    Where no shard is named `train-...`, those that name no split are for training.
    """
    starts = {}
    for path in sorted(corpus.glob("[!.]*.jsonl")):
        start = path.stem.partition("-")[0]
        if path.with_suffix(".npz").exists():
            starts[path.stem] = start
        elif start in SPLITS and start != path.stem:
            raise CorpusError(f"{path} has no .npz beside it.")
    if not starts:
        raise CorpusError(f"{corpus} is not a corpus; make one with shapechat corpus build.")
    named = any(name.startswith("train-") for name in starts)
    for name in sorted(set(test_shards) - starts.keys()):
        # A misspelt test shard would otherwise be trained on.
        if not named or name.startswith("train"):
            raise CorpusError(f"{corpus} has no shard named {name}.")
    splits = {name: s if named or s in SPLITS else "train" for name, s in starts.items()}
    return splits | {name: "test" for name in test_shards if name in splits}


def shard_names(
    corpus: Path, split: str | None = None, test_shards: Collection[str] = ()
) -> list[str]:
    """The shards of a split, those named `split` or `split-...`, or else all of them."""
    names = [
        name
        for name, own in shard_splits(corpus, test_shards).items()
        if split in (None, own) or (split not in SPLITS and f"{name}-".startswith(f"{split}-"))
    ]
    if not names:
        raise CorpusError(f"{corpus} has no {split} shard.")
    return names


def each_object(corpus: Path, shards: Iterable[str]) -> Iterator[CorpusObject]:
    """Without their clouds."""
    for shard in shards:
        yield from Shard(corpus, shard).values()


def labelled_objects(
    corpus: Path, *, test_shards: Collection[str], split: str = "train"
) -> list[CorpusObject]:
    """With their clouds."""
    items = each_object(corpus, shard_names(corpus, split, test_shards))
    if not (found := list(map(CloudReader(corpus).load, (o for o in items if o.label)))):
        raise CorpusError(f"{corpus} holds no labelled {split} objects.")
    return found


def read_synonyms(corpus: Path) -> dict[str, tuple[str, ...]]:
    """All the names for each label in the optional list of lists of labels."""
    path = corpus / SYNONYMS_FILE
    try:
        groups = json.loads(path.read_bytes()) if path.exists() else []
    except ValueError:
        groups = None
    if not isinstance(groups, list) or not all(
        isinstance(group, list) and all(isinstance(name, str) and name for name in group)
        for group in groups
    ):
        raise CorpusError(f"{path} is not a JSON list of lists of labels.")
    return {name: tuple(group) for group in groups for name in group}


def shards_digest(corpus: Path, shards: Iterable[str]) -> str:
    """Changes with any object or cloud. The clouds count by their archive's own checksums."""
    whole = hashlib.sha256()
    for shard in shards:
        whole.update((corpus / f"{shard}.jsonl").read_bytes())
        with _arrays_of(corpus, shard) as path, zipfile.ZipFile(path) as archive:
            whole.update(repr([member.CRC for member in archive.infolist()]).encode())
    return whole.hexdigest()


def write_split(corpus: Path, split: str, objects: Iterable[CorpusObject]) -> dict[str, str]:
    """Give each id's shard. A change in the number of points starts a new one."""
    homes, numbers = {}, count()
    for _, alike in groupby(objects, lambda item: item.point_count):
        while some := list(islice(alike, SHARD_SIZE)):
            shard, ids = f"{split}-{next(numbers):04}", [item.id for item in some]
            if twice := [name for name, n in Counter(ids).items() if n > 1 or name in homes]:
                raise CorpusError(f"Two {split} objects have the id {twice[0]!r}.")
            xyz, rgb, part = zip(*(item.cloud or () for item in some), strict=True)
            parts: dict[str, Any] = {"part": part} if any(item.parts for item in some) else {}
            np.savez(corpus / f"{shard}.npz", ids=ids, xyz=xyz, rgb=rgb, **parts)
            append_rows(corpus / f"{shard}.jsonl", (item.to_row() for item in some))
            homes |= dict.fromkeys(ids, shard)
    return homes


@contextmanager
def _arrays_of(corpus: Path, shard: str) -> Iterator[Path]:
    try:
        yield corpus / f"{shard}.npz"
    except (KeyError, ValueError, EOFError, zipfile.BadZipFile):
        raise CorpusError(f"{corpus / shard}.npz is damaged.") from None
