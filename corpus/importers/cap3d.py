"""Cap3D: a cloud for each uid, and a CSV of uid and caption without a header."""

from pathlib import Path

from ..build import Dataset
from ..items import Item
from ..objects import CorpusError
from ..records import tidy_record
from ..store import CorpusRecord
from .lookup import ShapeFiles
from .tables import csv_rows

_QUESTION = "Describe this 3D object."


def cap3d_dataset(clouds: Path, captions: Path, *, up: str | None = None) -> Dataset:
    """Each caption is also a record without reasoning. An object keeps the first of several."""
    files, skipped = ShapeFiles(clouds, ignore=captions), []
    items: dict[str, Item] = {}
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
        items.setdefault(uid, Item(uid, uid, clouds / found[0], caption=caption, up=up))
    if not items and not skipped:
        raise CorpusError(f"No uid in {captions} has a cloud in {clouds}; unpack any archives.")
    if absent:
        skipped.append(f"{absent:,} of the captions have no cloud in {clouds}.")
    records = (
        CorpusRecord(uid, "whole", tidy_record(_QUESTION, None, item.caption or ""), captions.name)
        for uid, item in items.items()
    )
    return Dataset(list(items.values()), records, skipped)
