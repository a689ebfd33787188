"""UsdPreviewSurface, and the plain uses of MaterialX and MDL surfaces."""

# The library fills its modules as they load.
# pyright: reportAttributeAccessIssue=false

from typing import Any

import numpy as np
from pxr import UsdShade

from ...texture import Textures, Wrap
from ..materials import FAINTEST_TEXEL, Map, Material, uv_matrix
from .stage import Layers

_BASE = (
    "diffuseColor",
    "base_color",
    "baseColor",
    "diffuse_texture",
    "diffuse_color_constant",
    "color",
)
_WRAPS: dict[str, Wrap] = {"clamp": "clamp", "black": "clamp", "mirror": "mirror"}
_CHANNELS = {"r": 0, "g": 1, "b": 2, "a": 3}
_DEEPEST = 8


class Materials:
    def __init__(self, layers: Layers, time: Any, notes: list[str]) -> None:
        self._layers, self._time = layers, time
        self.textures = Textures(layers.fetch, notes)

    def read(self, bound: Any) -> tuple[Material, str | None]:
        """A material, and the primvar that gives its colour, if one does."""
        sources = (bound.ComputeSurfaceSource(context)[0] for context in ("", "mtlx", "mdl"))
        if not (surface := next(filter(None, sources), None)):
            return Material(linear=True), "displayColor"
        bases = [found for name in _BASE if (found := self._map(surface, name))]
        base = next(iter(bases), Map())
        emissive = self._map(surface, "emissiveColor")
        if strength := self._value(surface, "emission") or self._value(surface, "emission_weight"):
            emissive = self._map(surface, "emission_color") or Map(np.ones(3))
            emissive.color = strength * (np.ones(3) if emissive.color is None else emissive.color)
        metal = self._value(surface, "useSpecularWorkflow") and self._map(surface, "specularColor")
        material = Material(base, emissive, metal or None, linear=True, cutoff=0.0)

        threshold = self._value(surface, "opacityThreshold") or 0.0
        opacity = self._map(surface, "opacity")
        if opacity and opacity.texture:
            material.mask, material.blends = opacity, not threshold
            material.cutoff = threshold or FAINTEST_TEXEL
        elif opacity and opacity.color is not None:
            alpha = float(opacity.color.mean())
            material.opacity = float(alpha >= threshold) if threshold else alpha
        if base.texture or base.color is not None:
            return material, None
        return material, self._primvar(self._node(surface, _BASE[0])) or "displayColor"

    def _source(self, shader: Any, name: str) -> Any:
        """The attribute that an input comes to, through any interfaces."""
        found = shader and shader.GetInput(name)
        return next(iter(found.GetValueProducingAttributes() if found else ()), None)

    def _node(self, shader: Any, name: str) -> Any:
        source = self._source(shader, name)
        is_output = source and UsdShade.Output.IsOutput(source)
        return UsdShade.Shader(source.GetPrim()) if is_output else None

    def _value(self, shader: Any, name: str) -> Any:
        source = self._source(shader, name)
        return source.Get(self._time) if source else None

    def _primvar(self, node: Any) -> str | None:
        return self._value(node, "varname") or self._value(node, "geomprop")

    def _map(self, shader: Any, name: str, depth: int = 0) -> Map | None:
        if not (source := self._source(shader, name)):
            return None
        if not (node := self._node(shader, name)):
            if asset := self._layers.asset(source):
                texture = self.textures.get(asset)
                return texture and Map(None, texture)
            value = source.Get(self._time)
            return Map(_rgb(value)) if np.asarray(value).dtype.kind in "fi" else None
        if file := self._source(node, "file"):
            if found := self._image(node, self._layers.asset(file)):
                found.channel = _CHANNELS.get(source.GetBaseName())
            return found
        if depth == _DEEPEST:
            return None
        # Any other node is a constant, or is taken to pass on the first image that it is given.
        maps = (self._map(node, each.GetBaseName(), depth + 1) for each in node.GetInputs()[:3])
        image = next((each for each in maps if each and each.texture), None)
        return image or self._map(node, "value", _DEEPEST)

    def _image(self, node: Any, asset: str | None) -> Map | None:
        wrap: Any = tuple(
            _WRAPS.get(self._value(node, key), "repeat") for key in ("wrapS", "wrapT")
        )
        if not (texture := asset and self.textures.get(asset, wrap)):
            return None
        scale = self._value(node, "scale")
        found = Map(None if scale is None else _rgb(scale), texture)
        reader = self._node(node, "st") or self._node(node, "texcoord")
        if reader and not self._primvar(reader):
            offset, scale = self._value(reader, "translation"), self._value(reader, "scale")
            turn = np.radians(self._value(reader, "rotation") or 0)
            found.uv_matrix = uv_matrix(
                np.array((0, 0) if offset is None else offset),
                np.array((1, 1) if scale is None else scale),
                turn,
            )
            reader = self._node(reader, "in")
        elif (tiling := self._value(node, "uvtiling")) is not None:
            found.uv_matrix = uv_matrix(np.zeros(2), np.array(tiling))
        found.uv_set = self._primvar(reader)
        return found


def _rgb(value: Any) -> np.ndarray:
    return np.resize(np.array(value, np.float64), 3)
