"""A self-contained GLB of any readable source, for a web viewer."""

from typing import Any

import numpy as np
import trimesh
from PIL import Image
from trimesh.exchange.gltf import export_glb
from trimesh.visual import ColorVisuals, TextureVisuals
from trimesh.visual.material import PBRMaterial

from ..cloud import Cloud
from ..colors import to_linear
from ..errors import reading
from ..files.packing import Source, borrow
from ..frames import TO_Z_UP, up_name
from ..geometry import Mesh, Primitive
from ..load import to_cloud
from ..readers import read
from ..sampling.areas import place
from ..sampling.painting import Painter

DOTS = 6000
_DOT_RADIUS = 0.014
_MOST_TRIANGLES = 100_000
_MOST_PRIMITIVES = 300
_LARGEST_TEXTURE = 1024
_OCTAHEDRON = np.array([(x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5)])


def preview_glb(source: Source, up: str | None = None) -> bytes:
    """The object with +Y up and radius 1: a mesh of moderate size as it is, else as dots.

    The dots are tiny solids, since web viewers draw bare points a pixel wide.
    """
    up, upload = up and up_name(up), borrow(source)
    with reading(upload.name):
        shape = read(upload)
        cloud = to_cloud(shape, DOTS, up, seed=0)
        if isinstance(shape, Mesh) and _is_drawable(shape, cloud):
            images: dict[int, Image.Image | None] = {}
            primitives = [each for each in shape.primitives if len(each.positions.index)]
            meshes = [_surface(primitive, cloud, images) for primitive in primitives]
        else:
            meshes = [_dots(cloud)]
        return export_glb(trimesh.Scene(meshes), include_normals=False, tree_postprocessor=_matte)


def _is_drawable(mesh: Mesh, cloud: Cloud) -> bool:
    is_small = cloud.read <= _MOST_TRIANGLES and len(mesh.primitives) <= _MOST_PRIMITIVES
    return is_small and not cloud.dropped


def _triangles(z_up_corners: np.ndarray) -> trimesh.Trimesh:
    vertices = z_up_corners.reshape(-1, 3) @ TO_Z_UP["y"]
    return trimesh.Trimesh(vertices, np.arange(len(vertices)).reshape(-1, 3), process=False)


def _linear_bytes(srgb: np.ndarray) -> np.ndarray:
    return np.rint(to_linear(srgb) * 255).astype(np.uint8)


def _dots(cloud: Cloud) -> trimesh.Trimesh:
    points = np.unique(cloud.points, axis=0)
    radius = _DOT_RADIUS * min(np.sqrt(DOTS / len(points)), 3)
    tips = points[:, None, :3] + radius * np.vstack([np.eye(3), -np.eye(3)])
    faces = _OCTAHEDRON + 6 * np.arange(len(points))[:, None, None]
    return trimesh.Trimesh(
        tips.reshape(-1, 3) @ TO_Z_UP["y"],
        faces.reshape(-1, 3),
        vertex_colors=_linear_bytes(points[:, 3:]).repeat(6, axis=0),
        process=False,
    )


def _surface(
    primitive: Primitive, cloud: Cloud, images: dict[int, Image.Image | None]
) -> trimesh.Trimesh:
    corners = primitive.positions.values[primitive.positions.index].reshape(-1, 3)
    world = place(primitive.placements[:, None], corners)
    mesh = _triangles(cloud.from_file_frame(world))
    copies = (len(primitive.placements), 1)
    if primitive.texture is not None and primitive.uv is not None:
        if (key := id(primitive.texture.data)) not in images:
            images[key] = _thumbnail(primitive.texture.decode())
        if (image := images[key]) is not None:
            tint = (
                primitive.color if primitive.linear and primitive.color is not None else np.ones(3)
            )
            material = PBRMaterial(
                baseColorTexture=image,
                baseColorFactor=np.append(tint.clip(0, 1), 1.0),
                alphaMode="MASK" if primitive.cutoff else "OPAQUE",
            )
            uv = np.nan_to_num(primitive.uv.values[primitive.uv.index].reshape(-1, 2))
            mesh.visual = TextureVisuals(np.tile(uv, copies), material)
            return mesh
    faces = np.arange(len(corners)) // 3
    rgb, _, _ = Painter().paint(primitive, faces, np.eye(3)[np.arange(len(corners)) % 3])
    mesh.visual = ColorVisuals(vertex_colors=np.tile(_linear_bytes(rgb), copies))
    return mesh


def _thumbnail(image: Image.Image | None) -> Image.Image | None:
    if image is not None:
        image.thumbnail((_LARGEST_TEXTURE, _LARGEST_TEXTURE))
    return image


def _matte(document: dict[str, Any]) -> None:
    """glTF's default material is one-sided metal, which a viewer draws dark and with holes."""
    materials = document.setdefault("materials", [])
    for mesh in document["meshes"]:
        for primitive in mesh["primitives"]:
            primitive.setdefault("material", len(materials))
    materials.append({})
    for material in materials:
        material["doubleSided"] = True
        material.setdefault("pbrMetallicRoughness", {}).update(
            metallicFactor=0.0, roughnessFactor=0.8
        )
