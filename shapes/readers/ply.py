"""PLY: meshes, clouds and Gaussian splats."""

import numpy as np

from ..colors import unit_colors
from ..errors import Unreadable
from ..geometry import Corners, Mesh, Points, Primitive
from ..texture import open_texture
from ..upload import Upload
from .columns import from_named, named_colors
from .ply_elements import Element, read_elements
from .polygons import groups, triangulate, unstrip
from .references import ply_textures
from .splats import from_chunks

_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))


def read(upload: Upload) -> Mesh | Points:
    elements = read_elements(upload.data)
    if "vertex" not in elements:
        raise Unreadable("it has no vertices")
    vertex = elements["vertex"].scalars
    if "packed_position" in vertex:
        return from_chunks(vertex, elements.get("chunk", Element()).scalars)
    face = elements.get("face") or elements.get("tristrips") or Element()
    names = sorted(
        face.lists.keys() - {"texcoord"}, key=lambda n: (not n.startswith("vertex_ind"), n)
    )
    if not names or not (face.lists[names[0]][1] >= 3).any():
        return from_named(vertex)

    points = from_named({name: column for name, column in vertex.items() if name != "opacity"})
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
    elif "material_index" in face.scalars and (
        rgb := named_colors(elements.get("material", Element()).scalars)
    ):
        chosen = face.scalars["material_index"].astype(np.intp).clip(0, len(rgb[0]) - 1)
        colors = Corners.per_face(unit_colors(np.column_stack(rgb)), chosen[polygon])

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
        for rows in groups(numbers):
            name = textures[int(numbers[rows[0]])]
            primitive = Primitive(
                Corners(vertices, faces[rows]), uv=Corners(uv.values, uv.index[rows])
            )
            primitive.texture = open_texture(name, upload.side_file(name), mesh.notes)
            if primitive.texture is None and colors is not None:
                primitive.colors = Corners(colors.values, colors.index[rows])
            mesh.primitives.append(primitive)
    return mesh
