"""JSON Lines that list 3D files, each with what is known of it and its conversations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...shapes.frames import TO_Z_UP
from ...shapes.geometry import Mesh, Points
from ...shapes.load import to_cloud
from ...shapes.units import check_units
from ..build import Dataset
from ..lines import read_rows
from ..marked import moved
from ..objects import CorpusObject, PartLabel
from ..records import tidy_record
from ..shape_file import ShapeFile, read_file
from ..store import CorpusRecord


def listing_dataset(folder: Path, listings: Sequence[Path]) -> Dataset:
    """`folder` holds the files. Each line is an object; docs/corpus.md has its fields."""
    files, records = [], []
    for listing in listings:
        for file, own in read_rows(listing, partial(_parse, folder, listing.name), whole=True):
            files.append(file)
            records += own
    return Dataset(files, records)


def _parse(folder: Path, source: str, row: dict[str, Any]) -> tuple[ShapeFile, list[CorpusRecord]]:
    path, name = folder / (file := row.pop("file")), row.pop("id", file)
    records = list(_records(name, source, row.pop("conversations", [])))
    split, up, size = (row.pop(field, None) for field in ("split", "up", "size"))
    parts = [PartLabel(part) for part, n in row.pop("parts", {}).items() for _ in range(n)]
    reader, reads_units = partial(_stretched, up, size) if size else read_file, "units" not in row
    if (units := row.pop("units", None)) is not None:
        check_units(units)
    family, label = row.pop("family", name), row.pop("label", None)
    item = CorpusObject(name, family, label, parts=tuple(parts), units=units, extra=row)
    return ShapeFile(item, path, split, up, reader=reader, reads_units=reads_units), records


def _records(name: str, source: str, conversations: list[Any]) -> Iterator[CorpusRecord]:
    for turns in conversations:
        for number, turn in enumerate(turns):
            record = tidy_record(turn["question"], turn.get("steps"), turn["conclusion"])
            yield CorpusRecord(name, turn.get("subset", "whole"), record, source, number)


def _stretched(up: str | None, size: list[float], path: Path) -> Mesh | Points:
    """A mesh gets that width, depth and height, as a furniture catalogue gives them."""
    if isinstance(shape := read_file(path), Mesh):
        sides = np.ptp(to_cloud(shape, 1, up, 0).bounds, axis=0)
        wanted = np.abs(np.transpose(TO_Z_UP[up or shape.up])) @ size
        scale = np.divide(wanted, sides, out=np.ones(3), where=sides > 0)
        return replace(shape, primitives=moved(shape, np.diag(scale)).primitives)
    return shape
