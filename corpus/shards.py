"""Writing shards, and reading every object in them, labelled or not, one cloud at a time."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .lines import append_lines, read_lines
from .objects import XYZ_SCALE, CorpusError, unpack_points


class Packed(NamedTuple):
    """An object as a shard stores it."""

    row: dict[str, Any]
    xyz: np.ndarray
    rgb: np.ndarray
    part: np.ndarray


@dataclass(frozen=True, eq=False)
class Entry:
    """What a shard says about an object."""

    id: str
    shard: str
    label: str | None
    caption: str | None
    family: str
    has_color: bool
    #: The x, y and z extent with Z up, in the file's units.
    size: list[float] | None
    #: Each has a `name`, and may have a `joint` and a `bbox`. The body is not among them.
    parts: list[dict[str, Any]]


def pack_object(row: dict[str, Any], points: np.ndarray, part: np.ndarray) -> Packed:
    xyz = np.rint(points[:, :3].clip(-1, 1) * XYZ_SCALE).astype(np.int16)
    return Packed(row, xyz, np.rint(points[:, 3:] * 255).astype(np.uint8), part)


def write_shard(corpus: Path, shard: str, objects: Sequence[Packed]) -> None:
    rows, xyz, rgb, part = zip(*objects, strict=True)
    arrays: dict[str, Any] = {"ids": [row["id"] for row in rows], "xyz": xyz, "rgb": rgb}
    if any(row.get("parts") for row in rows):
        arrays["part"] = part
    np.savez(corpus / f"{shard}.npz", **arrays)
    append_lines(corpus / f"{shard}.jsonl", rows)


def shard_names(corpus: Path, split: str | None = None) -> list[str]:
    """The shards named `split` or `split-...`, or else all of them."""
    names = sorted(
        path.stem for path in corpus.glob("*.jsonl") if path.with_suffix(".npz").exists()
    )
    if not names:
        raise CorpusError(f"{corpus} is not a corpus; make one with shapechat corpus build.")
    if split and not (names := [n for n in names if n == split or n.startswith(f"{split}-")]):
        raise CorpusError(f"{corpus} has no {split} shard.")
    return names


def read_entries(corpus: Path, shard: str) -> dict[str, Entry]:
    """By id, in the shard's order."""

    def parse(row: dict[str, Any]) -> tuple[str, Entry]:
        return row["id"], Entry(
            id=row["id"],
            shard=shard,
            label=row["label"],
            caption=row.get("caption"),
            family=row["family"],
            has_color=row["has_color"],
            size=row.get("size"),
            parts=(row.get("parts") or [])[1:] + row.get("unplaced_parts", []),
        )

    return dict(read_lines(corpus / f"{shard}.jsonl", parse))


def entry_for(entries: dict[str, Entry], shard: str, name: str) -> Entry:
    if name not in entries:
        raise CorpusError(f"A record of shard {shard} is about {name!r}, which the shard lacks.")
    return entries[name]


def as_source(
    points: np.ndarray, has_color: bool, size: Sequence[float] | None
) -> dict[str, np.ndarray]:
    """A stored cloud at its original size, and without colour if it had none, as its file was."""
    xyz = points[:, :3]
    if size is not None:
        xyz = xyz * (max(size) / np.ptp(xyz, axis=0).max())
    return {"xyz": xyz, "rgb": points[:, 3:]} if has_color else {"xyz": xyz}


class Clouds:
    """Holds one shard's clouds at a time, so ask for them shard by shard."""

    def __init__(self, corpus: Path) -> None:
        self._corpus = corpus
        self._held: tuple[str, dict[str, tuple[np.ndarray, np.ndarray]]] = ("", {})

    def source(self, entry: Entry) -> dict[str, np.ndarray]:
        return as_source(self.points(entry), entry.has_color, entry.size)

    def points(self, entry: Entry) -> np.ndarray:
        """float32 [N, 6]: xyz in the unit ball with Z up, and rgb from 0 to 1."""
        path = self._corpus / f"{entry.shard}.npz"
        try:
            shard, clouds = self._held
            if shard != entry.shard:
                with np.load(path) as arrays:
                    pairs = zip(arrays["xyz"], arrays["rgb"], strict=True)
                    clouds = dict(zip(arrays["ids"].tolist(), pairs, strict=True))
                self._held = entry.shard, clouds
            xyz, rgb = clouds[entry.id]
        except (KeyError, ValueError, EOFError, zipfile.BadZipFile):
            raise CorpusError(f"{path} is damaged, or has no cloud for {entry.id!r}.") from None
        return unpack_points(xyz, rgb)
