"""COLLADA. pycollada parses it; its scene is walked here so that instances are not copied."""

import io
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import collada
import numpy as np
from collada.common import DaeBrokenRefError, DaeUnsupportedError

from ...colors import unit_colors
from ...errors import printable
from ...geometry import Corners, Mesh, Primitive
from ...limits import MAX_INSTANCES, check
from ...units import unit_length
from ...upload import Upload, with_decimal_points
from ..polygons import triangulate
from ..safe_xml import Node, parse_xml, to_bytes
from ..scene_graph import walk
from ..visibility import left_out, mend_inverted_opacity
from .effects import Effects

_UNUSED = (
    *("library_animations", "library_lights", "library_cameras", "instance_light"),
    *("instance_camera", "library_effects", "library_materials", "library_images", "extra"),
)
_NUMERIC = ("float_array", "float", "color", "matrix", "translate", "rotate", "scale")
_FALSE = ("0", "0.000000", "false")

#: Triangles, and their texture coordinates by the number of the set.
_Shape = tuple[Primitive, dict[str | None, Corners]]


def read(upload: Upload) -> Mesh:
    root = parse_xml(upload.data)
    axis = (root.findtext("{*}asset/{*}up_axis") or "").strip()
    mesh = Mesh([], up=(axis or "Y")[0].lower(), up_from="file" if axis else "convention")
    unit = root.find("{*}asset/{*}unit")
    mesh.metres = unit_length("1" if unit is None else unit.get("meter", "1"))
    for node in root.iter(*(f"{{*}}{tag}" for tag in _NUMERIC)):
        node.text = with_decimal_points(node.text or "")
    effects = Effects(root, upload, mesh.notes)
    document: Any = collada.Collada(
        io.BytesIO(_simplified(root, mesh.notes)), ignore=[DaeUnsupportedError, DaeBrokenRefError]
    )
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

    shapes: dict[int, _Shape | None] = {}
    sources: dict[int, np.ndarray] = {}
    for geometry, bindings, placements in instances:
        for faces in geometry.primitives:
            if id(faces) not in shapes:
                shapes[id(faces)] = _shape(faces, sources)
            if (shape := shapes[id(faces)]) is None:
                continue
            primitive = replace(shape[0], placements=placements)
            if (binding := bindings.get(faces.material)) is not None:
                effects.get(binding.get("target", "")).paint(
                    primitive, partial(_uv, shape[1], binding)
                )
            mesh.primitives.append(primitive)
            check(len(mesh.primitives), MAX_INSTANCES, "or more instances")
    mend_inverted_opacity(mesh.primitives)
    return mesh


def _simplified(root: Node, notes: list[str]) -> bytes:
    """Without what is not drawn, and with what pycollada stumbles on mended."""

    def remove(nodes: list[Node]) -> int:
        for node in nodes:
            node.getparent().remove(node)
        return len(nodes)

    flags = root.iterfind(".//{*}node/{*}extra/{*}technique/{*}visibility")
    hidden = {next(f.iterancestors("{*}node")) for f in flags if (f.text or "").strip() in _FALSE}
    notes += left_out(remove(list(hidden)), "hidden node")
    notes += left_out(
        remove(list(root.iter("{*}lines", "{*}linestrips"))), "set of lines", "sets of lines"
    )
    # One kind at a time, so that the effects are taken out whole before `extra` goes.
    for tag in _UNUSED:
        remove(list(root.iter(f"{{*}}{tag}")))
    # pycollada drops a whole instance if its material is broken, so bindings are hidden from it.
    for node in root.iter("{*}bind_material"):
        node.tag = "binding"
    # It passes over polygons with holes too. Each hole becomes a marked polygon after its outline.
    for node in list(root.iter("{*}ph")):
        outline = node.find("{*}p")
        for hole in reversed(node.findall("{*}h")):
            hole.tag = outline.tag
            hole.set("hole", "")
            node.addnext(hole)
        node.getparent().replace(node, outline)
    return to_bytes(root)


def _bindings(node: Any) -> dict[str, Node]:
    return {binding.get("symbol"): binding for binding in node.xmlnode.iter("{*}instance_material")}


def _uv(sets: dict[str | None, Corners], binding: Node, name: Hashable) -> Corners | None:
    inputs = binding.iter("{*}bind_vertex_input")
    number = next((each.get("input_set") for each in inputs if each.get("semantic") == name), None)
    return sets.get(number) or next(iter(sets.values()), None)


def _geometry(node: Any) -> Any:
    if hasattr(node, "geometry"):
        return node.geometry
    return getattr(node.controller, "geometry", None) or node.controller.source_geometry


def _shape(faces: Any, sources: dict[int, np.ndarray]) -> _Shape | None:
    """A primitive's triangles, with the vertex colours that pycollada parses but does not offer."""
    if not len(faces.index):
        return None
    index = faces.index.reshape(-1, faces.nindices)
    offset, *_, source = faces.sources["VERTEX"][0]
    if id(source) not in sources:
        # Read again, as pycollada rounds to float32 and turns NaN into zero.
        text = source.xmlnode.findtext("{*}float_array")
        sources[id(source)] = np.fromstring(text, sep=" ").reshape(-1, 3)
    vertices = sources[id(source)]
    sizes = np.asarray(getattr(faces, "vcounts", np.full(len(index) // 3, 3)))
    holes = np.array(["hole" in polygon.attrib for polygon in faces.xmlnode.iter("{*}p")])
    corners, _ = triangulate(vertices, index[:, offset], sizes, holes if holes.any() else None)
    primitive = Primitive(Corners(vertices, index[corners, offset]))
    for offset, *_, source in faces.sources.get("COLOR", [])[:1]:
        primitive.colors = Corners(unit_colors(source.data[:, :3]), index[corners, offset])
    inputs = faces.sources.get("TEXCOORD", [])
    return primitive, {n: Corners(uv.data[:, :2], index[corners, at]) for at, *_, n, uv in inputs}
