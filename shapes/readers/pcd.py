"""The Point Cloud Library's PCD: text, binary and compressed."""

import io
import re
import struct
from typing import Any

import numpy as np
from pypcd4.pypcd4 import Encoding, MetaData, PointCloud

from ..errors import Unreadable
from ..geometry import Points
from ..limits import MAX_BYTES, MAX_POINTS, check, check_present
from ..upload import Upload, as_text
from .columns import fields, from_named

_LONGEST_HEADER = 1 << 16
_MOST_FIELDS = 4096


def read(upload: Upload) -> Points:
    data = upload.data
    end = re.search(rb"(?m)^DATA[ \t]+\w+[ \t]*\r?\n", data[:_LONGEST_HEADER])
    if end is None:
        raise Unreadable("it has no complete PCD header")
    header = _parse_header(as_text(data[: end.end()]))
    check(header.points, MAX_POINTS, "points")
    check(sum(header.count), _MOST_FIELDS, "values for each point")
    if not header.points:
        raise Unreadable("it has no points")
    row, start = header.build_dtype(), end.end()

    if header.data == Encoding.ASCII:
        return from_named(_text_columns(data, start, row, header.points))
    if header.data == Encoding.BINARY:
        check_present(header.points, (len(data) - start) // row.itemsize, "points")
        return from_named(fields(np.frombuffer(data, row, header.points, start)))
    packed, unpacked = struct.unpack_from("<2I", data, start)
    check_present(packed, len(data) - start - 8, "bytes of points")
    check(unpacked, MAX_BYTES, "bytes once unpacked")
    check_present(header.points, unpacked // row.itemsize, "points")
    stream: Any = io.BytesIO(header.compose_header().encode() + data[start:])
    return from_named(fields(PointCloud.from_fileobj(stream).pc_data))


def _parse_header(text: str) -> MetaData:
    """Fill in the lines that the format lets a writer leave out, and pypcd4 does not."""
    lines = {words[0]: words[1:] for line in text.split("\n") if (words := line.split())}
    lines.pop("VERSION", None)
    lines.setdefault("COUNT", ["1"] * len(lines["FIELDS"]))
    if "POINTS" not in lines:
        lines["POINTS"] = [str(int(lines["WIDTH"][0]) * int(lines.get("HEIGHT", "1")[0]))]
    lines.setdefault("WIDTH", lines["POINTS"])
    return MetaData.parse_header([" ".join([key, *values]) for key, values in lines.items()])


def _text_columns(data: bytes, start: int, row: np.dtype, count: int) -> dict[str, np.ndarray]:
    """Not through pypcd4, which wants single spaces and rounds a survey to the declared float32."""
    stream = io.BytesIO(data)
    stream.seek(start)
    check_present(count, data.count(b"\n", start) + (not data.endswith(b"\n")), "points")
    table = np.loadtxt(stream, ndmin=2)
    check_present(count, len(table), "points")
    # Writers leave padding fields, which pypcd4 marks with "#", out of text.
    names = row.names or ()
    names = [name for name in names if table.shape[1] == len(names) or name[0] != "#"]
    return {
        name: column if row[name].kind == "f" else column.astype(np.int64)
        for name, column in zip(names, table.T, strict=True)
    }
