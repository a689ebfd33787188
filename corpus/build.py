"""From objects and records of any origin to a new corpus, with one shard in memory at a time."""

import os
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..common.atomic import new_folder
from ..shapes import ShapeError
from ..shapes.workers import shared_workers
from .objects import CorpusError, CorpusObject
from .shape_file import ShapeFile
from .shards import write_split
from .signature import twins
from .splits import SPLITS, assign_splits, join_families
from .store import CorpusRecord, distribute, record_row

SKIPPED_FILE = "skipped.txt"
_FILES_AT_ONCE = 256


@dataclass
class Dataset:
    """What an importer found."""

    files: list[ShapeFile] = field(default_factory=list)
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


def build_corpus(
    dataset: Dataset,
    out: Path,
    *,
    points: int,
    seed: int = 0,
    views: bool = True,
    view_size: int = 224,
) -> Built:
    skipped = list(dataset.skipped)
    with new_folder(out) as draft, tempfile.TemporaryDirectory(dir=draft) as scratch:
        read = partial(
            ShapeFile.sample,
            count=points,
            seed=seed,
            corpus=draft.absolute() if views else None,
            side=view_size,
        )
        signatures = _sample_all(dataset.files, spool := Path(scratch), read, skipped)
        if not signatures:
            raise CorpusError(f"No object could be read. {' '.join(skipped[:1])}".strip())
        files = [dataset.files[number] for number in signatures]
        pairs = twins(np.array(list(signatures.values())))
        families = join_families([file.item.family for file in files], pairs)
        splits = assign_splits(families, [file.split for file in files], seed)

        homes, placed = {}, list(zip(signatures, families, splits, strict=True))
        for split in SPLITS:
            members = (_unspool(spool, n, family) for n, family, own in placed if own == split)
            homes |= write_split(draft, split, members)
        records = distribute(draft / "records", map(record_row, dataset.records), homes)
        if skipped:
            lines = "".join(f"{line}\n" for line in skipped)
            (draft / SKIPPED_FILE).write_text(lines, encoding="utf-8", errors="replace")
    return Built(Counter(splits), records, skipped)


def _sample_all(
    files: Sequence[ShapeFile], spool: Path, read: Callable[[ShapeFile], Any], skipped: list[str]
) -> dict[int, np.ndarray]:
    """Leave each readable object in `spool` under its number, and give its signature."""

    def sample(number: int) -> np.ndarray | str:
        # A worker may have started in another folder.
        file = replace(files[number], path=files[number].path.absolute())
        try:
            item, signature = workers.call(file.path.name, partial(read, file))
        except ShapeError as error:
            return str(error) if file.item.id == file.path.name else f"{file.item.id}: {error}"
        (spool / str(number)).write_bytes(pickle.dumps(item))
        return signature

    workers, signatures, waiting = shared_workers(), {}, iter(range(len(files)))
    with (
        ThreadPoolExecutor(min(os.cpu_count() or 1, workers.count)) as pool,
        tqdm(total=len(files), unit="object", disable=None) as progress,
    ):
        while numbers := list(islice(waiting, _FILES_AT_ONCE)):
            for number, result in zip(numbers, pool.map(sample, numbers), strict=True):
                if isinstance(result, str):
                    skipped.append(result)
                else:
                    signatures[number] = result
                progress.update()
    return signatures


def _unspool(spool: Path, number: int, family: str) -> CorpusObject:
    item = pickle.loads((path := spool / str(number)).read_bytes())
    path.unlink()
    return replace(item, family=family)
