"""The files in a ZIP archive, unpacked into memory on demand."""

import io
import zipfile
from collections.abc import Iterator, Mapping

from ..errors import Unreadable
from ..limits import MAX_BYTES, MAX_FILES, check, check_expansion

#: One of a single colour shrinks to almost nothing, and costs no more than its size.
_RAW_IMAGES = (".bmp", ".tga", ".tif", ".tiff", ".dds")


class Members(Mapping[str, bytes]):
    """Names are only keys, so no path in an archive can lead anywhere."""

    def __init__(self, data: bytes) -> None:
        self._archive, self._packed, self._spent = zipfile.ZipFile(io.BytesIO(data)), len(data), 0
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
            self._spent += 0 if name.lower().endswith(_RAW_IMAGES) else entry.file_size
            check_expansion(self._spent, self._packed)
            with self._archive.open(entry) as member:
                self._unpacked[name] = member.read(entry.file_size)
        return self._unpacked[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
