"""A whole copy of a corpus, in splits, with template-written records about its labelled objects."""

import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from ...common.atomic import new_folder
from ..appearance import measure_appearance
from ..lines import read_rows
from ..objects import CorpusError, CorpusObject
from ..shards import SYNONYMS_FILE, CloudReader, Shard, shard_splits, write_split
from ..splits import part_test_families
from ..store import SUBSETS, CorpusRecord, distribute, record_row
from ..synthetic import generate
from ..views import VIEWS_FOLDER
from .compose import Attributes, Composer
from .kinds import read_table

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
        if not (labels := {o.label for objects in splits.values() for o in objects if o.label}):
            raise CorpusError(f"{source} holds no labelled objects.")
        composers = {subset: Composer(labels, subset, sizes=False) for subset in SUBSETS}
        rng, moved = np.random.default_rng(seed), defaultdict(dict)
        for split, objects in splits.items():
            objects = [objects[index] for index in rng.permutation(len(objects))]
            homes = write_split(draft, split, sorted(objects, key=lambda item: item.point_count))
            for item in objects:
                moved[item.shard][item.id] = homes[item.id]
            # The held families share authors with the training set, so they test parts alone.
            records = (
                r for o in objects for r in _records(o, composers, o.family not in held, rng)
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
    item: CorpusObject, composers: dict[str, Composer], whole: bool, rng: np.random.Generator
) -> Iterator[CorpusRecord]:
    if not item.label:
        return
    names = {part.name for part in item.parts}
    parts = tuple(name for name in read_table("phrases.toml")["motion"] if name in names)
    attributes = Attributes(item.label, measure_appearance(item.points, item.has_color), parts)
    for subset, wanted in ("whole", whole), ("parts", parts):
        for record in composers[subset].openings(attributes, _RECORDS, rng) if wanted else ():
            yield CorpusRecord(item.id, subset, record, source="template")
