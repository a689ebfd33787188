"""Which side files a model names. Needs no format library, so that a client stays light."""

import json
import posixpath
import re
import struct
from collections.abc import Callable
from html import unescape
from typing import Any

from ..errors import Unreadable
from ..limits import check_present
from ..upload import Upload, as_text, relative_name

_MAP_OPTIONS = (
    r"(?:-(?:type|imfchan|colorspace)\s+\S+\s+|-\w+(?:\s+(?:on|off|[-+.\d]+)(?=\s))+\s+)*"
)
_DIFFUSE_MAP = re.compile(rf"(?im)^[ \t]*map_kd[ \t]+{_MAP_OPTIONS}(\S.*)")


def split_gltf(data: bytes) -> tuple[dict[str, Any], memoryview]:
    """The JSON document of a glTF or GLB file, and the binary chunk of a GLB."""
    if not data.startswith(b"glTF"):
        return json.loads(as_text(data)), memoryview(b"")
    version, length, json_length = struct.unpack_from("<3I", data, 4)
    if version != 2:
        raise Unreadable(f"it is glTF {version}, and only glTF 2 is supported")
    check_present(length, len(data), "bytes")
    return json.loads(data[20 : 20 + json_length]), memoryview(data)[28 + json_length :]


def material_libraries(obj: bytes) -> list[str]:
    """An `mtllib` line holds one name with spaces in it, or several names."""
    lines = [as_text(line).strip() for line in re.findall(rb"mtllib[ \t]+([^\r\n#]+)", obj)]
    names = [name for line in lines for name in re.split(r"(?i)(?<=\.mtl)\s+", line)]
    return list(dict.fromkeys(names))


def diffuse_maps(mtl: str, library: str) -> list[str]:
    """The colour textures in the text of `library`, as paths from the model's folder."""
    folder = posixpath.dirname(relative_name(library))
    return [posixpath.join(folder, relative_name(name)) for name in _DIFFUSE_MAP.findall(mtl)]


def ply_textures(ply: bytes) -> list[str]:
    header = as_text(ply[: max(ply.find(b"end_header", 0), 0)])
    return re.findall(r"(?im)^comment\s+TextureFile\s+(.+)", header)


def gltf_color_texture(material: dict[str, Any]) -> dict[str, Any] | None:
    """The reference to a glTF material's colour texture."""
    glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
    metallic = material.get("pbrMetallicRoughness", {})
    return glossy.get("diffuseTexture") or metallic.get("baseColorTexture")


def gltf_image(document: dict[str, Any], reference: dict[str, Any]) -> int | None:
    """The image behind a texture reference; WebP and the like hide in an extension."""
    texture = document["textures"][reference["index"]]
    holders = [texture, *texture.get("extensions", {}).values()]
    return next((holder["source"] for holder in holders if "source" in holder), None)


def visit_side_files(model: Upload, fetch: Callable[[str], bytes | None]) -> None:
    """Call `fetch` with each file that the model's shape or colour depends on."""
    names: list[str] = []
    if model.suffix in (".gltf", ".glb"):
        document, _ = split_gltf(model.data)
        textures = filter(None, map(gltf_color_texture, document.get("materials", [])))
        images = [gltf_image(document, texture) for texture in textures]
        entries = [document["images"][image] for image in images if image is not None]
        uris = [entry.get("uri", "data:") for entry in document.get("buffers", []) + entries]
        names = [uri for uri in uris if not uri.startswith("data:")]
    elif model.suffix == ".obj":
        for library in material_libraries(model.data):
            names += diffuse_maps(as_text(fetch(library) or b""), library)
    elif model.suffix == ".ply":
        names = ply_textures(model.data)
    elif model.suffix == ".dae":
        paths = re.findall(rb"<(?:init_from|ref)>\s*+([^<]{1,1000}\.\w+)\s*</", model.data)
        names = [unescape(as_text(path)) for path in paths]
    for name in names:
        fetch(name)
