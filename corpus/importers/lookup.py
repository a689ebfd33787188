"""The 3D files under a folder, and which of them a table's name for one means."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from ...shapes import SUFFIXES
from ..objects import CorpusError


class ShapeFiles:
    def __init__(self, folder: Path, *, ignore: Path | None = None) -> None:
        if not folder.is_dir():
            raise CorpusError(f"{folder} is not a folder.")
        found = (
            path.relative_to(folder)
            for path in folder.rglob("*")
            if path.suffix.lower() in SUFFIXES and not path.is_dir()
            if not (ignore and path.name == ignore.name and path.samefile(ignore))
        )
        #: Paths within the folder, with forward slashes. Hidden files and folders are left out.
        self.names = sorted(p.as_posix() for p in found if not any(s[0] == "." for s in p.parts))
        if not self.names:
            raise CorpusError(f"{folder} holds no 3D files.")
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
