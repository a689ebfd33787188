"""Which side files a model names. Needs no format library, so that a client stays light."""

import json
import posixpath
import re
import struct
from collections.abc import Callable
from html import unescape
from typing import Any

from ..errors import Unreadable, base_name
from ..limits import check_present
from ..texture import IMAGE_SUFFIXES
from ..upload import Upload, as_text
from . import mtl
from .usd.assets import USD_SUFFIXES, visit_assets

Json = dict[str, Any]

_GLTF_1 = "it is glTF {}, and only glTF 2 is supported"
_FBX_NAME = re.compile(rb'File[nN]ame(?:S(..)\0\0|:[ \t]*"([^"\n]{1,1000})")', re.DOTALL)


def split_gltf(data: bytes) -> tuple[Json, memoryview]:
    """The JSON document of a glTF or GLB file, and the binary chunk of a GLB."""
    if not data.startswith(b"glTF"):
        document = json.loads(as_text(data))
        named = isinstance(document.get("meshes", document.get("buffers")), dict)
        if named or str(document["asset"].get("version", "2")).startswith(("0", "1")):
            raise Unreadable(_GLTF_1.format(1))
        return document, memoryview(b"")
    version, length, json_length = struct.unpack_from("<3I", data, 4)
    if version != 2:
        raise Unreadable(_GLTF_1.format(version))
    check_present(length, len(data), "bytes")
    return json.loads(data[20 : 20 + json_length]), memoryview(data)[28 + json_length :]


def ply_textures(ply: bytes) -> list[str]:
    header = as_text(ply[: max(ply.find(b"end_header", 0), 0)])
    return re.findall(r"(?im)^comment\s+TextureFile\s+(.+)", header)


def gltf_layers(material: Json) -> list[tuple[list[float] | None, Json | None]]:
    """The factor and the texture reference of a material's base, emission and reflection."""

    def layer(holder: Json, name: str, default: float | None) -> tuple[Any, Json | None]:
        factor = holder.get(f"{name}Factor", None if default is None else [default] * 3)
        return factor, holder.get(f"{name}Texture") if factor is None or any(factor) else None

    extensions = material.get("extensions", {})
    glossy = extensions.get("KHR_materials_pbrSpecularGlossiness", {})
    base = layer(material.get("pbrMetallicRoughness", {}), "baseColor", None)
    reflected = layer(extensions.get("KHR_materials_sheen", {}), "sheenColor", 0)
    if "diffuseFactor" in glossy or "diffuseTexture" in glossy:
        base = layer(glossy, "diffuse", None)
        specular = glossy | {"specularTexture": glossy.get("specularGlossinessTexture")}
        reflected = layer(specular, "specular", 1)
    if "KHR_materials_unlit" in extensions:
        return [base, layer({}, "", 0), layer({}, "", 0)]
    return [base, layer(material, "emissive", 0), reflected]


def gltf_images(document: Json, reference: Json) -> list[int]:
    """The images behind a texture reference: the plain one, then WebP, KTX2 and the like."""
    texture = document["textures"][reference["index"]]
    holders = [texture, *texture.get("extensions", {}).values()]
    return [holder["source"] for holder in holders if "source" in holder]


def fbx_images(fbx: bytes) -> list[str]:
    """Every texture's paths, in text or after their length, whatever the texture is for."""
    paths = (
        found[2] or fbx[found.end() : found.end() + int.from_bytes(found[1], "little")]
        for found in _FBX_NAME.finditer(fbx)
    )
    names = (path.decode(errors="replace") for path in paths)
    return [name for name in names if name.lower().endswith(IMAGE_SUFFIXES)]


def visit_side_files(model: Upload, fetch: Callable[[str], bytes | None]) -> None:
    """Call `fetch` with each file that the model's shape or colour depends on."""
    names: list[str] = []
    if model.suffix in (".gltf", ".glb"):
        document, _ = split_gltf(model.data)
        layers = [layer for each in document.get("materials", []) for layer in gltf_layers(each)]
        images = [i for _, texture in layers if texture for i in gltf_images(document, texture)]
        entries = [document["images"][image] for image in images]
        uris = [entry.get("uri", "data:") for entry in document.get("buffers", []) + entries]
        names = [uri for uri in uris if not uri.startswith("data:")]
    elif model.suffix == ".obj":
        for library in mtl.libraries(model.data):
            for statements in mtl.definitions(fetch(library) or b"").values():
                names += [
                    mtl.image(statements[m], library).path for m in mtl.MAPS if m in statements
                ]
    elif model.suffix == ".fbx":
        for name in fbx_images(model.data):
            # The SDK unpacks embedded images into a folder named after the model.
            if fetch(name) is None:
                fetch(posixpath.join(f"{base_name(model.name)[:-4]}.fbm", base_name(name)))
    elif model.suffix in USD_SUFFIXES:
        visit_assets(model.data, fetch)
    elif model.suffix == ".ply":
        names = ply_textures(model.data)
    elif model.suffix == ".dae":
        paths = re.findall(r"<(?:init_from|ref)>\s*+([^<]{1,1000}\.\w+)\s*</", as_text(model.data))
        names = list(map(unescape, paths))
    for name in names:
        fetch(name)
