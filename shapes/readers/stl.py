"""STL, binary and text."""

import re

import numpy as np

from ..colors import GREY
from ..errors import Unreadable
from ..geometry import Corners, Mesh, Primitive
from ..limits import MAX_STL_TRIANGLES, check, check_present
from ..upload import Upload, as_text, with_decimal_points
from .numbers import parse

_HEADER = 84
_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_VERTEX = re.compile(r"vertex\s+((?:[-+.,\d][^\sv]*|nan|inf)\s+\S+\s+\S+)")
#: Some exporters make a solid of every face. Beyond this many, they are not kept apart.
_MOST_SOLIDS = 1000


def read(upload: Upload) -> Mesh:
    data = upload.data
    # Binary headers may begin with "solid" too, but text never has a null character.
    head = as_text(data[: 2 * (_HEADER + _RECORD.itemsize)])
    if "\0" not in head and "solid" in head[:_HEADER].lower():
        return Mesh([_primitive(corners) for corners in _solids(as_text(data).lower())])
    check_present(_HEADER, len(data), "header bytes")
    declared = int.from_bytes(data[80:_HEADER], "little")
    check_present(declared, (len(data) - _HEADER) // _RECORD.itemsize, "triangles")
    records = np.frombuffer(data, _RECORD, declared, _HEADER)
    primitive = _primitive(records["corners"])
    if (colors := _colors(data[:80], records["attribute"])) is not None:
        primitive.colors = Corners.per_face(colors, np.arange(declared))
    return Mesh([primitive])


def _primitive(corners: np.ndarray) -> Primitive:
    check(corners.size // 9, MAX_STL_TRIANGLES, "triangles")
    faces = np.arange(corners.size // 3, dtype=np.int32).reshape(-1, 3)
    return Primitive(Corners(corners.reshape(-1, 3), faces))


def _solids(text: str) -> list[np.ndarray]:
    if not re.search(r"end ?solid", text[-1000:]):
        raise Unreadable("it is cut short, with no closing endsolid")
    pieces = text.split("endsolid") if text.count("endsolid") <= _MOST_SOLIDS else [text]
    solids = []
    for piece in pieces:
        if vertices := _VERTEX.findall(piece):
            # One corner more or less would shift every later triangle.
            if piece.count("endfacet") not in (0, len(vertices) / 3):
                raise Unreadable("one of its facets does not have three corners")
            numbers = with_decimal_points(" ".join(vertices))
            solids.append(parse(numbers.encode(), 3 * len(vertices)))
    return solids


def _colors(header: bytes, attributes: np.ndarray) -> np.ndarray | None:
    """Five bits a channel. The two conventions differ in their order and in the top bit."""
    if b"COLOR=" in header:
        # Magics: the top bit stands for the header's colour.
        overall = np.frombuffer(header.split(b"COLOR=")[1].ljust(3)[:3], dtype=np.uint8) / 255
        shifts, own = [0, 5, 10], (attributes >> 15 == 0) & attributes.any()
    else:
        # VisCAM and SolidView: it marks a colour. Other writers fill the field with one byte.
        overall, shifts, own = np.full(3, GREY), [10, 5, 0], attributes >> 15 == 1
        is_filler = (attributes >> 8 == attributes & 255).all()
        if is_filler or attributes[~own].any():
            return None
    return np.where(own[:, None], (attributes[:, None] >> np.array(shifts) & 31) / 31, overall)
