"""The files in a ZIP archive, unpacked into memory on demand."""

import io
import zipfile
from collections.abc import Iterator, Mapping

from ..errors import Unreadable
from ..limits import MAX_BYTES, MAX_FILES, check


class Members(Mapping[str, bytes]):
    """Names are only keys, so no path in an archive can lead anywhere."""

    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        entries = self._archive.infolist()
        check(len(entries), MAX_FILES, "files")
        check(sum(entry.file_size for entry in entries), MAX_BYTES, "bytes once unpacked")
        self._entries = {entry.filename: entry for entry in entries if not entry.is_dir()}
        self._unpacked: dict[str, bytes] = {}

    def __getitem__(self, name: str) -> bytes:
        if name not in self._unpacked:
            entry = self._entries[name]
            if entry.flag_bits & 1:
                raise Unreadable("it is protected by a password")
            # Only for these does zipfile stop unpacking at the size that the entry declares.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Unreadable("it is compressed by a method other than Deflate")
            with self._archive.open(entry) as member:
                self._unpacked[name] = member.read(entry.file_size)
        return self._unpacked[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
