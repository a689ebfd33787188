"""COLLADA. pycollada parses it; its scene is walked here so that instances are not copied."""

import io
from collections import defaultdict
from typing import Any

import collada
import numpy as np
from collada.common import DaeBrokenRefError, DaeUnsupportedError

from ..colors import unit_colors
from ..errors import printable
from ..geometry import Corners, Mesh, Primitive
from ..limits import MAX_INSTANCES, check
from ..texture import Texture, open_texture
from ..units import unit_length
from ..upload import Upload, with_decimal_points
from .polygons import triangulate
from .safe_xml import Node, parse_xml, to_bytes
from .scene_graph import walk

_UNUSED = (
    *("library_animations", "library_lights", "library_cameras", "instance_light"),
    *("instance_camera", "emission", "ambient", "specular", "reflective", "transparent", "extra"),
)
_NUMERIC = ("float_array", "float", "color", "matrix", "translate", "rotate", "scale")


def read(upload: Upload) -> Mesh:
    root = parse_xml(upload.data)
    unit = root.find("{*}asset/{*}unit")
    metres = unit_length("1" if unit is None else unit.get("meter", "1"))
    _simplify(root)
    document: Any = collada.Collada(
        io.BytesIO(to_bytes(root)), ignore=[DaeUnsupportedError, DaeBrokenRefError]
    )
    axis = (root.findtext("{*}asset/{*}up_axis") or "").strip()
    mesh = Mesh([], up=(axis or "Y")[0].lower(), up_from="file" if axis else "convention")
    mesh.metres = metres
    for error in document.errors[:1]:
        mesh.notes.append(f"Something in it is broken and left out: {printable(error.msg)}.")
    scene = document.scene or next(iter(document.scenes), None)

    def expand(node: Any) -> tuple[np.ndarray, list[Any]]:
        skin = getattr(node, "controller", None)
        matrix = getattr(skin, "bind_shape_matrix", getattr(node, "matrix", np.eye(4)))
        return matrix, getattr(node, "children", [])

    worlds = defaultdict(list)
    for node, world in walk(scene.nodes if scene else [], expand):
        if hasattr(node, "materials"):
            worlds[node].append(world)
    instances = [(_geometry(n), _bindings(n), np.array(found)) for n, found in worlds.items()]
    if scene is None:
        instances = [(geometry, {}, np.eye(4)[None]) for geometry in document.geometries]

    shapes: dict[int, Primitive | None] = {}
    sources: dict[int, np.ndarray] = {}
    textures: dict[str, Texture | None] = {}
    effects = {f"#{material.id}": material.effect for material in document.materials}
    # pycollada, and so trimesh, saves an unpainted model in pure black.
    painted = any(effect.diffuse != (0, 0, 0, 1) for effect in effects.values())
    for geometry, bindings, placements in instances:
        for faces in geometry.primitives:
            if id(faces) not in shapes:
                shapes[id(faces)] = _shape(faces, sources)
            if (shape := shapes[id(faces)]) is None:
                continue
            primitive = Primitive(
                shape.positions, placements, colors=shape.colors, uv=shape.uv, cutoff=0.5
            )
            diffuse = getattr(effects.get(bindings.get(faces.material, "")), "diffuse", None)
            if isinstance(diffuse, tuple):
                primitive.color = unit_colors(np.array(diffuse[:3])) if painted else None
            elif diffuse is not None:
                name = diffuse.sampler.surface.image.path
                if name not in textures:
                    textures[name] = open_texture(name, upload.side_file(name), mesh.notes)
                primitive.texture = textures[name]
            mesh.primitives.append(primitive)
            check(len(mesh.primitives), MAX_INSTANCES, "or more instances")
    return mesh


def _simplify(root: Node) -> None:
    """Mend or remove what pycollada stumbles on."""
    for node in list(root.iter(*(f"{{*}}{tag}" for tag in _UNUSED))):
        node.getparent().remove(node)
    for node in root.iter(*(f"{{*}}{tag}" for tag in _NUMERIC)):
        node.text = with_decimal_points(node.text or "")
    # pycollada drops a whole instance if its material is broken, so bindings are hidden from it.
    for node in root.iter("{*}bind_material"):
        node.tag = "binding"
    # COLLADA 1.5 wraps an image's path once more.
    for reference in root.iterfind(".//{*}image/{*}init_from/{*}ref"):
        reference.getparent().text = reference.text


def _bindings(node: Any) -> dict[str, str]:
    found = node.xmlnode.iter("{*}instance_material")
    return {binding.get("symbol"): binding.get("target") for binding in found}


def _geometry(node: Any) -> Any:
    if hasattr(node, "geometry"):
        return node.geometry
    return getattr(node.controller, "geometry", None) or node.controller.source_geometry


def _shape(faces: Any, sources: dict[int, np.ndarray]) -> Primitive | None:
    """A primitive's triangles, with the vertex colours that pycollada parses but does not offer."""
    if not len(faces.index) or type(faces).__name__ == "LineSet":
        return None
    index = faces.index.reshape(-1, faces.nindices)
    inputs = {name: found[0] for name, found in faces.sources.items() if found}
    offset, *_, source = inputs["VERTEX"]
    if id(source) not in sources:
        # Read again, as pycollada rounds to float32 and turns NaN into zero.
        text = source.xmlnode.findtext("{*}float_array")
        sources[id(source)] = np.fromstring(text, sep=" ").reshape(-1, 3)
    vertices = sources[id(source)]
    sizes = getattr(faces, "vcounts", np.full(len(index) // 3, 3))
    corners, _ = triangulate(vertices, index[:, offset], np.asarray(sizes))
    primitive = Primitive(Corners(vertices, index[corners, offset]))
    if "TEXCOORD" in inputs:
        offset, *_, source = inputs["TEXCOORD"]
        primitive.uv = Corners(source.data[:, :2], index[corners, offset])
    if "COLOR" in inputs:
        offset, *_, source = inputs["COLOR"]
        primitive.colors = Corners(unit_colors(source.data[:, :3]), index[corners, offset])
    return primitive
