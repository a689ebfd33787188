"""A material's layers, folded into the one colour and texture that a `Primitive` has."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..colors import to_linear, to_srgb
from ..geometry import Corners, Primitive
from ..texture import Texture, bake

#: The opacity of clear glass, which can be seen, unlike a material with none.
GLASS = 0.1
#: In a blending material, texels fainter than this are holes.
FAINTEST_TEXEL = 0.1
_DIELECTRIC = 0.04  # of the light that anything but metal reflects
_DARK = 0.1


@dataclass
class Map:
    """A colour, an image, or their product."""

    color: np.ndarray | None = None
    texture: Texture | None = None
    uv_set: Hashable = None
    uv_matrix: np.ndarray = field(default_factory=lambda: np.eye(2, 3))
    #: Of a mask, the one of RGBA that is the opacity. By default alpha, or else the brightness.
    channel: int | None = None

    def lies_on(self, other: "Map") -> bool:
        return self.uv_set == other.uv_set and np.allclose(self.uv_matrix, other.uv_matrix)


@dataclass
class Material:
    base: Map = field(default_factory=Map)
    emissive: Map | None = None
    #: What shows where the base is black: a metal's reflection, or the sheen of velvet.
    reflected: Map | None = None
    mask: Map | None = None
    # The rest are as in `Primitive`.
    linear: bool = False
    cutoff: float = 0.5
    opacity: float = 1.0
    blends: bool = False

    def paint(self, primitive: Primitive, find_uv: Callable[[Hashable], Corners | None]) -> None:
        """`find_uv` gives the primitive's texture coordinates in a named set."""
        primitive.linear, primitive.cutoff = self.linear, self.cutoff
        primitive.opacity, primitive.blends = self.opacity, self.blends
        shown = self._folded
        if shown.texture and (uv := find_uv(shown.uv_set)):
            if not np.array_equal(matrix := shown.uv_matrix, np.eye(2, 3)):
                uv = Corners(uv.values @ matrix[:, :2].T + matrix[:, 2], uv.index)
            primitive.color, primitive.texture, primitive.uv = shown.color, shown.texture, uv
        elif shown.texture:
            primitive.color = self.base.color
        elif shown is not self.base and self.linear and primitive.colors:
            # Vertex colours tint the base alone.
            base, *others = map(self._factor, self._layers)
            lit = _shade(base * primitive.colors.values, *others)
            primitive.colors = Corners(lit, primitive.colors.index)
        else:
            primitive.color = shown.color

    @property
    def _layers(self) -> list[Map]:
        return [self.base, *(m or Map(np.zeros(3)) for m in (self.emissive, self.reflected))]

    def _factor(self, layer: Map) -> np.ndarray:
        """In linear light. Where colours are sRGB, an image takes their place."""
        if layer.color is None or (layer.texture and not self.linear):
            return np.full(3, 1.0 if layer.texture or layer is self.base else 0.0)
        return layer.color if self.linear else to_linear(layer.color)

    @cached_property
    def _folded(self) -> Map:
        layers, mask = self._layers, self.mask
        factors = [self._factor(layer).astype(np.float32) for layer in layers]
        if not self.linear and factors[1].any() and not self.base.texture:
            factors[0] *= self.base.color is not None
        # One grey all over, beside a painted texture, is a highlight and no sign of metal.
        is_even = self.base.texture and not layers[2].texture and np.ptp(factors[2]) < _DIELECTRIC
        is_covered = factors[0].max() >= _DARK and not self.base.texture
        if factors[2].max() <= _DIELECTRIC or is_covered or is_even:
            factors[2] *= 0
        drawn = [m for m, f in zip(layers, factors, strict=True) if m.texture and f.any()]
        carrier = next(iter(drawn), self.base if self.base.texture else mask)
        if not (mask and mask.texture and carrier and mask.lies_on(carrier)) or (
            self.base.texture and mask.texture.data is self.base.texture.data
        ):
            mask = None
        if not (factors[1].any() or factors[2].any() or mask):
            return self.base
        if not (carrier and carrier.texture):
            return Map(_shade(*factors) if self.linear else to_srgb(_shade(*factors)))

        def mix(*images: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
            base, emissive, reflected = (
                factor * _aligned(image, layer.lies_on(carrier))
                for factor, layer, image in zip(factors, layers, images, strict=False)
            )
            rgb, alpha = _shade(base, emissive, reflected), np.ones(1, np.float32)
            if mask and mask.texture and (image := images[3]) is not None:
                usual = 3 if mask.texture.has_alpha else 1
                channel = usual if mask.channel is None else mask.channel
                alpha = image[..., 3:] if channel == 3 else to_srgb(image[..., [channel]])
            elif carrier is self.base and images[0] is not None:
                alpha = images[0][..., 3:]
            return rgb, alpha

        sources = [
            m.texture if m is self.base or any(m is d for d in drawn) else None for m in layers
        ]
        baked = bake(carrier.texture, [*sources, mask and mask.texture], mix)
        baked.has_alpha = bool(mask or (carrier is self.base and carrier.texture.has_alpha))
        return replace(carrier, color=None, texture=baked)


def _aligned(image: np.ndarray | None, fits: bool) -> np.ndarray | float:
    """An image that is laid out otherwise than the others counts by its mean."""
    if image is None:
        return 1.0
    return image[..., :3] if fits else image[..., :3].mean(axis=(0, 1))


def _brightest(rgb: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(rgb[..., :1], rgb[..., 1:2]), rgb[..., 2:])


def _shade(base: np.ndarray, emissive: np.ndarray, reflected: np.ndarray) -> np.ndarray:
    """Under even white light. What is too bright to show keeps its hue."""
    bare = ((_DARK - _brightest(base)) / (_DARK - _DIELECTRIC)).clip(0, 1)
    metal = bare * (_brightest(reflected) / _DIELECTRIC - 2).clip(0, 1)
    light = base + emissive + metal * reflected
    return light / np.maximum(_brightest(light), 1)


def phong_metal(specular: np.ndarray | None) -> Map | None:
    """A coloured highlight is a metal's. A grey one is on every black plastic too."""
    return Map(specular) if specular is not None and np.ptp(specular) > 0.1 else None


def uv_matrix(offset: np.ndarray, scale: np.ndarray, radians: float = 0.0) -> np.ndarray:
    """[2, 3], which scales, turns anticlockwise and then moves."""
    cos, sin = np.cos(radians), np.sin(radians)
    return np.column_stack([np.array([[cos, -sin], [sin, cos]]) * scale, offset])
