"""A corpus folder: shards of labelled clouds, each a `.npz` beside a `.jsonl` in the same order."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


class CorpusError(ValueError):
    """A corpus that cannot be used. The message is one plain sentence."""


@dataclass(frozen=True)
class CorpusObject:
    id: str
    shard: str
    label: str
    #: Variants of one design share a family.
    family: str
    has_color: bool
    #: [N, 6]: xyz in the unit ball with Z up, and rgb from 0 to 1.
    points: NDArray[np.float32]


def read_objects(
    folder: Path, *, test_shards: Collection[str], split: str = "train"
) -> list[CorpusObject]:
    """The labelled objects of the "test" shards, or of all the others for "train"."""
    shards = {path.stem: path for path in sorted(folder.glob("*.jsonl"))}
    # A misspelt test shard would otherwise be trained on.
    if unknown := sorted(set(test_shards) - set(shards)):
        raise CorpusError(f"{folder} has no shard named {unknown[0]}.")
    objects = [
        item
        for name, path in shards.items()
        if (name in test_shards) == (split == "test")
        for item in _read_shard(path)
    ]
    if not objects:
        raise CorpusError(f"{folder} holds no labelled {split} objects.")
    return objects


def _read_shard(path: Path) -> list[CorpusObject]:
    try:
        rows = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        with np.load(path.with_suffix(".npz")) as arrays:
            if arrays["ids"].tolist() != [row["id"] for row in rows]:
                raise ValueError("its .npz lists other objects")
            clouds = np.concatenate(
                [arrays["xyz"] / 32767, arrays["rgb"] / 255], axis=-1, dtype=np.float32
            )
        return [
            CorpusObject(row["id"], path.stem, row["label"], row["family"], row["has_color"], cloud)
            for row, cloud in zip(rows, clouds, strict=True)
            if row["label"]
        ]
    except (KeyError, ValueError) as error:
        raise CorpusError(f"{path} is not a corpus shard ({error}).") from error
