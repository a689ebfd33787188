"""OFF. Its rows are those of a text PLY, so it is given that header and read as one."""

import re

from ..errors import Unreadable
from ..geometry import Mesh, Points
from ..limits import MAX_POINTS, check, check_present
from ..upload import Upload, as_text
from . import ply

# ModelNet glues the first count to the keyword, and the keyword itself is optional.
_HEADER = re.compile(r"(?i)\s*+(?:(ST)?C?(N)?OFF)?\s*(\d+)[ \t]+(\d+).*")
_COLOR = [f"property float {name}" for name in ("red", "green", "blue")]


def read(upload: Upload) -> Mesh | Points:
    text = re.sub(r"#.*", "", as_text(upload.data))
    header = _HEADER.match(text)
    if header is None:
        raise Unreadable("it does not begin with the header and counts of a text OFF file")
    vertex_count, face_count = int(header[3]), int(header[4])
    check(vertex_count + face_count, MAX_POINTS, "vertices and faces")
    rows = [row for row in text[header.end() :].split("\n") if row.strip()]
    check_present(vertex_count + face_count, len(rows), "vertices and faces")

    first_color = 6 if header[2] else 3
    vertices = [_split(row, 3, first_color) for row in rows[:vertex_count]]
    faces = []
    for row in rows[vertex_count : vertex_count + face_count]:
        end = int(row.split(maxsplit=1)[0]) + 1
        faces.append(_split(row, end, end))

    lines, body = ["ply", "format ascii 1.0"], []
    for name, table, properties in (
        ("vertex", vertices, [f"property double {axis}" for axis in "xyz"]),
        ("face", faces, ["property list int int vertex_indices"]),
    ):
        colored = bool(table) and all(color for _, color in table)
        lines += [f"element {name} {len(table)}", *properties, *(_COLOR if colored else [])]
        body += [f"{values} {color}" if colored else values for values, color in table]
    return ply.read(Upload(upload.name, "\n".join([*lines, "end_header", *body]).encode()))


def _split(row: str, count: int, first_color: int) -> tuple[str, str]:
    """A row's first `count` values, and its colour if it has one."""
    words = row.split()
    color = words[first_color : first_color + 3]
    return " ".join(words[:count]), " ".join(color) if len(color) == 3 else ""
