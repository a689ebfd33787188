"""A ZIP of one model with its side files, which is also what a ZAE is."""

import posixpath
import re
from html import unescape

from ..errors import Unreadable, base_name, printable
from ..geometry import Mesh, Points
from ..upload import Upload, as_text, relative_name
from . import READERS
from . import read as read_model
from .advice import UNREAD, advice
from .references import visit_side_files
from .unzip import Members
from .usd.assets import USD_SUFFIXES, asset_paths

_NOTES = ("readme", "read me", "license", "licence", "credits")


def read(upload: Upload) -> Mesh | Points:
    members = Members(upload.data)
    name = _named_root(members) or _choose(members)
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


def _named_root(members: Members) -> str | None:
    """Zipped COLLADA may hold several documents, and names the first in its manifest."""
    manifest = members["manifest.xml"] if "manifest.xml" in set(members) else b""
    found = re.search(r"<dae_root[^<>]*>([^<#]*)", as_text(manifest))
    wanted = found and relative_name(unescape(found[1]))
    documents = (name for name in members if name.lower().endswith(".dae"))
    return next((name for name in documents if relative_name(name) == wanted), None)


def _choose(members: Members) -> str:
    """The one model in the richest format that is present."""
    visible = [name for name in members if not base_name(name).lower().startswith((".", *_NOTES))]
    suffixes = {name: Upload(name, b"").suffix for name in sorted(visible)}
    unread = [name for name, suffix in suffixes.items() if suffix in UNREAD]
    for suffix in READERS:
        kin = USD_SUFFIXES if suffix in USD_SUFFIXES else (suffix,)
        names = [name for name in suffixes if suffixes[name] in kin]
        if suffix in USD_SUFFIXES and len(names) > 1:
            names = _root_layers(names, members)
        # Beside a model in another format, a text file is no cloud.
        if not names or (unread and suffix in (".txt", ".csv")):
            continue
        if len(names) > 1:
            listed = printable(", ".join(map(base_name, names)))
            raise Unreadable(f"it holds {len(names)} models ({listed}); send one at a time")
        if READERS[suffix] == "archive":
            raise Unreadable("it holds another archive; send the inner one")
        return names[0]
    if unread:
        name = unread[0]
        raise Unreadable(
            f"it holds {printable(base_name(name))}, and that {advice(suffixes[name])[3:]}"
        )
    raise Unreadable("it holds no 3D file in a supported format")


def _root_layers(names: list[str], members: Members) -> list[str]:
    """The USD files that none of the others draws on."""
    used = {
        posixpath.normpath(posixpath.join(posixpath.dirname(relative_name(name)), path))
        for name in names
        for path in asset_paths(members[name])
    }
    return [name for name in names if relative_name(name) not in used] or names
