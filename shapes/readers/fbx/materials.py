"""FBX's materials. ufbx maps each program's own shaders to one set of names."""

from typing import Any

import numpy as np
import ufbx

from ...colors import to_linear, to_srgb
from ...texture import Texture, Textures, bake
from ...upload import Upload
from ..materials import FAINTEST_TEXEL, GLASS, Map, Material, phong_metal
from .binding import each, matrix, own

_CLASSIC = (ufbx.ShaderType.UNKNOWN, ufbx.ShaderType.FBX_LAMBERT, ufbx.ShaderType.FBX_PHONG)
_MODES = ufbx.BlendMode
_BLENDS = {
    _MODES.ADDITIVE: np.add,
    _MODES.LINEAR_DODGE: np.add,
    _MODES.MULTIPLY: np.multiply,
    _MODES.MULTIPLY_2X: lambda under, over: 2 * under * over,
    _MODES.SUBTRACT: np.subtract,
    _MODES.DARKEN: np.minimum,
    _MODES.LIGHTEN: np.maximum,
    _MODES.SCREEN: lambda under, over: under + over - under * over,
}


class Materials:
    def __init__(self, scene: Any, upload: Upload, notes: list[str]) -> None:
        self._upload, self._textures = upload, Textures(self._fetch, notes)
        # An embedded image is kept with only one of the clips that name it.
        videos = each(scene.videos)
        self._embedded = {_path(video): data for video in videos if (data := video.content)}
        self._absolute: dict[str, str] = {}
        self._materials: dict[int, Material] = {}
        about = scene.metadata
        writer = f"{about.creator} {about.original_application.name}".lower()
        # The format does not say. These two work in linear light, and write what they hold.
        self._linear = "blender" in writer or "maya" in writer

    def get(self, material: Any) -> Material:
        if material.element_id not in self._materials:
            self._materials[material.element_id] = self._build(material)
        return self._materials[material.element_id]

    def _fetch(self, path: str) -> bytes | None:
        find = self._upload.side_file
        return self._embedded.get(path) or find(path) or find(self._absolute[path])

    def _build(self, source: Any) -> Material:
        pbr, classic = source.pbr, source.shader_type in _CLASSIC
        linear = self._linear or not classic
        base, emissive = self._map(pbr.base_color), self._map(pbr.emission_color)
        if base.texture:
            base.color = None
        strength = _scalar(pbr.emission_factor, 1.0)
        if own(pbr.emission_color.texture):
            emissive.color = None if strength else np.zeros(3)
            emissive.texture = emissive.texture if strength else None
        elif emissive.color is not None:
            emissive.color *= strength
        material = Material(base, emissive, linear=linear, cutoff=0.0)
        if classic:
            material.reflected = phong_metal(_color(pbr.specular_color))
        elif source.shader_type == ufbx.ShaderType.E3DS_MAX_PBR_SPEC_GLOSS:
            material.reflected = self._map(pbr.specular_color)

        clear = source.fbx.transparency_color
        masks = (self._map(m) for m in (pbr.opacity, clear, source.fbx.transparency_factor))
        material.mask = next((mask for mask in masks if mask.texture), None)
        if material.mask:
            material.cutoff, material.blends = FAINTEST_TEXEL, True
        elif classic or source.shader_type == ufbx.ShaderType.BLENDER_PHONG:
            material.opacity = _classic_opacity(source)
        else:
            glass = max(1 - _scalar(pbr.transmission_factor, 0.0), GLASS)
            material.opacity = min(_scalar(pbr.opacity, 1.0), glass)
        return material

    def _map(self, source: Any) -> Map:
        found, texture = Map(_color(source)), own(source.texture)
        files = each(texture.file_textures) if texture and source.texture_enabled else []
        if not files:
            return found
        placed = files[0]
        found.texture = self._texture(placed)
        if texture.type == ufbx.TextureType.LAYERED:
            found.texture = self._layered(texture) or found.texture
        found.uv_set = placed.uv_set
        if placed.has_uv_transform:
            found.uv_matrix = matrix(placed.texture_to_uv)[:2, [0, 1, 3]]
        return found

    def _texture(self, file: Any) -> Texture | None:
        path = _path(file) or f"#{file.element_id}"
        self._absolute[path] = file.absolute_filename
        if path not in self._embedded and (data := file.content):
            self._embedded[path] = data
        wrap: Any = tuple(
            "clamp" if w == ufbx.WrapMode.CLAMP else "repeat" for w in (file.wrap_u, file.wrap_v)
        )
        return self._textures.get(path, wrap)

    def _layered(self, texture: Any) -> Texture | None:
        """From the bottom up, each blended with what is under it."""
        layers = []
        for layer in texture.layers:
            files = each(own(layer.texture).file_textures)
            if files and (image := self._texture(files[0])):
                layers.append((image, _BLENDS.get(layer.blend_mode), layer.alpha))
        if len(layers) < 2:
            return layers[0][0] if layers else None

        def mix(bottom: np.ndarray, *images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rgb, alpha = to_srgb(bottom[..., :3]), bottom[..., 3:]
            for image, (_, blend, weight) in zip(images, layers[1:], strict=True):
                over, cover = to_srgb(image[..., :3]), weight * image[..., 3:]
                rgb = rgb + cover * ((blend(rgb, over) if blend else over) - rgb)
                alpha = alpha + cover * (1 - alpha)
            return to_linear(rgb.clip(0, 1)), alpha

        return bake(layers[0][0], [image for image, *_ in layers], mix)


def _path(file: Any) -> str:
    return file.relative_filename or file.absolute_filename


def _color(source: Any) -> np.ndarray | None:
    if not source.has_value:
        return None
    return np.resize(source.value_vec4[: 3 if source.value_components > 1 else 1], 3)


def _scalar(source: Any, default: float) -> float:
    color = _color(source)
    return default if color is None else float(color.mean())


def _classic_opacity(source: Any) -> float:
    """Writers differ on the factor and the colour. Most add the result, under its old name."""
    stated = source.props.find_real("Opacity", -1.0)
    if stated >= 0:
        return stated
    factor, color = source.fbx.transparency_factor, source.fbx.transparency_color
    return 1 - _scalar(factor, 0.0) * _scalar(color, 0.0)
