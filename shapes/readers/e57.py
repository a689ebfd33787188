"""E57: every scan, moved by its pose."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from pye57 import ScanHeader, libe57  # pyright: ignore[reportAttributeAccessIssue]

from ..colors import GREY, full_scale, to_unit
from ..errors import Unreadable
from ..geometry import Points
from ..limits import MAX_POINTS, check, check_present
from ..sampling.areas import place
from ..upload import Upload
from .paths import as_path
from .safe_xml import parse_xml
from .transforms import compose

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ", "cartesianInvalidState")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation", "sphericalInvalidState")
_COLOR = ("colorRed", "colorGreen", "colorBlue")
_NO_COLOR = "isColorInvalid"
_PAGE, _PAYLOAD = 1024, 1020
_BATCH = 1 << 18


def read(upload: Upload) -> Points:
    _check_xml(upload.data)
    with as_path(upload.data) as path:
        file = libe57.ImageFile(path, "r")
        try:
            scans = [ScanHeader(node) for node in file.root()["data3D"]]
            check(sum(scan.point_count for scan in scans), MAX_POINTS, "points")
            batches = [batch for scan in scans for batch in _read_scan(file, scan)]
        finally:
            file.close()
    if not batches:
        raise Unreadable("it has no points")
    points = Points(list(np.concatenate([xyz for xyz, _ in batches]).T), metres=1.0)
    if channels := [rgb for _, rgb in batches if rgb is not None]:
        scale = full_scale(channels)
        rgb = [np.full(xyz.shape, GREY) if c is None else to_unit(c, scale) for xyz, c in batches]
        points.rgb = list(np.concatenate(rgb).T)
    if len(scans) > 1:
        points.notes.append(f"Its {len(scans)} scans are merged by their poses.")
    return points


def _check_xml(data: bytes) -> None:
    """libE57's parser fetches whatever a document type or a schema location names."""
    if not data.startswith(b"ASTM-E57"):
        raise Unreadable("it does not begin with an E57 header")
    size, offset, length = struct.unpack_from("<3Q", data, 16)
    check_present(size, len(data), "bytes")
    # Each page ends with a checksum.
    pages = np.frombuffer(data, np.uint8).reshape(-1, _PAGE)[offset // _PAGE :, :_PAYLOAD]
    text = pages[: length // _PAYLOAD + 2].tobytes()[offset % _PAGE :][:length]
    if parse_xml(text).xpath("//@*[contains(local-name(), 'chemaLocation')]"):
        raise Unreadable("its XML names an outside schema")


def _read_scan(file: Any, scan: Any) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Batches of world positions, NaN where invalid, and raw colours.

    pye57's own `read_scan` fails on colours above 255 and allocates for the declared count.
    """
    *position, state = _CARTESIAN if _CARTESIAN[0] in scan.point_fields else _SPHERICAL
    names = [name for name in (*position, state, *_COLOR, _NO_COLOR) if name in scan.point_fields]
    columns, buffers = {}, libe57.VectorSourceDestBuffer()
    for name in names:
        columns[name] = np.empty(_BATCH)
        buffers.append(libe57.SourceDestBuffer(file, name, columns[name], _BATCH, True, True))
    if not scan.point_count:
        return
    pose, reader = _pose(scan), scan.points.reader(buffers)
    try:
        while count := reader.read():
            a, b, c = (columns[name][:count] for name in position)
            if state == _SPHERICAL[3]:
                a, b, c = a * np.cos(c) * np.cos(b), a * np.cos(c) * np.sin(b), a * np.sin(c)
            xyz = place(pose, np.column_stack([a, b, c]))
            if state in columns:
                xyz[columns[state][:count] != 0] = np.nan
            rgb = [columns[name][:count].astype(np.float32) for name in _COLOR if name in columns]
            for channel in rgb if _NO_COLOR in columns else ():
                channel[columns[_NO_COLOR][:count] != 0] = np.nan
            yield xyz, np.column_stack(rgb) if len(rgb) == 3 else None
    finally:
        reader.close()


def _pose(scan: Any) -> np.ndarray:
    """By name, since writers differ on where in a quaternion w goes."""

    def vector(group: str, axes: str) -> np.ndarray:
        if not (scan.has_pose() and scan.node["pose"].isDefined(group)):
            return np.zeros((1, len(axes)))
        return np.array([[scan.node["pose"][group][axis].value() for axis in axes]], dtype=float)

    return compose(vector("translation", "xyz"), vector("rotation", "xyzw"), np.ones((1, 3)))[0]
