"""FBX, binary and text, in the pose in which it was saved."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ...colors import unit_colors
from ...errors import Unreadable
from ...geometry import Corners, Mesh, Points, Primitive
from ...limits import MAX_INSTANCES, MAX_NODES, MAX_TRIANGLES, check
from ...units import unit_length
from ...upload import Upload
from ..clouds import Patch, merge
from ..materials import Material
from ..numbers import spans
from ..polygons import groups, triangulate
from ..visibility import FAINTEST, left_out, mend_inverted_opacity
from .binding import each, floats, integers, matrix, open_scene, own
from .materials import Materials

_AXES = ("x", "-x", "y", "-y", "z", "-z")
# As Unreal and Unity have them named.
_COLLIDER = re.compile(r"(?:UCX|UBX|USP|UCP|MCDCX)_")
_DETAIL = re.compile(r"(?i)(.*)_LOD(\d{1,2})")


def read(upload: Upload) -> Mesh | Points:
    with open_scene(upload.data) as scene:
        check(len(scene.nodes), MAX_NODES, "scene nodes")
        mesh = Mesh([], up="y", metres=unit_length(str(scene.settings.unit_meters)))
        if (axis := int(scene.settings.axes.up)) < len(_AXES):
            mesh.up, mesh.up_from = _AXES[axis], "file"
        materials, patches = Materials(scene, upload, mesh.notes), []
        triangles = instances = 0
        for geometry, own_materials, placements in _uses(_shown(scene, mesh.notes)):
            triangles += geometry.num_triangles * len(placements)
            check(triangles, MAX_TRIANGLES, "or more triangles with all its instances")
            check(instances := instances + len(placements), MAX_INSTANCES, "or more instances")
            if geometry.num_triangles:
                looks = [materials.get(material) for material in own_materials]
                mesh.primitives += _primitives(geometry, looks, placements)
            elif geometry.num_vertices:
                patches.append(Patch(floats(geometry.vertices), placements))
        surfaces = len(scene.nurbs_surfaces)
        if surfaces and not mesh.primitives:
            raise Unreadable("it holds only NURBS surfaces; convert them to polygons")
        mesh.notes += left_out(surfaces, "NURBS surface")
        mesh.notes += left_out(len(scene.nurbs_curves) + len(scene.line_curves), "curve")
    mend_inverted_opacity(mesh.primitives)
    return merge(patches, mesh)


def _shown(scene: Any, notes: list[str]) -> list[Any]:
    """The nodes with meshes, less those that are hidden or are helpers."""
    nodes, reasons = each(scene.nodes), {}
    for layer in each(scene.display_layers):
        reasons |= {n.element_id: "hidden" for n in each(layer.nodes) if not layer.visible}
    for group in each(scene.lod_groups):
        for node in each(group.instances):
            reasons |= {n.element_id: "low-detail" for n in each(node.children)[1:]}
    levels = [found for node in nodes if (found := _DETAIL.fullmatch(node.name))]
    finest = {found[1] for found in levels if int(found[2]) == 0}
    # Parents come before their children.
    for node in nodes:
        parent, level = own(node.parent), _DETAIL.fullmatch(node.name)
        above = parent and reasons.get(parent.element_id)
        if above and (above != "hidden" or node.props.find_int("Visibility Inheritance", 1)):
            reasons[node.element_id] = above
        # It is a fraction, or in old files a percentage, which ufbx takes for a whole number.
        elif not (node.visible or node.props.find_real("Visibility", 0.0) > FAINTEST):
            reasons[node.element_id] = "hidden"
        elif _COLLIDER.match(node.name):
            reasons[node.element_id] = "collision"
        elif level and int(level[2]) and level[1] in finest:
            reasons[node.element_id] = "low-detail"
    meshes = [node for node in nodes if own(node.mesh)]
    # How 3ds Max hides an object, which its children do not inherit.
    reasons = {n.element_id: "hidden" for n in meshes if not n.props.find_int("Show", 1)} | reasons
    shown = [node for node in meshes if node.element_id not in reasons]
    if meshes and not shown:
        notes.append("All its meshes are hidden or are helpers, so they are read.")
        return meshes
    for reason, count in Counter(
        reasons[n.element_id] for n in meshes if n.element_id in reasons
    ).items():
        notes += left_out(count, f"{reason} mesh", f"{reason} meshes")
    return shown


def _uses(nodes: list[Any]) -> Iterator[tuple[Any, list[Any], np.ndarray]]:
    """A geometry, its materials and its world matrices. Instances may differ in materials."""
    worlds, uses = defaultdict(list), {}
    for node in nodes:
        geometry, materials = own(node.mesh), each(node.materials)
        key = tuple(element.element_id for element in (geometry, *materials))
        uses[key] = geometry, materials
        if geometry.skinned_is_local:
            worlds[key].append(matrix(node.geometry_to_world))
        else:
            worlds[key] = [np.eye(4)]
    return ((*uses[key], np.array(found)) for key, found in worlds.items())


def _primitives(
    geometry: Any, materials: list[Material], placements: np.ndarray
) -> Iterator[Primitive]:
    vertices, indices = floats(geometry.skinned_position.values), integers(geometry.vertex_indices)
    starts, sizes = floats(geometry.faces).astype(np.intp).T
    positions = spans(starts, sizes)
    corners, polygon = triangulate(vertices, indices[positions], sizes)
    corners = positions[corners]
    chosen = np.zeros(len(sizes), np.intp)
    if len(geometry.face_material):
        chosen = integers(geometry.face_material)
    if len(geometry.face_hole):
        chosen[floats(geometry.face_hole)] = -1
    uv_sets = {layer.name: layer.vertex_uv for layer in geometry.uv_sets}
    loaded: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}

    def attribute(rows: np.ndarray, name: Hashable, source: Any) -> Corners | None:
        if not source.exists:
            return None
        if name not in loaded:
            loaded[name] = floats(source.values), integers(source.indices)
        return Corners(loaded[name][0], loaded[name][1][corners[rows]])

    def uv(rows: np.ndarray, name: Hashable) -> Corners | None:
        return attribute(rows, name, uv_sets.get(name, geometry.vertex_uv))

    colors = attribute(np.arange(len(corners)), None, geometry.vertex_color)
    tints = colors and unit_colors(colors.values[:, :3])
    for rows in groups(chosen[polygon]):
        if (number := chosen[polygon[rows[0]]]) < 0:
            continue
        material = materials[number] if number < len(materials) else Material()
        primitive = Primitive(Corners(vertices, indices[corners[rows]]), placements)
        material.paint(primitive, partial(uv, rows))
        # Beside a texture they are masks for a shader, and a blank layer hides no material.
        if (
            colors
            and tints is not None
            and not primitive.textured
            and np.ptp(tints[colors.index[rows]]) > 1e-4
        ):
            primitive.colors = Corners(tints, colors.index[rows])
            primitive.color, primitive.linear = None, False
        yield primitive
