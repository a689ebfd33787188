"""A user's own folder of 3D files as the source of a corpus."""

from pathlib import Path, PurePosixPath
from typing import Any

from ..build import Dataset
from ..objects import CorpusError, CorpusObject
from ..shape_file import ShapeFile
from .labels import read_labels
from .lookup import FileLookup, name_as_words, without_suffix


def folder_dataset(
    folder: Path, table: Path | None = None, *, label_from: str = "folder", up: str | None = None
) -> Dataset:
    """`label_from` ("folder", "name" or "none") labels the files that `table` does not."""
    files, dataset = FileLookup(folder, ignore=table), Dataset()
    known = _match(table, files, dataset.skipped) if table else {}
    if table and not known:
        raise CorpusError(f"{table} names none of the 3D files in {folder}.")
    for name in files.names:
        path = PurePosixPath(name)
        subfolder = path.parts[0] if len(path.parts) > 1 else ""
        label = name_as_words({"folder": subfolder, "name": path.stem, "none": ""}[label_from])
        fields: dict[str, Any] = {"family": without_suffix(name), "label": label}
        fields |= known.get(name, {})
        split, axis = fields.pop("split", None), fields.pop("up", up)
        dataset.files.append(ShapeFile(CorpusObject(name, **fields), folder / name, split, axis))
    return dataset


def _match(table: Path, files: FileLookup, skipped: list[str]) -> dict[str, dict[str, Any]]:
    known: dict[str, dict[str, Any]] = {}
    for reference, fields in read_labels(table):
        if not (names := files.find(reference)):
            skipped.append(f"{table.name} lists {reference!r}, which is not in the folder.")
        for name in names:
            if repr(known.setdefault(name, fields)) != repr(fields):
                raise CorpusError(f"{table} has two different rows for {name}.")
    return known
