"""LAS has no unit of its own. It is that of the coordinate system, in GeoTIFF keys or as WKT."""

import re

import laspy
from laspy.vlrs.known import GeoKeyDirectoryVlr, WktCoordinateSystemVlr

from ..units import unit_length

_MODEL_KEY, _GEOGRAPHIC, _LINEAR_KEY, _VERTICAL_KEY = 1024, 2, 3076, 4099
#: By EPSG code: the metre, the foot and the US survey foot.
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}
_UNIT = re.compile(r'\b(?:LENGTH)?UNIT\s*\[\s*"[^"]{0,80}"\s*,\s*([^,\]]{1,40})')
_VERTICAL = re.compile(r"\bVERT(?:_CS|CS|CRS)\b")
_IN_LENGTHS = re.compile(r"\b(?:PROJCS|PROJCRS|LOCAL_CS|ENGCRS|GEOCCS)\b")
_LONGEST_WKT = 1 << 16


def declared_metres(data: bytes, header: laspy.LasHeader) -> float | None:
    """None without a unit, in degrees, or where heights are in another unit than the plan."""
    for record in header.vlrs:
        if isinstance(record, WktCoordinateSystemVlr):
            return _from_wkt(record.string)
    # LAS 1.4 may keep it after the points, 58 bytes past this name.
    if (
        header.number_of_evlrs
        and (at := data.find(b"LASF_Projection\0\x40\x08", header.start_of_first_evlr)) > 0
    ):
        return _from_wkt(data[at + 58 : at + _LONGEST_WKT].partition(b"\0")[0].decode("latin-1"))
    for record in header.vlrs:
        if isinstance(record, GeoKeyDirectoryVlr):
            keys = {key.id: key.value_offset for key in record.geo_keys}
            plan = keys.get(_LINEAR_KEY, 0)
            if keys.get(_MODEL_KEY) != _GEOGRAPHIC and keys.get(_VERTICAL_KEY, plan) == plan:
                return _METRES.get(plan)
    return None


def _from_wkt(text: str) -> float | None:
    """In each system the unit of its axes comes last, after those of what it is built on."""
    systems = _VERTICAL.split(text)
    units = {unit_length(found[-1]) for system in systems if (found := _UNIT.findall(system))}
    return units.pop() if len(units) == 1 and _IN_LENGTHS.search(systems[0]) else None
