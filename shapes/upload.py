"""A file in memory, with the side files that it may refer to."""

import hashlib
import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PureWindowsPath
from urllib.parse import unquote

from .errors import base_name


def relative_name(reference: str) -> str:
    """One spelling for a side file, however the model's author wrote its path."""
    return posixpath.normpath(unquote(reference).strip().strip('"').replace("\\", "/"))


@dataclass(frozen=True)
class Upload:
    """Untrusted bytes. Readers see nothing else, so they reach neither the disk nor a URL."""

    name: str
    data: bytes = field(repr=False)
    side_files: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    @property
    def suffix(self) -> str:
        return PureWindowsPath(self.name).suffix.lower()

    @property
    def size(self) -> int:
        """In bytes, with the side files."""
        return len(self.data) + sum(map(len, self.side_files.values()))

    def digest(self) -> str:
        """A hash of the format, the content and the side files, but not of the name."""
        files = [(self.suffix, self.data), *sorted(self.side_files.items())]
        digests = [(name, hashlib.sha256(data).hexdigest()) for name, data in files]
        return hashlib.sha256(ascii(digests).encode()).hexdigest()

    def side_file(self, reference: str) -> bytes | None:
        """The side file that a model means: by path, then in any case, then by base name."""
        wanted = relative_name(reference)
        for spelling in (wanted, wanted.lower(), base_name(wanted).lower()):
            if spelling in self._spellings:
                return self.side_files[self._spellings[spelling]]
        return None

    @cached_property
    def _spellings(self) -> dict[str, str]:
        paths = {relative_name(name): name for name in sorted(self.side_files, reverse=True)}
        any_case = {path.lower(): name for path, name in paths.items()}
        return {base_name(path): name for path, name in any_case.items()} | any_case | paths


def as_text(data: bytes) -> str:
    """UTF-8 or UTF-16. Numbers and keywords are ASCII, so only names can suffer from another."""
    text = data.decode(json.detect_encoding(data), errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def with_decimal_points(numbers: str) -> str:
    """Mend numbers, separated by spaces, from an exporter that followed its locale."""
    return re.sub(r",(?=\d)(?<=\d,)", ".", numbers)
