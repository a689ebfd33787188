"""A corpus folder: shards of labelled clouds, each a `.npz` beside a `.jsonl` in the same order."""

import json
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: What a stored coordinate is divided by.
XYZ_SCALE = 32767


class CorpusError(ValueError):
    """A corpus that cannot be used. The message is one plain sentence."""


@dataclass(frozen=True, eq=False)
class CorpusPart:
    name: str
    #: "revolute", "prismatic", "fixed", or None if it is not known.
    joint: str | None
    #: [2, 3]: the least and greatest corner, in the frame of the object's points.
    box: NDArray[np.float32]
    #: [N]: which of the object's points lie on the part.
    members: NDArray[np.bool_] = field(repr=False)


@dataclass(frozen=True, eq=False)
class CorpusObject:
    id: str
    shard: str
    label: str
    #: Variants of one design share a family.
    family: str
    has_color: bool
    #: [N, 6]: xyz in the unit ball with Z up, and rgb from 0 to 1.
    points: NDArray[np.float32] = field(repr=False)
    parts: tuple[CorpusPart, ...] = ()


def read_objects(
    folder: Path, *, test_shards: Collection[str], split: str = "train"
) -> list[CorpusObject]:
    """The labelled objects of one split.

    Shards named like `train-0000` give a corpus its own splits. Otherwise `test_shards` are the
    test split, and all the others are for training.
    """
    shards = {path.stem: path for path in sorted(folder.glob("*.jsonl"))}
    has_splits = any(name.startswith("train-") for name in shards)
    # A misspelt test shard would otherwise be trained on.
    if not has_splits and (unknown := sorted(set(test_shards) - set(shards))):
        raise CorpusError(f"{folder} has no shard named {unknown[0]}.")

    def split_of(name: str) -> str:
        return "test" if name in test_shards else name.partition("-")[0] if has_splits else "train"

    chosen = [path for name, path in shards.items() if split_of(name) == split]
    objects = [item for path in chosen for item in _read_shard(path)]
    if not objects:
        raise CorpusError(f"{folder} holds no labelled {split} objects.")
    return objects


def read_synonyms(folder: Path) -> dict[str, tuple[str, ...]]:
    """All the names for each label in the optional `synonyms.json`, a list of lists of labels."""
    path = folder / "synonyms.json"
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


def part_test_families(objects: list[CorpusObject]) -> set[str]:
    """About a fifth of the families that have parts, chosen by name alone."""
    return {o.family for o in objects if o.parts and zlib.crc32(o.family.encode()) % 5 == 0}


def unpack_points(xyz: np.ndarray, rgb: np.ndarray) -> NDArray[np.float32]:
    return np.concatenate([xyz / XYZ_SCALE, rgb / 255], axis=-1, dtype=np.float32)


def _read_shard(path: Path) -> list[CorpusObject]:
    try:
        rows = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        with np.load(path.with_suffix(".npz")) as arrays:
            if arrays["ids"].tolist() != [row["id"] for row in rows]:
                raise ValueError("its .npz lists other objects")
            clouds = unpack_points(arrays["xyz"], arrays["rgb"])
            owners = arrays.get("part", np.zeros(clouds.shape[:2], np.uint8))
        return [
            CorpusObject(
                row["id"],
                path.stem,
                row["label"],
                row["family"],
                row["has_color"],
                cloud,
                _parts(row.get("parts") or [], owner),
            )
            for row, cloud, owner in zip(rows, clouds, owners, strict=True)
            if row["label"]
        ]
    except (KeyError, ValueError) as error:
        raise CorpusError(f"{path} is not a corpus shard ({error}).") from error


def _parts(rows: list[dict[str, Any]], owner: NDArray[np.integer]) -> tuple[CorpusPart, ...]:
    """The first row is the body."""
    return tuple(
        CorpusPart(row["name"], row.get("joint"), np.array(row["bbox"], np.float32), owner == index)
        for index, row in enumerate(rows[1:], 1)
    )
