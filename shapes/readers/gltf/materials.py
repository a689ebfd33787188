"""glTF's materials, with the extensions that change what is seen."""

import re
from dataclasses import replace

import numpy as np

from ...colors import to_linear
from ...texture import Texture, Wrap, open_texture
from ..materials import FAINTEST_TEXEL, GLASS, Map, Material, uv_matrix
from ..references import gltf_images, gltf_layers
from ..visibility import FAINTEST
from .data import GltfData, Json, extension

_WRAPS: dict[int, Wrap] = {33071: "clamp", 33648: "mirror"}
_WRITES_SRGB = re.compile(r"UniGLTF-1\.([01]?\d|2[0-7])")


class Materials:
    def __init__(self, data: GltfData, notes: list[str]) -> None:
        self._data, self._notes = data, notes
        self._materials: dict[int, tuple[Material, float]] = {}
        self._textures: dict[int, Texture | None] = {}

    def get(self, index: int | None) -> tuple[Material, float]:
        """A material, and the alpha below which a vertex cannot be seen in it."""
        if index is None:
            return Material(linear=True), 0.0
        if index not in self._materials:
            self._materials[index] = self._build(self._data.document["materials"][index])
        return self._materials[index]

    def _build(self, entry: Json) -> tuple[Material, float]:
        layers = gltf_layers(entry)
        base, emissive, reflected = (self._map(*layer) for layer in layers)
        material = Material(base or Map(), emissive, reflected, linear=True, cutoff=0.0)
        factor = layers[0][0]
        if base is None and factor:
            material.base.color = np.array(factor[:3], dtype=np.float64)
        generator = self._data.document["asset"].get("generator", "")
        if material.base.color is not None and _WRITES_SRGB.fullmatch(generator):
            material.base.color = to_linear(material.base.color)
            self._notes.append(
                "Its material colours are taken as sRGB, as early UniGLTF wrote them."
            )
        if emissive and emissive.color is not None:
            strength = extension(entry, "KHR_materials_emissive_strength")
            emissive.color *= strength.get("emissiveStrength", 1)

        glass = extension(entry, "KHR_materials_transmission")
        if glass and "transmissionTexture" not in glass:
            material.opacity = max(1 - glass.get("transmissionFactor", 0), GLASS)
        volume = extension(entry, "KHR_materials_volume")
        if (
            material.opacity < 1
            and volume.get("thicknessFactor")
            and "attenuationDistance" in volume
        ):
            tint = np.array(volume.get("attenuationColor", [1, 1, 1]), dtype=np.float64)
            material.base.color = tint * (1 if material.base.color is None else material.base.color)
        alpha, least = factor[3] if factor and len(factor) > 3 else 1, 0.0
        if entry.get("alphaMode") == "MASK":
            least = material.cutoff = entry.get("alphaCutoff", 0.5) / max(alpha, 1e-9)
            material.opacity *= least <= 1
        elif entry.get("alphaMode") == "BLEND":
            least, material.cutoff, material.blends = (
                FAINTEST / max(alpha, 1e-9),
                FAINTEST_TEXEL,
                True,
            )
            material.opacity = min(material.opacity, alpha)
        return material, least

    def _map(self, factor: list[float] | None, reference: Json | None) -> Map | None:
        """None if its image cannot be had."""
        color = None if factor is None else np.array(factor[:3], dtype=np.float64)
        if reference is None:
            return Map(color)
        document = self._data.document
        texture = next(filter(None, map(self._texture, gltf_images(document, reference))), None)
        if texture is None:
            return None
        entry = document["textures"][reference["index"]]
        sampler = document["samplers"][entry["sampler"]] if "sampler" in entry else {}
        across, down = (_WRAPS.get(sampler.get(key, 0), "repeat") for key in ("wrapS", "wrapT"))
        moved = extension(reference, "KHR_texture_transform")
        matrix = uv_matrix(
            moved.get("offset", (0, 0)), moved.get("scale", (1, 1)), -moved.get("rotation", 0)
        )
        # v runs down the image in glTF.
        matrix[1] = [0, 0, 1] - matrix[1]
        uv_set = f"TEXCOORD_{moved.get('texCoord', reference.get('texCoord', 0))}"
        return Map(color, replace(texture, wrap=(across, down)), uv_set, matrix)

    def _texture(self, image: int) -> Texture | None:
        if image not in self._textures:
            self._textures[image] = open_texture(*self._data.image(image), self._notes)
        return self._textures[image]
