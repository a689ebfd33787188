"""COLLADA's common materials. pycollada drops a whole effect for one usual slip in it."""

from typing import Any

import numpy as np

from ...colors import unit_colors
from ...errors import printable
from ...texture import Textures, Wrap
from ...upload import Upload
from ..materials import Map, Material, phong_metal, uv_matrix
from ..safe_xml import Node

_WRAPS: dict[str, Wrap] = {"CLAMP": "clamp", "BORDER": "clamp", "MIRROR": "mirror"}
_SHADERS = ("{*}phong", "{*}blinn", "{*}lambert", "{*}constant")
_LUMINANCE = np.array([0.212671, 0.715160, 0.072169])


class Effects:
    def __init__(self, root: Node, upload: Upload, notes: list[str]) -> None:
        self._notes, self._textures = notes, Textures(upload.side_file, notes)
        self._effects, self._images, self._entries = (
            {node.get("id"): node for node in root.iter(f"{{*}}{tag}")}
            for tag in ("effect", "image", "material")
        )
        self._materials: dict[str, Material] = {}
        # pycollada, and so trimesh, saves an unpainted model in pure black.
        diffuses = [node for effect in self._effects.values() for node in effect.iter("{*}diffuse")]
        self._painted = any(_numbers(node, "color")[:3] != [0, 0, 0] for node in diffuses)
        tool = root.findtext("{*}asset/{*}contributor/{*}authoring_tool") or ""
        self._inverts = tool.startswith(("Google SketchUp", "FBX COLLADA"))

    def get(self, target: str) -> Material:
        name = target.removeprefix("#")
        if name not in self._materials:
            link = self._entries[name].find("{*}instance_effect") if name in self._entries else None
            effect = None if link is None else self._effects.get(link.get("url", "")[1:])
            if effect is None and name:
                self._notes.append(f"Its material {printable(name)} is broken and left out.")
            shader = None if effect is None else next(effect.iter(*_SHADERS), None)
            self._materials[name] = Material() if shader is None else self._build(effect, shader)
        return self._materials[name]

    def _build(self, effect: Node, shader: Node) -> Material:
        base, emissive, specular = (
            self._map(effect, shader.find(f"{{*}}{name}"))
            for name in ("diffuse", "emission", "specular")
        )
        if shader.tag.endswith("constant"):
            base, emissive = emissive, Map()
        material = Material(base, emissive, phong_metal(specular.color))
        glows = emissive.texture or (emissive.color is not None and emissive.color.any())
        if not (self._painted or glows or material.reflected or shader.tag.endswith("constant")):
            base.color = None

        clear = shader.find("{*}transparent")
        weight = [*_numbers(shader.find("{*}transparency"), "float"), 1.0][0]
        mode = None if clear is None else clear.get("opaque")
        if clear is not None and clear.find("{*}texture") is not None:
            material.mask = None if mode and mode.endswith("ZERO") else self._map(effect, clear)
        elif clear is not None or weight:
            *rgb, alpha = [*_numbers(clear, "color"), 1, 1, 1, 1][:4]
            share = weight * (float(_LUMINANCE @ rgb) if mode and mode.startswith("RGB") else alpha)
            inverted = mode.endswith("ZERO") if mode else self._inverts and clear is not None
            material.opacity = 1 - share if inverted else share
        return material

    def _map(self, effect: Node, slot: Node | None) -> Map:
        values = _numbers(slot, "color")
        found = Map(unit_colors(np.array(values[:3])) if len(values) >= 3 else None)
        if slot is None or (use := slot.find("{*}texture")) is None:
            return found
        # A sampler names a surface, which names an image. Exporters skip either step.
        name, wraps = use.get("texture"), ["repeat", "repeat"]
        parameters = {node.get("sid"): node for node in effect.iter("{*}newparam")}
        for _ in range(2):
            if (node := parameters.pop(name, None)) is not None:
                wraps = [
                    node.findtext(f".//{{*}}wrap_{a}", w) for a, w in zip("st", wraps, strict=True)
                ]
                link = next(node.iter("{*}source", "{*}init_from", "{*}instance_image"), node)
                name = link.get("url", link.text or "").strip().removeprefix("#")
        source = self._images[name].find("{*}init_from") if name in self._images else None
        path = name if source is None else "".join(source.itertext()).strip()
        wrap: Any = tuple(_WRAPS.get(word.strip(), "repeat") for word in wraps)
        found.texture, found.uv_set = self._textures.get(path, wrap), use.get("texcoord")

        def extra(tag: str, default: float) -> np.ndarray:
            """Maya's and 3ds Max's placement."""
            return np.array([[*_numbers(use, f"{tag}{axis}"), default][0] for axis in "UV"])

        found.uv_matrix = uv_matrix(extra("offset", 0), extra("repeat", 1))
        return found


def _numbers(node: Node | None, tag: str) -> list[float]:
    text = "" if node is None else node.findtext(f".//{{*}}{tag}", "")
    return [float(word) for word in text.split()]
