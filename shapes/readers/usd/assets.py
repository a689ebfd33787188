"""The files that a USD layer names, found without the USD library."""

import posixpath
import re
import struct
from collections.abc import Callable

from ...errors import Unreadable
from ...limits import MAX_BYTES, check_present
from ...texture import IMAGE_SUFFIXES
from ...upload import as_text, relative_name

USD_SUFFIXES = (".usdz", ".usdc", ".usda", ".usd")
CRATE, PACKAGE = b"PXR-USDC", b"PK"
_PACKED_FROM = b"\0\4"  # the version
_TIGHTEST = 1024  # values to a byte


def asset_paths(layer: bytes) -> list[str]:
    """Of layers and images, from the layer's own folder. A package needs nothing else."""
    if layer.startswith(PACKAGE):
        return []
    words = (
        _tokens(layer) if layer.startswith(CRATE) else re.findall(r"@([^@\n]+)@", as_text(layer))
    )
    paths = (relative_name(word.partition("[")[0]) for word in words if "." in word)
    return [path for path in paths if path.lower().endswith(USD_SUFFIXES + IMAGE_SUFFIXES)]


def visit_assets(root: bytes, fetch: Callable[[str], bytes | None]) -> None:
    pending, seen = [("", root)], set()
    while pending:
        folder, layer = pending.pop()
        for path in asset_paths(layer):
            path = posixpath.normpath(posixpath.join(folder, path))
            if (data := fetch(path)) and path.lower().endswith(USD_SUFFIXES):
                # By content, since a path that leads nowhere is tried by its last part.
                key = hash(data), *path.split("/")[-3:]
                pending += [] if key in seen else [(posixpath.dirname(path), data)]
                seen.add(key)


def sections(crate: bytes) -> dict[bytes, int]:
    """Where each table of a binary layer starts. The library allocates whatever they declare."""
    (contents,) = struct.unpack_from("<Q", crate, 16)
    check_present(contents + 8, len(crate), "bytes")
    (count,) = struct.unpack_from("<Q", crate, contents)
    check_present(contents + 8 + 32 * count, len(crate), "bytes")
    starts = {}
    for name, start, size in struct.iter_unpack("<16s2Q", crate[contents + 8 :][: 32 * count]):
        check_present(start + size, len(crate), "bytes")
        starts[name := name.rstrip(b"\0")] = start
        # These two go on to declare a second size.
        for declared in struct.unpack_from(
            "<2Q" if name in (b"TOKENS", b"PATHS") else "<Q", crate, start
        ):
            if declared > min(_TIGHTEST * size, MAX_BYTES) and crate[8:10] >= _PACKED_FROM:
                raise Unreadable(f"it declares {declared:,} values for which it holds no data")
    return starts


def _tokens(crate: bytes) -> list[str]:
    """A binary layer keeps all its strings in one table."""
    from lz4.block import decompress

    start = sections(crate)[b"TOKENS"]
    _, size, packed = struct.unpack_from("<3Q", crate, start)
    if crate[8:10] < _PACKED_FROM:
        table = crate[start + 16 : start + 16 + size]
    else:
        table = decompress(crate[start + 25 : start + 24 + packed], size)
    return table.decode(errors="replace").split("\0")
