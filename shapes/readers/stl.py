"""STL, binary and text."""

import io
import re

import numpy as np
from trimesh.exchange.stl import load_stl_ascii, load_stl_binary

from ..errors import Unreadable
from ..geometry import Corners, Mesh, Primitive
from ..limits import check_present
from ..upload import Upload, as_text

_HEADER, _RECORD = 84, 50


def read(upload: Upload) -> Mesh:
    data = upload.data
    # Binary headers may begin with "solid" too, but text never has a zero byte.
    if b"\0" not in data[: _HEADER + _RECORD] and b"solid" in data[:_HEADER].lower():
        text = as_text(data)
        if "endsolid" not in text[-1000:].lower():
            raise Unreadable("it is cut short, with no closing endsolid")
        # Normals are of no use here, and often hold the likes of "1.#QNAN".
        loaded = load_stl_ascii(io.StringIO(re.sub(r"(?:normal|NORMAL).*", "", text)))
    else:
        check_present(_HEADER, len(data), "header bytes")
        declared = int.from_bytes(data[80:_HEADER], "little")
        check_present(declared, (len(data) - _HEADER) // _RECORD, "triangles")
        loaded = load_stl_binary(io.BytesIO(data[: _HEADER + declared * _RECORD]))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    primitives = [Primitive(Corners(solid["vertices"], solid["faces"])) for solid in solids]
    if "face_attributes" in loaded and b"COLOR=" in data[:80]:
        primitives[0].colors = _magics_colors(data[:80], loaded["face_attributes"]["stl"])
    return Mesh(primitives)


def _magics_colors(header: bytes, attributes: np.ndarray) -> Corners:
    """Five bits a channel, or the header's colour where the top bit is set."""
    overall = np.frombuffer(header.split(b"COLOR=")[1].ljust(3)[:3], dtype=np.uint8) / 255
    own = (attributes[:, None] >> np.array([0, 5, 10]) & 31) / 31
    colors = np.where(attributes[:, None] >> 15 if attributes.any() else True, overall, own)
    return Corners.per_face(np.broadcast_to(colors, own.shape), np.arange(len(own)))
