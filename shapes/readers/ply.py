"""PLY: meshes, clouds and Gaussian splats."""

import numpy as np

from ..colors import unit_colors
from ..errors import Unreadable
from ..geometry import Corners, Mesh, Points, Primitive
from ..texture import open_texture
from ..upload import Upload
from .columns import from_named, named_colors
from .ply_elements import Element, read_elements
from .polygons import triangulate, unstrip
from .references import ply_textures

_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))


def read(upload: Upload) -> Mesh | Points:
    elements = read_elements(upload.data)
    if "vertex" not in elements:
        raise Unreadable("it has no vertices")
    vertex = elements["vertex"].scalars
    if "packed_position" in vertex:
        raise Unreadable("it holds compressed splats; export it as an uncompressed PLY")
    points = from_named(vertex)
    face = elements.get("face") or elements.get("tristrips") or Element()
    names = [name for name in face.lists if name != "texcoord"]
    if not names or not (face.lists[names[0]][1] >= 3).any():
        return points

    vertices = np.column_stack(points.xyz)
    indices, sizes = face.lists[names[0]]
    indices = indices.astype(np.intp)
    if "face" not in elements:
        indices = unstrip(indices).ravel()
        face, sizes = Element(), np.full(len(indices) // 3, 3)
    corners, polygon = triangulate(vertices, indices, sizes)
    faces = indices[corners]
    colors = None
    if points.rgb is not None:
        colors = Corners(unit_colors(np.column_stack(points.rgb)), faces)
    elif rgb := named_colors(face.scalars):
        colors = Corners.per_face(unit_colors(np.column_stack(rgb)), polygon)

    uv = None
    if "texcoord" in face.lists and len(face.lists["texcoord"][0]) == 2 * len(indices):
        uv = Corners(face.lists["texcoord"][0].reshape(-1, 2), corners)
    elif pair := next((pair for pair in _UV_NAMES if vertex.keys() >= set(pair)), None):
        uv = Corners(np.column_stack([vertex[name] for name in pair]), faces)
    mesh = Mesh([Primitive(Corners(vertices, faces), colors=colors)])
    if uv is not None and (textures := ply_textures(upload.data)):
        numbers = face.scalars.get("texnumber", np.zeros(len(sizes)))[polygon]
        numbers = numbers.clip(0, len(textures) - 1)
        mesh.primitives = []
        for number in np.unique(numbers):
            name, rows = textures[int(number)], numbers == number
            primitive = Primitive(
                Corners(vertices, faces[rows]), uv=Corners(uv.values, uv.index[rows])
            )
            primitive.texture = open_texture(name, upload.side_file(name), mesh.notes)
            if primitive.texture is None and colors is not None:
                primitive.colors = Corners(colors.values, colors.index[rows])
            mesh.primitives.append(primitive)
    return mesh
