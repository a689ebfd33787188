"""A corpus with splits and template-written records, made from one that has only labels."""

import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..appearance import measure_appearance
from ..build import SHARD_SIZE, check_new
from ..objects import CorpusObject, part_test_families, read_objects
from ..shards import Packed, pack_object, write_shard
from ..store import SUBSETS, CorpusRecord, append_records
from ..synthetic import generate
from .compose import Attributes, Composer
from .kinds import read_table

#: Test objects are generated from another seed than any recipe is likely to train on.
_TEST_SEED = 2**31
_GENERATED_TEST_OBJECTS = 400
_RECORDS = 2


def compose_corpus(
    source: Path, out: Path, *, test_shards: Collection[str], generated: int, seed: int
) -> dict[str, int]:
    """Write the splits "train", "test" and "generated", and count their objects."""
    check_new(out)
    real = read_objects(source, test_shards=test_shards)
    held = part_test_families(real)
    tested = read_objects(source, test_shards=test_shards, split="test")
    splits = {
        "train": [o for o in real if o.family not in held] + generate(generated, seed),
        "test": list({o.family: o for o in tested}.values())
        + [o for o in real if o.family in held],
        "generated": generate(min(generated, _GENERATED_TEST_OBJECTS), _TEST_SEED + seed),
    }
    out.mkdir(parents=True, exist_ok=True)
    rng, labels = np.random.default_rng(seed), {o.label for o in real + tested}
    composers = {subset: Composer(labels, subset, sizes=False) for subset in SUBSETS}
    for split, objects in splits.items():
        objects = [objects[index] for index in rng.permutation(len(objects))]
        for number, start in enumerate(range(0, len(objects), SHARD_SIZE)):
            shard, some = f"{split}-{number:04}", objects[start : start + SHARD_SIZE]
            count = min(len(item.points) for item in some)
            write_shard(out, shard, [_packed(item, count) for item in some])
            # The held families share authors with the training set, so they test parts alone.
            records = (r for o in some for r in _records(o, composers, o.family not in held, rng))
            append_records(out, shard, records)
    if (source / "synonyms.json").exists():
        shutil.copyfile(source / "synonyms.json", out / "synonyms.json")
    return {split: len(objects) for split, objects in splits.items()}


def _packed(item: CorpusObject, count: int) -> Packed:
    row: dict[str, Any] = {"id": item.id, "label": item.label, "family": item.family}
    row["has_color"] = item.has_color
    if item.parts:
        parts = ({"name": p.name, "joint": p.joint, "bbox": p.box.tolist()} for p in item.parts)
        row["parts"] = [{"name": "body"}, *parts]
    owners = np.zeros(len(item.points), np.uint8)
    for index, part in enumerate(item.parts, 1):
        owners[part.members] = index
    return pack_object(row, item.points[:count], owners[:count])


def _records(
    item: CorpusObject, composers: dict[str, Composer], whole: bool, rng: np.random.Generator
) -> Iterator[CorpusRecord]:
    names = {part.name for part in item.parts}
    parts = tuple(name for name in read_table("phrases.toml")["motion"] if name in names)
    attributes = Attributes(item.label, measure_appearance(item.points, item.has_color), parts)
    for subset, wanted in ("whole", whole), ("parts", parts):
        for record in composers[subset].openings(attributes, _RECORDS, rng) if wanted else ():
            yield CorpusRecord(item.id, subset, record, source="template")
