"""Writing a gallery's folder from the index."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...common.atomic import check_new, replace_text, replacing, writing
from ...common.jsonl import Row
from ...serve.errors import RequestError
from ..index import Index
from ..library import Library
from ..output import read_captions
from ..pipeline import hinted, name_hint
from .cards import card_maker
from .copies import group_copies
from .moments import Moments
from .page import gallery_page

PAGE, LINES, _THUMBNAILS = "index.html", "objects.jsonl", "thumbnails"
#: Says that the folder's files may be replaced.
_MARK = ".shapechat-gallery"


class Tally(NamedTuple):
    files: int
    #: Not counting copies.
    objects: int
    errors: int
    #: Captions that were left out, since their files have changed.
    outdated: int


def write_gallery(library: Library, out: Path, captions: Path | None = None) -> Tally:
    captioned = _captions(captions, library) if captions else {}
    if not (out / _MARK).exists():
        check_new(out)
        out.mkdir(parents=True, exist_ok=True)
        (out / _MARK).touch()
    (out / _THUMBNAILS).mkdir(exist_ok=True)
    sure = library.config.tower_config.sure_probability

    def write(index: Index) -> Tally:
        lines, vectors, outdated = _lines(index, out, captioned)
        errors = [{"file": name, "error": error} for name, error in index.errors().items()]
        with replacing(out / LINES) as draft, draft.open("w") as file:
            for line in sorted([*lines, *errors], key=lambda line: line["file"]):
                print(json.dumps(line), file=file)
        title = library.folder.resolve().name
        replace_text(out / PAGE, gallery_page(title, lines, vectors, errors, sure))
        used = {out / line["thumbnail"] for line in lines}
        for unused in set((out / _THUMBNAILS).glob("?" * 20 + ".webp")) - used:
            unused.unlink()
        objects = len({line["group"] for line in lines})
        return Tally(len(lines) + len(errors), objects, len(errors), outdated)

    return library.indexed(card_maker(library), write, cards=True)


def _captions(path: Path, library: Library) -> dict[str, Row]:
    names = set(library.names)
    rows = {
        row["file"]: {"answer": row["answer"], "digest": row.get("digest")}
        for row in read_captions(path)
        if row["file"] in names and "answer" in row
    }
    if not rows:
        raise RequestError(f"{path} has no caption for any file in {library.folder}.")
    return rows


def _lines(
    index: Index, out: Path, captions: dict[str, Row]
) -> tuple[list[Row], dict[str, np.ndarray], int]:
    """A line and an embedding for each readable file, and the number of outdated captions."""
    lines, vectors, moments, outdated = [], {}, {}, 0
    for name, digest in index.digests().items():
        entry = index.entry(digest)
        assert entry and entry.card
        lines.append(
            {"file": name, **entry.card["fields"], "thumbnail": _kept(entry.thumbnail, out)}
        )
        vectors[name], moments[name] = entry.vector, Moments(*entry.card["moments"])
        if caption := captions.get(name):
            if caption["digest"] in (None, digest, hinted(digest, name_hint(name))):
                lines[-1]["caption"] = caption["answer"]
            else:
                outdated += 1
    groups = group_copies(moments)
    return [line | {"group": groups[line["file"]]} for line in lines], vectors, outdated


def _kept(thumbnail: bytes, out: Path) -> str:
    """Named by its content, so that it is written once and no browser shows an old one."""
    name = f"{_THUMBNAILS}/{hashlib.sha256(thumbnail).hexdigest()[:20]}.webp"
    if not (path := out / name).exists() or path.stat().st_size != len(thumbnail):
        with writing(path):
            path.write_bytes(thumbnail)
    return name
