"""A ZIP of one model with its side files."""

import posixpath

from ..errors import Unreadable, base_name, printable
from ..geometry import Mesh, Points
from ..upload import Upload, relative_name
from . import READERS
from . import read as read_model
from .references import visit_side_files
from .unzip import Members

_NOTES = ("readme", "read me", "license", "licence", "credits")


def read(upload: Upload) -> Mesh | Points:
    members = Members(upload.data)
    name = _choose(members)
    archive, model = Upload(upload.name, b"", members), Upload(name, members[name])
    side_files = {}

    def fetch(reference: str) -> bytes | None:
        folder = posixpath.dirname(relative_name(name))
        data = archive.side_file(posixpath.join(folder, relative_name(reference)))
        if data is not None:
            side_files[reference] = data
        return data

    visit_side_files(model, fetch)
    shape = read_model(Upload(name, model.data, side_files))
    shape.notes.insert(0, f"The model in the archive is {printable(base_name(name))}.")
    return shape


def _choose(members: Members) -> str:
    """The one model in the richest format that is present."""
    visible = [name for name in members if not base_name(name).lower().startswith((".", *_NOTES))]
    for suffix in READERS:
        names = sorted(name for name in visible if name.lower().endswith(suffix))
        if len(names) > 1:
            listed = printable(", ".join(map(base_name, names)))
            raise Unreadable(f"it holds {len(names)} models ({listed}); send one at a time")
        if names and suffix == ".zip":
            raise Unreadable("it holds another archive; send the inner one")
        if names:
            return names[0]
    raise Unreadable("it holds no 3D file in a supported format")
