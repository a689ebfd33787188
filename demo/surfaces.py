"""A scene's triangles or points, as meshes that a web viewer draws well."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from ..shapes.colors import to_linear
from ..shapes.geometry import Triangles
from ..shapes.render.scene import MATERIAL

_MOST_DOTS = 40_000
#: A dot's radius times the root of their number, and the greatest radius.
_DOT_SIZE, _LARGEST_DOT = 2.2, 0.022
_OCTAHEDRON = np.array([(x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5)])
_TINT = ["red", "green", "blue"]


def dots(xyz: np.ndarray, rgb: np.ndarray) -> Triangles:
    """Points as tiny solids, since a bare point takes no light and so shows no form."""
    rows = np.random.default_rng(0).permutation(len(xyz))[:_MOST_DOTS]
    radius = min(_DOT_SIZE / np.sqrt(len(rows)), _LARGEST_DOT)
    tips = (xyz[rows, None] + radius * np.vstack([np.eye(3), -np.eye(3)])).reshape(-1, 3)
    faces = (_OCTAHEDRON + 6 * np.arange(len(rows))[:, None, None]).reshape(-1, 3)
    materials, none = np.zeros(1, MATERIAL), np.zeros((0, 3), np.int32)
    materials[[*_TINT, "opacity", "has_colors"]] = 1
    material = np.zeros(len(faces), np.int32)
    return Triangles(tips, faces, material, rgb[rows], faces // 6, none, none, materials, none)


class Surfaces:
    """Materials that differ only in a plain colour share a mesh, so a viewer has few to draw."""

    def __init__(self, mesh: Triangles) -> None:
        self._mesh, looks = mesh, mesh.materials.copy()
        self._tints = np.column_stack([looks[channel] for channel in _TINT])
        for channel in _TINT:
            looks[channel][looks["width"] == 0] = 1
        looks["has_colors"] = False
        self._looks, self._look_of = np.unique(looks, return_inverse=True)
        self._materials = [self._material(look) for look in self._looks]

    def of(self, faces: np.ndarray) -> Iterator[trimesh.Trimesh]:
        look_of = self._look_of[self._mesh.material[faces]]
        for number in np.unique(look_of):
            is_textured, material = bool(self._looks["width"][number]), self._materials[number]
            yield self._surface(faces[look_of == number], is_textured, material)

    def _surface(self, faces: np.ndarray, is_textured: bool, look: PBRMaterial) -> trimesh.Trimesh:
        """glTF has one index a corner, so a vertex is repeated for each paint that it has."""
        mesh, material = self._mesh, self._mesh.material[faces].repeat(3)
        has_colors = mesh.materials["has_colors"][material]
        if is_textured:
            paint = mesh.uv_faces[faces].ravel()
        else:
            own = mesh.color_faces[faces].ravel() if has_colors.any() else 0
            paint = np.where(has_colors, own, len(mesh.colors) + material)
        corners = mesh.faces[faces].ravel().astype(np.int64)
        _, first, index = np.unique(corners << 32 | paint, return_index=True, return_inverse=True)
        visual = TextureVisuals(mesh.uv[paint[first]] if is_textured else None, look)
        if not is_textured:
            rgb, varied = self._tints[material[first]], has_colors[first]
            rgb[varied] *= mesh.colors[paint[first][varied]]
            rgba = np.pad(to_linear(rgb.clip(0, 1)), ((0, 0), (0, 1)), constant_values=1)
            visual.vertex_attributes["color"] = np.rint(255 * rgba).astype(np.uint8)
        vertices = mesh.vertices[corners[first]]
        return trimesh.Trimesh(vertices, index.reshape(-1, 3), visual=visual, process=False)

    def _material(self, look: Any) -> PBRMaterial:
        start, width, height, image = look["start"], look["width"], look["height"], None
        if width:
            texels = self._mesh.texels[start : start + width * height]
            image = Image.fromarray(texels.reshape(height, width, 4))
        is_clear = look["opacity"] < 1 or look["blends"]
        return matte(
            (*(float(look[channel]) for channel in _TINT), float(look["opacity"])),
            baseColorTexture=image,
            alphaMode="BLEND" if is_clear else "MASK" if look["cutoff"] else "OPAQUE",
        )


def matte(rgba: tuple[float, ...], **settings: Any) -> PBRMaterial:
    """glTF's default material is one-sided metal, which a viewer draws dark and with holes."""
    color = np.append(to_linear(np.array(rgba[:3])), rgba[3])
    return PBRMaterial(
        baseColorFactor=color, metallicFactor=0.0, roughnessFactor=0.7, doubleSided=True, **settings
    )
