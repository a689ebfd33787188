"""The statements of a Wavefront material file. Needs no library, so that a client stays light."""

import posixpath
import re
from typing import NamedTuple

from ..upload import as_text, relative_name

MAPS = ("map_kd", "map_ke", "map_d")
# 3ds Max names things "Material #25", so a number after the sign begins no remark.
_REMARK = re.compile(r"(?<!\S)#(?!\d).*")
_OPTION = re.compile(
    r"-(?:(type|imfchan|colorspace)\s+\S+|(\w+)((?:\s+(?:on|off|[-+]?[.,\d]+(?:e[-+]?\d+)?)(?=\s))+))\s+"
)


class Image(NamedTuple):
    path: str  # from the model's folder
    options: dict[str, str]


def without_remark(text: str) -> str:
    return _REMARK.sub("", text).strip()


def spaced(name: str) -> str:
    """One spelling for a material's name, whatever blanks lie between its words."""
    return " ".join(name.split())


def libraries(obj: bytes) -> list[str]:
    """An `mtllib` line holds one name with spaces in it, or several names."""
    lines = map(without_remark, re.findall(r"mtllib[ \t]+(.+)", as_text(obj)))
    names = [name for line in lines for name in re.split(r"(?i)(?<=\.mtl)\s+", line)]
    return list(dict.fromkeys(filter(None, names)))


def definitions(mtl: bytes) -> dict[str, dict[str, str]]:
    """Each material's statements, by their keywords in lower case."""
    found: dict[str, dict[str, str]] = {}
    statements: dict[str, str] = {}
    for keyword, rest in re.findall(r"(?m)^[ \t]*(\w+)[ \t]+(.*)", as_text(mtl)):
        if keyword.lower() == "newmtl":
            statements = found[spaced(rest)] = {}
        elif rest := without_remark(rest):
            statements.setdefault(keyword.lower(), rest)
    return found


def image(statement: str, library: str) -> Image:
    options, at = {}, 0
    while option := _OPTION.match(statement, at):
        options[option[1] or option[2]], at = (option[3] or "").strip(), option.end()
    folder = posixpath.dirname(relative_name(library))
    return Image(posixpath.join(folder, relative_name(statement[at:])), options)
