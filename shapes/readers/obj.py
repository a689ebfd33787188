"""Wavefront OBJ with its materials."""

import re

import numpy as np
import tinyobjloader

from ..colors import unit_colors
from ..errors import Unreadable, base_name, printable
from ..geometry import Corners, Mesh, Points, Primitive
from ..texture import Texture, open_texture
from ..upload import Upload, as_text, with_decimal_points
from .polygons import triangulate
from .references import diffuse_maps, material_libraries

_COLORED_VERTEX = re.compile(r"\n[ \t]*v(?:[ \t]+\S+){6}")


def read(upload: Upload) -> Mesh | Points:
    notes: list[str] = []
    definitions = _definitions(upload, notes)
    numbers = {name: number for number, name in enumerate(definitions)}
    text = re.sub(r"#.*", "", "\n" + as_text(upload.data)).replace("\\\n", " ")
    # tinyobjloader cuts a material's name at a space, and reads "nan" as zero.
    text = re.sub(r"usemtl[ \t]+(.*)", lambda m: f"usemtl {numbers.get(m[1].strip())}", text)
    for word in ("nan", "NaN", "inf"):
        text = text.replace(word, "1e999")
    library = "".join(f"newmtl {n}\n{body}\n" for n, (_, body) in enumerate(definitions.values()))
    text, library = with_decimal_points(text), with_decimal_points(library)

    parser, config = tinyobjloader.ObjReader(), tinyobjloader.ObjReaderConfig()
    config.triangulate = False
    if not parser.ParseFromString(f"mtllib -\n{text}", library, config):
        raise Unreadable("a face is malformed or refers to a vertex that is not in the file")
    attributes = parser.GetAttrib()
    # Its numpy_* accessors repeat their first value under NumPy 2, so lists it is.
    vertices = np.reshape(attributes.vertices, (-1, 3))
    colors = np.reshape(attributes.colors, (-1, 3)) if _COLORED_VERTEX.search(text) else None
    meshes = [shape.mesh for shape in parser.GetShapes() if shape.mesh.material_ids]
    if not meshes:
        return Points(list(vertices.T), None if colors is None else list(colors.T), up="y")

    indices = np.concatenate([mesh.vertex_indices() for mesh in meshes])
    sizes = np.concatenate([mesh.num_face_vertices for mesh in meshes])
    corners, polygon = triangulate(vertices, indices, sizes)
    material = np.concatenate([mesh.material_ids for mesh in meshes])[polygon]
    uv = np.reshape(attributes.texcoords, (-1, 2))
    uv_faces = np.concatenate([mesh.texcoord_indices() for mesh in meshes])[corners]
    mapped = (uv_faces.min(axis=1) >= 0) & (uv_faces.max(axis=1) < len(uv))
    colors = None if colors is None else unit_colors(colors)

    materials, sources = parser.GetMaterials(), list(definitions.values())
    textures: dict[str, Texture | None] = {}
    primitives = []
    groups = material * 2 + mapped
    order = np.argsort(groups, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        faces = indices[corners[rows]]
        primitive = Primitive(Corners(vertices, faces), cutoff=0.5)
        if 0 <= (number := material[rows[0]]) < len(sources):
            source, body = sources[number]
            if re.search(r"(?m)^[ \t]*Kd\s", body):
                primitive.color = unit_colors(np.array(materials[number].diffuse))
            # Some exporters write 0 for an opaque material.
            primitive.opacity = materials[number].dissolve or 1.0
            for name in diffuse_maps(body, source)[:1] if mapped[rows[0]] else ():
                if name not in textures:
                    textures[name] = open_texture(name, upload.side_file(name), notes)
                primitive.texture, primitive.uv = textures[name], Corners(uv, uv_faces[rows])
        if colors is not None and not primitive.textured:
            primitive.colors = Corners(colors, faces)
        primitives.append(primitive)
    return Mesh(primitives, notes, up="y")


def _definitions(upload: Upload, notes: list[str]) -> dict[str, tuple[str, str]]:
    """For each material's name, the library that defines it and its lines there."""
    definitions = {}
    for library in material_libraries(upload.data):
        data = upload.side_file(library)
        if data is None:
            notes.append(f"The material file {printable(base_name(library))} is missing.")
        pieces = re.split(r"(?m)^[ \t]*newmtl[ \t]+([^#\n]*)", as_text(data or b""))
        for name, body in zip(pieces[1::2], pieces[2::2], strict=True):
            definitions[name.strip()] = (library, body)
    return definitions
