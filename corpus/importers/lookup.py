"""The 3D files under a folder, and which of them a table's name for one means."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from ...shapes import SUFFIXES
from ...shapes.files.folders import find_shapes
from ..objects import CorpusError


class FileLookup:
    def __init__(self, folder: Path, *, ignore: Path | None = None) -> None:
        self.names = find_shapes(folder, ignore=ignore)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in self.names:
            self._by_stem[posixpath.basename(without_suffix(_plain(name)))].append(name)

    def find(self, reference: str) -> list[str]:
        """The file that `reference` ends or is the end of; without an extension, in each format."""
        wanted = _plain(reference)
        base = posixpath.basename(wanted)
        spellings = {name: without_suffix(_plain(name)) for name in self._by_stem.get(base, ())}
        if base != without_suffix(base):
            spellings |= {n: _plain(n) for n in self._by_stem.get(without_suffix(base), ())}
        found = [name for name, spelt in spellings.items() if spelt == wanted] or [
            name
            for name, spelt in spellings.items()
            if spelt.endswith(f"/{wanted}") or wanted.endswith(f"/{spelt}")
        ]
        if len(set(map(without_suffix, found))) > 1:
            found = [n for n in found if reference in (n, without_suffix(n))] or found
        if len(set(map(without_suffix, found))) > 1:
            raise CorpusError(f"{reference} could be {found[0]} or {found[-1]}; give its path.")
        return found


def without_suffix(name: str) -> str:
    stem, suffix = posixpath.splitext(name)
    return stem if suffix.lower() in SUFFIXES else name


def name_as_words(name: str) -> str | None:
    """`desk_lamp`, `DeskLamp` and `desk-lamp 02` are all "desk lamp"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name)
    return " ".join(re.sub(r"[\d\s().]+$", "", spaced).lower().split()) or None


def _plain(name: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/")).lower()
