"""From objects and records of any origin to a new corpus, with one shard in memory at a time."""

import os
import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..shapes import ShapeError
from .items import Item, sample_item
from .objects import CorpusError
from .shards import Packed, write_shard
from .signature import twins
from .splits import SPLITS, assign_splits, join_families
from .store import CorpusRecord, append_records

SHARD_SIZE = 1000
SKIPPED_FILE = "skipped.txt"
_FILES_AT_ONCE = 256
_RECORDS_AT_ONCE = 20_000


@dataclass
class Dataset:
    """What an importer found."""

    items: list[Item] = field(default_factory=list)
    #: Read once, after the shapes. Those about objects that could not be read are left out.
    records: Iterable[CorpusRecord] = ()
    #: A sentence for each thing left out.
    skipped: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Built:
    #: By split.
    objects: Counter[str]
    records: int
    skipped: list[str]


def check_new(out: Path) -> None:
    if out.exists() and not (out.is_dir() and all(p.name[0] == "." for p in out.iterdir())):
        raise CorpusError(f"{out} already exists and is not an empty folder; choose another.")


def build_corpus(dataset: Dataset, out: Path, *, points: int, seed: int = 0) -> Built:
    """Nothing appears in `out` until all of it is ready."""
    check_new(out)
    out.mkdir(parents=True, exist_ok=True)
    skipped = list(dataset.skipped)
    with tempfile.TemporaryDirectory(prefix=".building-", dir=out) as scratch:
        spool, draft = Path(scratch, "spool"), Path(scratch, "draft")
        spool.mkdir()
        draft.mkdir()
        signatures = _sample_all(dataset.items, spool, points, seed, skipped)
        if not signatures:
            raise CorpusError(f"No object could be read. {' '.join(skipped[:1])}".strip())
        items = [dataset.items[number] for number in signatures]
        pairs = twins(np.array(list(signatures.values())))
        families = join_families([item.family for item in items], pairs)
        splits = assign_splits(families, [item.split for item in items], seed)

        homes: dict[str, str] = {}
        placed = list(zip(signatures, families, splits, strict=True))
        for split in SPLITS:
            members = [(number, family) for number, family, home in placed if home == split]
            for index, start in enumerate(range(0, len(members), SHARD_SIZE)):
                shard = f"{split}-{index:04}"
                objects = [_unspool(spool, *each) for each in members[start : start + SHARD_SIZE]]
                write_shard(draft, shard, objects)
                homes |= {packed.row["id"]: shard for packed in objects}
        records = _write_records(draft, dataset.records, homes)
        if skipped:
            lines = "".join(f"{line}\n" for line in skipped)
            (draft / SKIPPED_FILE).write_text(lines, encoding="utf-8", errors="replace")
        for path in list(draft.iterdir()):
            path.rename(out / path.name)
    return Built(Counter(splits), records, skipped)


def _sample_all(
    items: Sequence[Item], spool: Path, points: int, seed: int, skipped: list[str]
) -> dict[int, np.ndarray]:
    """Leave each readable item in `spool` under its number, and give its signature."""

    def sample(number: int) -> np.ndarray | str:
        item = items[number]
        try:
            packed, signature = sample_item(item, points, seed)
        except ShapeError as error:
            return str(error) if item.id == item.path.name else f"{item.id}: {error}"
        (spool / str(number)).write_bytes(pickle.dumps(packed))
        return signature

    signatures, waiting = {}, iter(range(len(items)))
    with (
        ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool,
        tqdm(total=len(items), unit="object", disable=None) as progress,
    ):
        while numbers := list(islice(waiting, _FILES_AT_ONCE)):
            for number, result in zip(numbers, pool.map(sample, numbers), strict=True):
                if isinstance(result, str):
                    skipped.append(result)
                else:
                    signatures[number] = result
                progress.update()
    return signatures


def _unspool(spool: Path, number: int, family: str) -> Packed:
    path = spool / str(number)
    packed: Packed = pickle.loads(path.read_bytes())
    path.unlink()
    packed.row["family"] = family
    return packed


def _write_records(corpus: Path, records: Iterable[CorpusRecord], homes: dict[str, str]) -> int:
    waiting, count = (stored for stored in records if stored.object in homes), 0
    while batch := list(islice(waiting, _RECORDS_AT_ONCE)):
        by_shard = defaultdict(list)
        for stored in batch:
            by_shard[homes[stored.object]].append(stored)
        for shard, group in by_shard.items():
            append_records(corpus, shard, group)
        count += len(batch)
    return count
