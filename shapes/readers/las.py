"""LAS and its compressed form, LAZ."""

import io
import struct

import laspy
import numpy as np

from ..errors import Unreadable
from ..geometry import Points
from ..limits import MAX_BYTES, MAX_POINTS, check, check_present
from ..upload import Upload
from .las_units import declared_metres

_RECORD_HEADER = 54
_COMPRESSED = 0x80
_BATCH = 1 << 20
_PROBE = 4096
_LOW_NOISE, _HIGH_NOISE = 7, 18
_FIELDS = ("X", "Y", "Z", "red", "green", "blue")
_CLASS_FIELDS = ("raw_classification", "classification", "classification_flags")
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # by point format


def read(upload: Upload) -> Points:
    data = upload.data
    if data[:4] != b"LASF":
        raise Unreadable("it does not begin with a LAS header")
    # laspy would try to read as many records as are declared, even billions.
    start, record_count = struct.unpack_from("<2I", data, 96)
    check_present(max(start, record_count * _RECORD_HEADER), len(data), "header bytes")
    stream = io.BytesIO(data if data[104] & _COMPRESSED else data[:start])
    reader = laspy.LasReader(stream, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False)
    header, row = reader.header, reader.header.point_format.dtype()
    check(header.point_count, MAX_POINTS, "points")
    if not header.point_count:
        raise Unreadable("it has no points")
    if header.are_points_compressed:
        check(header.point_count * row.itemsize, 2 * MAX_BYTES, "bytes once unpacked")
        _check_chunk_table(data, start, header.point_count)
        _check_layers(data, header)
        records = _decompress(reader)
    else:
        check_present(header.point_count, (len(data) - start) // row.itemsize, "points")
        records = np.frombuffer(data, row, header.point_count, start)

    points = Points([records[axis] for axis in "XYZ"], scale=header.scales, offset=header.offsets)
    points.metres = declared_metres(data, header)
    if "red" in (row.names or ()):
        rgb = [records[name] for name in ("red", "green", "blue")]
        # Several point formats have room for colour, which a plain scanner leaves at zero.
        if any(channel[:_PROBE].any() for channel in rgb) or any(map(np.any, rgb)):
            points.rgb = rgb
    _drop_unwanted(points, records)
    return points


def _drop_unwanted(points: Points, records: np.ndarray) -> None:
    """Withheld points count as deleted. The flag shares the class's byte before format 6."""
    old = "raw_classification" in (records.dtype.names or ())
    codes = np.ascontiguousarray(records["raw_classification" if old else "classification"])
    if old and codes.max() < _LOW_NOISE:
        return
    unwanted = codes > 127 if old else records["classification_flags"] & 4 > 0
    for noise in (_LOW_NOISE, _HIGH_NOISE):
        unwanted |= (codes & 31 if old else codes) == noise
    points.drop(unwanted, "withheld or noise point")


def _check_chunk_table(data: bytes, start: int, point_count: int) -> None:
    """lazrs reserves memory for the declared chunks, and a failure there ends the process."""
    (offset,) = struct.unpack_from("<q", data, start)
    if offset == -1:
        (offset,) = struct.unpack_from("<q", data, len(data) - 8)
    check_present(offset + 8, len(data), "bytes")
    if offset > start and struct.unpack_from("<I", data, offset + 4)[0] > point_count + 1:
        raise Unreadable("its table of compressed chunks is damaged")


def _check_layers(data: bytes, header: laspy.LasHeader) -> None:
    """The same for LAS 1.4, where each chunk declares the sizes of its layers."""
    layout = header.point_format
    if layout.id not in _LAYERS:
        return
    sizes = struct.Struct(f"<{1 + _LAYERS[layout.id] + layout.num_extra_bytes}I")
    at, left = header.offset_to_point_data + 8, header.point_count
    while left > 0:
        count, *layers = sizes.unpack_from(data, at + layout.size)
        at, left = at + layout.size + sizes.size + sum(layers), left - max(count, 1)
        check_present(at, len(data), "bytes")


def _decompress(reader: laspy.LasReader) -> np.ndarray:
    """In batches, keeping only the fields of use, so that memory follows what is really there."""
    row = reader.header.point_format.dtype()
    names = [name for name in _FIELDS + _CLASS_FIELDS if name in (row.names or ())]
    slim = np.dtype([(name, row[name]) for name in names])
    batches = reader.chunk_iterator(_BATCH)
    return np.concatenate([batch.array[names].astype(slim) for batch in batches])
