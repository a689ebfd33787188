"""A user's own folder of 3D files as the source of a corpus."""

from pathlib import Path, PurePosixPath
from typing import Any

from ..build import Dataset
from ..items import Item
from ..objects import CorpusError
from .labels import read_labels
from .lookup import ShapeFiles, name_as_words, without_suffix


def folder_dataset(
    folder: Path, table: Path | None = None, *, label_from: str = "folder", up: str | None = None
) -> Dataset:
    """`label_from` ("folder", "name" or "none") labels the files that `table` does not."""
    files, dataset = ShapeFiles(folder, ignore=table), Dataset()
    known = _match(table, files, dataset.skipped) if table else {}
    if table and not known:
        raise CorpusError(f"{table} names none of the 3D files in {folder}.")
    for name in files.names:
        path = PurePosixPath(name)
        subfolder = path.parts[0] if len(path.parts) > 1 else ""
        label = name_as_words({"folder": subfolder, "name": path.stem, "none": ""}[label_from])
        fields: dict[str, Any] = {"family": without_suffix(name), "label": label, "up": up}
        dataset.items.append(Item(id=name, path=folder / name, **fields | known.get(name, {})))
    return dataset


def _match(table: Path, files: ShapeFiles, skipped: list[str]) -> dict[str, dict[str, Any]]:
    known: dict[str, dict[str, Any]] = {}
    for reference, fields in read_labels(table):
        if not (names := files.find(reference)):
            skipped.append(f"{table.name} lists {reference!r}, which is not in the folder.")
        for name in names:
            if repr(known.setdefault(name, fields)) != repr(fields):
                raise CorpusError(f"{table} has two different rows for {name}.")
    return known
