"""The colour of a mesh at given places on its triangles."""

from typing import Any

import numpy as np

from .colors import GREY, to_linear, to_srgb
from .geometry import Part
from .texture import unreadable_note

# What FBX, trimesh, Assimp and Blender, old and new, give a model that nobody painted.
_EXPORTER_GREYS = np.array([0.4, 0.5, 0.6, 0.64, 0.8])


class Painter:
    """Holds one decoded texture at a time, so visit parts in the order of `by_texture`."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self._encoded: object = None
        self._decoded: Any = None

    def paint(
        self, part: Part, faces: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """sRGB [n, 3], which places are not holes [n], and whether the part has any colour."""
        factors, solid = [], np.ones(len(faces), dtype=bool)
        if part.colors is not None:
            colors = part.colors.at(faces, weights)
            # A blank layer of one white or grey does not hide the material.
            if part.linear or part.color is None or np.ptp(colors) > 1e-4:
                factors.append(colors)
        if (texels := self._look_up(part, faces, weights)) is not None:
            factors.append(to_linear(texels[:, :3]) if part.linear else texels[:, :3])
            if texels.shape[1] == 4:
                solid = texels[:, 3] >= part.cutoff
        # Only glTF defines a product. Elsewhere the material's colour is a stand-in, which
        # exporters leave at grey or black beside a texture or vertex colours.
        if part.color is not None and (part.linear or not factors):
            factors.append(np.broadcast_to(part.color, (len(faces), 3)))
        if not factors:
            return np.full((len(faces), 3), GREY), solid, False
        rgb = np.nan_to_num(np.prod(factors, axis=0), nan=GREY).clip(0, 1)
        return (to_srgb(rgb) if part.linear else rgb), solid, True

    def _look_up(self, part: Part, faces: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
        if part.texture is None or part.uv is None:
            return None
        if part.texture.data is not self._encoded:
            self._encoded, self._decoded = part.texture.data, part.texture.decode()
            if self._decoded is None:
                self.notes.append(unreadable_note(part.texture.name))
        if self._decoded is None:
            return None
        return part.texture.look_up(self._decoded, part.uv.at(faces, weights))


def is_unpainted(parts: list[Part]) -> bool:
    """Whether all the colour there is comes from one default grey material."""
    colors = np.array([part.color for part in parts if part.color is not None])
    if not len(colors) or any(part.textured or part.colors for part in parts):
        return False
    return any(np.allclose(colors, grey, rtol=0, atol=0.003) for grey in _EXPORTER_GREYS)


def by_texture(parts: list[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: part.texture.name if part.texture else "")
