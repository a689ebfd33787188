"""The colour of a mesh at given places on its triangles."""

from typing import Any

import numpy as np

from ..colors import GREY, to_linear, to_srgb
from ..geometry import Primitive
from ..texture import unreadable_note

# What FBX, trimesh, Assimp and Blender, old and new, give a model that nobody painted.
_EXPORTER_GREYS = np.array([0.4, 0.5, 0.6, 0.64, 0.8])


class Painter:
    """Holds one decoded texture at a time, so visit primitives in the order of `by_texture`."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self._encoded: object = None
        self._decoded: Any = None

    def paint(
        self, primitive: Primitive, faces: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """sRGB [n, 3], which places are not holes [n], and whether the primitive has any colour."""
        factors, solid = [], np.ones(len(faces), dtype=bool)
        colors = primitive.colors and primitive.colors.at(faces, weights)
        texels = self._look_up(primitive, faces, weights)
        uses_colors, uses_color = layers(primitive, colors, texels is not None)
        if uses_colors:
            factors.append(colors)
        if texels is not None:
            factors.append(to_linear(texels[:, :3]) if primitive.linear else texels[:, :3])
            if texels.shape[1] == 4:
                solid = texels[:, 3] >= primitive.cutoff
        if uses_color:
            factors.append(np.broadcast_to(np.asarray(primitive.color), (len(faces), 3)))
        if not factors:
            return np.full((len(faces), 3), GREY), solid, False
        rgb = np.nan_to_num(np.prod(factors, axis=0), nan=GREY).clip(0, 1)
        return (to_srgb(rgb) if primitive.linear else rgb), solid, True

    def _look_up(
        self, primitive: Primitive, faces: np.ndarray, weights: np.ndarray
    ) -> np.ndarray | None:
        if primitive.texture is None or primitive.uv is None:
            return None
        if primitive.texture.data is not self._encoded:
            self._encoded, self._decoded = primitive.texture.data, primitive.texture.decode()
            if self._decoded is None:
                self.notes.append(unreadable_note(primitive.texture.name))
        if self._decoded is None:
            return None
        return primitive.texture.look_up(self._decoded, primitive.uv.at(faces, weights))


def layers(primitive: Primitive, colors: np.ndarray | None, textured: bool) -> tuple[bool, bool]:
    """Whether the vertex `colors` count, and whether the material's colour does."""
    # A blank layer of one white or grey does not hide the material.
    is_only = primitive.linear or primitive.color is None
    painted = colors is not None and bool(is_only or np.ptp(colors) > 1e-4)
    # Only glTF defines a product. Elsewhere the material's colour is a stand-in, which exporters
    # leave at grey or black beside a texture or vertex colours.
    return painted, primitive.color is not None and (primitive.linear or not (painted or textured))


def is_unpainted(primitives: list[Primitive]) -> bool:
    """Whether all the colour there is comes from one default grey material."""
    colors = np.array([primitive.color for primitive in primitives if primitive.color is not None])
    if not len(colors) or any(primitive.textured or primitive.colors for primitive in primitives):
        return False
    return any(np.allclose(colors, grey, rtol=0, atol=0.003) for grey in _EXPORTER_GREYS)


def by_texture(primitives: list[Primitive]) -> list[Primitive]:
    return sorted(primitives, key=lambda each: each.texture.name if each.texture else "")
