"""Cap3D: a cloud for each uid, and a CSV of uid and caption without a header."""

from pathlib import Path

from ..build import Dataset
from ..objects import CorpusError, CorpusObject
from ..records import Record, tidy_record
from ..shape_file import ShapeFile
from ..store import CorpusRecord
from .lookup import FileLookup
from .tables import csv_rows

_QUESTION = "Describe this 3D object."


def cap3d_dataset(clouds: Path, captions: Path, *, up: str | None = None) -> Dataset:
    """Each caption is also a record without reasoning. An object keeps the first of several."""
    files, skipped = FileLookup(clouds, ignore=captions), []
    items: dict[str, ShapeFile] = {}
    absent = 0
    for line, (uid, *rest) in csv_rows(captions):
        if not (found := files.find(uid)):
            absent += 1
            continue
        try:
            if any(rest[1:]):
                raise ValueError("it has more than a uid and a caption")
            caption = tidy_record(_QUESTION, None, "".join(rest)).conclusion
        except ValueError as error:
            skipped.append(f"Cannot use line {line} of {captions.name}: {error}.")
            continue
        item = CorpusObject(uid, uid, caption=caption)
        items.setdefault(uid, ShapeFile(item, clouds / found[0], up=up))
    if not items and not skipped:
        raise CorpusError(f"No uid in {captions} has a cloud in {clouds}; unpack any archives.")
    if absent:
        skipped.append(f"{absent:,} of the captions have no cloud in {clouds}.")
    records = (
        CorpusRecord(uid, "whole", Record(_QUESTION, None, file.item.caption or ""), captions.name)
        for uid, file in items.items()
    )
    return Dataset(list(items.values()), records, skipped)
