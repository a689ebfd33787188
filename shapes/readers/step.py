"""STEP. Open CASCADE cuts its surfaces into triangles, and hands them over as a GLB."""

import re
import threading

import cascadio
import numpy as np

from ..errors import Unreadable
from ..geometry import Mesh
from ..upload import Upload
from .gltf.reader import read as read_gltf

_PREFIXES = {b"MILLI": 1e-3, b"CENTI": 1e-2, b"DECI": 0.1, b"MICRO": 1e-6, b"KILO": 1e3}
_NAMED = {b"INCH": 0.0254, b"FOOT": 0.3048, b"MILLIMET": 1e-3, b"CENTIMET": 1e-2, b"MET": 1.0}
# By their full names and their short ones.
_OUTSIDE_PART = re.compile(rb"(?i)DOCUMENT_FILE|DCMFL|PRODUCT_DEFINITION_WITH_ASSOCIATED_DOC|PDWAD")
_DOCUMENTS = re.compile(_OUTSIDE_PART.pattern + rb"|APPLIED_DOCUMENT_REFERENCE|APDCRF")
# The library keeps its settings in globals.
_converting = threading.Lock()


def read(upload: Upload) -> Mesh:
    data = upload.data.removeprefix(b"\xef\xbb\xbf").lstrip()
    if b"ISO-10303-21" not in data[:4096]:
        raise Unreadable("it does not begin with a STEP header")
    if b"END-ISO-10303-21" not in data[-65536:]:
        raise Unreadable("it is cut short, with no closing END-ISO-10303-21")
    # The library would open the files that these name. It skips what it does not know.
    has_outside_parts = _OUTSIDE_PART.search(data) is not None
    data = _DOCUMENTS.sub(b"UNREAD", data)
    with _converting:
        glb = cascadio.load(
            data, tol_linear=0.02, tol_relative=True, tol_angular=0.3, use_parallel=False
        )
    mesh = read_gltf(Upload("step.glb", glb)) if glb else None
    if not isinstance(mesh, Mesh) or not mesh.primitives:
        if has_outside_parts:
            raise Unreadable("its parts are in other files; export the assembly as one file")
        raise Unreadable("it is damaged, or has no surfaces")
    mesh.up, mesh.up_from, mesh.metres = "z", "convention", (metres := _metres(data))
    for primitive in mesh.primitives:
        primitive.placements = np.diag([1 / metres] * 3 + [1]) @ primitive.placements
    if has_outside_parts:
        mesh.notes.append("Any parts that it keeps in other files are left out.")
    return mesh


def _metres(data: bytes) -> float:
    """In the file's unit of length. The triangles come in metres, whatever it is."""
    named = re.search(rb"(?i)CONVERSION_BASED_UNIT\s*\(\s*'(%b)" % b"|".join(_NAMED), data)
    if named:
        return _NAMED[named[1].upper()]
    metric = re.search(rb"SI_UNIT\s*\(\s*(?:\.(\w+)\.|\$)\s*,\s*\.METRE\.", data)
    return _PREFIXES.get(metric[1], 1.0) if metric else 1e-3
