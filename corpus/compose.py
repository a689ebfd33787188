"""A whole copy of a corpus, in splits, with records of its labels and measurements."""

import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..common.atomic import new_folder
from ..common.reasoning import Steps
from .lines import read_rows
from .numbers import count_records, measurement_records
from .objects import CorpusError, CorpusObject
from .records import Record
from .shards import SYNONYMS_FILE, CloudReader, Shard, shard_splits, write_split
from .splits import part_test_families
from .store import CorpusRecord, distribute, original_records, record_row
from .synthetic import generate
from .views import VIEWS_FOLDER

#: Test objects are generated from another seed than any recipe is likely to train on.
_TEST_SEED = 2**31
_GENERATED_TEST_OBJECTS = 400
_RECORDS = 2


def compose_corpus(
    source: Path, out: Path, *, test_shards: Collection[str], generated: int, seed: int
) -> dict[str, int]:
    """Count the objects of each split that it writes."""
    with new_folder(out) as draft:
        clouds, shards = CloudReader(source), shard_splits(source, test_shards)
        splits: dict[str, list[CorpusObject]] = defaultdict(list)
        for shard, split in shards.items():
            splits[split] += map(clouds.load, Shard(source, shard).values())
        held = part_test_families(item for item in splits["train"] if item.label)
        splits["test"] += [item for item in splits["train"] if item.family in held]
        splits["train"] = [item for item in splits["train"] if item.family not in held]
        splits["train"] += generate(generated, seed)
        splits["generated"] += generate(min(generated, _GENERATED_TEST_OBJECTS), _TEST_SEED + seed)
        if not any(item.label for objects in splits.values() for item in objects):
            raise CorpusError(f"{source} holds no labelled objects.")
        written = {stored.object for shard in shards for stored in original_records(source, shard)}
        rng, moved = np.random.default_rng(seed), defaultdict(dict)
        for split, objects in splits.items():
            objects = [objects[index] for index in rng.permutation(len(objects))]
            homes = write_split(draft, split, sorted(objects, key=lambda item: item.point_count))
            for item in objects:
                moved[item.shard][item.id] = homes[item.id]
            # The held families share authors with the training set, so they test parts alone.
            records = (
                r for o in objects for r in _records(o, o.family not in held, o.id in written, rng)
            )
            distribute(draft / "records", map(record_row, records), homes)
        for kind in "records", "reviews":
            for shard in shards:
                rows = read_rows(source / kind / f"{shard}.jsonl", dict)
                distribute(draft / kind, rows, moved[shard])
        if (source / VIEWS_FOLDER).exists():
            shutil.copytree(source / VIEWS_FOLDER, draft / VIEWS_FOLDER)
        if (source / SYNONYMS_FILE).exists():
            shutil.copyfile(source / SYNONYMS_FILE, draft / SYNONYMS_FILE)
    return {split: len(objects) for split, objects in splits.items()}


def _records(
    item: CorpusObject, whole: bool, has_records: bool, rng: np.random.Generator
) -> Iterator[CorpusRecord]:
    if not item.label:
        return
    name = f"{'an' if item.label[0].lower() in 'aeiou' else 'a'} {item.label}"
    naming = Record(
        "What is this?",
        Steps(f"It has the shape of {name}.", "Its shape suits its use.", "That names it."),
        f"It is {name}.",
    )
    about = chain([naming] * (not has_records), measurement_records(item, rng))
    for subset, records in ("whole", about if whole else ()), ("parts", count_records(item, rng)):
        for record in islice(records, _RECORDS):
            yield CorpusRecord(item.id, subset, record, source="template")
