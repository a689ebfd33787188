"""What the viewer draws: a GLB of the object, its points or its patches, with parts and grasps.

The viewer moves each node `part N`, which stands at its joint, shows or hides `box N` and
`grasp N`, and fixes `lamps` to its camera.
"""

import colorsys
import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation
from trimesh import creation
from trimesh.exchange.gltf import export_glb
from trimesh.transformations import translation_matrix
from trimesh.visual import TextureVisuals

from ..geometry import gripper
from ..serve import Grasp, ModelInfo, Part
from ..serve.threads import on_temporary_thread
from ..shapes import Cloud
from ..shapes.colors import to_linear
from ..shapes.frames import TO_Z_UP
from ..shapes.geometry import Surfels, Triangles
from .surfaces import Surfaces, dots, matte

Color = tuple[int, int, int]

GRASP_COLOR: Color = (255, 110, 0)
_PART_COLORS: list[Color] = [
    (0, 122, 255),
    (255, 0, 140),
    (0, 200, 90),
    (255, 190, 0),
    (150, 60, 255),
    (0, 205, 220),
]
#: Lengths are in the cloud's radius. Anything beyond `_OUTLIER` was dropped from the cloud.
_EDGE_RADIUS, _SLACK, _TOUCHING, _LONGEST_SLIDE, _OUTLIER = 0.004, 0.002, 0.03, 0.45, 8
_SWING = math.radians(75)
_CARRIERS = {"door", "drawer", "lid"}
#: Each lamp's pitch and yaw from the camera, in degrees, and its strength.
_LAMPS = (-35, -35, 2.2), (10, 50, 0.65), (0, 0, 0.8)
_LIGHTS = "KHR_lights_punctual"
_IN_NO_PATCH = 0.7
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Drawing(NamedTuple):
    glb: bytes
    #: For each part, its joint's `axis` with a `turn` in radians or a `slide`; or None.
    motions: list[dict[str, Any] | None]


def part_colors(parts: Sequence[Part]) -> dict[str, Color]:
    """A colour for each name."""
    names = sorted({part.name for part in parts})
    return {name: _PART_COLORS[index % len(_PART_COLORS)] for index, name in enumerate(names)}


def object_mesh(cloud: Cloud) -> Triangles:
    """This and the next two are centred and scaled as the cloud is, along the file's axes."""
    assert cloud.scene is not None
    return dots(*cloud.scene[:2]) if isinstance(cloud.scene, Surfels) else cloud.scene


def points_mesh(cloud: Cloud) -> Triangles:
    return dots(cloud.points[:, :3] @ cloud.rotation, cloud.points[:, 3:])


def patches_mesh(cloud: Cloud, info: ModelInfo) -> Triangles:
    """The encoder's first view, with a hue for each patch and its centre black."""
    xyz = cloud.points[: info.view_points, :3]
    patches = on_temporary_thread(_patches, xyz, info.groups, info.group_size)
    hues = [colorsys.hsv_to_rgb(i * _GOLDEN_RATIO % 1, 0.75, 0.85) for i in range(info.groups)]
    rgb = np.full(xyz.shape, _IN_NO_PATCH)
    # Patches overlap. Painting from the rim inwards gives a point to the one it is deepest in.
    for ring in patches.T[::-1]:
        rgb[ring] = hues
    rgb[patches[:, 0]] = 0
    return dots(xyz @ cloud.rotation, rgb)


def _patches(xyz: np.ndarray, count: int, size: int) -> np.ndarray:
    """Indices [count, size], each row starting at its centre."""
    # Imported late, so that the page comes up without waiting for torch.
    import torch

    from ..kernels.fps import farthest_point_sample
    from ..kernels.knn import knn

    points = torch.tensor(xyz)[None]
    return knn(points, points[:, farthest_point_sample(points, count)[0]], size)[0].numpy()


def draw(
    mesh: Triangles, cloud: Cloud, parts: Sequence[Part] = (), grasps: Sequence[Grasp] = ()
) -> Drawing:
    scene, upright = trimesh.Scene(), np.eye(4)
    upright[:3, :3] = TO_Z_UP["y"].T @ cloud.rotation
    scene.graph.update("object", matrix=upright)

    def placed(xyz: Any) -> np.ndarray:
        return (np.reshape(xyz, (-1, 3)) - cloud.center) / cloud.radius

    boxes, colors = [placed(part.box) for part in parts], part_colors(parts)
    owners, surfaces = _owners(mesh, boxes), Surfaces(mesh)
    for surface in surfaces.of(np.flatnonzero(owners == len(parts))):
        scene.add_geometry(surface, parent_node_name="object")
    for number, (part, box) in enumerate(zip(parts, boxes, strict=True)):
        origin, carrier = placed(part.joint.origin)[0] if part.joint else np.zeros(3), "object"
        if part.name not in _CARRIERS and (touched := _touched(box, parts, boxes)) is not None:
            carrier = f"body {touched}"
        scene.graph.update(f"part {number}", carrier, matrix=translation_matrix(origin))
        scene.graph.update(body := f"body {number}", f"part {number}", translation=-origin)
        for surface in surfaces.of(np.flatnonzero(owners == number)):
            scene.add_geometry(surface, parent_node_name=body)
        edges = _marker(_edges(box), colors[part.name], glow=1)
        scene.add_geometry(edges, f"box {number}", parent_node_name=body)
    for number, grasp in enumerate(grasps):
        hand = _hand(grasp, placed(grasp.contacts))
        scene.add_geometry(hand, f"grasp {number}", parent_node_name="object")
    motions = [_motion(part, box) for part, box in zip(parts, boxes, strict=True)]
    return Drawing(export_glb(scene, include_normals=False, tree_postprocessor=_add_lamps), motions)


def _add_lamps(document: dict[str, Any]) -> None:
    nodes, first = document["nodes"], len(document["nodes"])
    for number, (*angles, _) in enumerate(_LAMPS):
        rotation = Rotation.from_euler("xy", angles, degrees=True).as_quat().tolist()
        nodes.append({"rotation": rotation, "extensions": {_LIGHTS: {"light": number}}})
    document["scenes"][0]["nodes"].append(len(nodes))
    nodes.append({"name": "lamps", "children": list(range(first, len(nodes)))})
    lights = [{"type": "directional", "intensity": lux} for *_, lux in _LAMPS]
    document |= {"extensionsUsed": [_LIGHTS], "extensions": {_LIGHTS: {"lights": lights}}}


def _owners(mesh: Triangles, boxes: list[np.ndarray]) -> np.ndarray:
    """For each triangle, the smallest box that holds it; else their number, or -1 if it is lost."""

    def inside(low: Any, high: Any) -> np.ndarray:
        held: Any = ((mesh.vertices >= low) & (mesh.vertices <= high)).all(1)
        return held[mesh.faces].all(1)

    owners = np.where(inside(-_OUTLIER, _OUTLIER), len(boxes), -1)
    for number in np.argsort([-np.ptp(box, axis=0).sum() for box in boxes], kind="stable"):
        owners[inside(boxes[number][0] - _SLACK, boxes[number][1] + _SLACK)] = number
    return owners


def _touched(box: np.ndarray, parts: Sequence[Part], boxes: list[np.ndarray]) -> int | None:
    """The door, drawer or lid that carries a handle or a control."""
    gaps = {
        number: np.maximum(other[0] - box.mean(0), box.mean(0) - other[1]).clip(0).sum()
        for number, (part, other) in enumerate(zip(parts, boxes, strict=True))
        if part.name in _CARRIERS
        and np.maximum(other[0] - box[1], box[0] - other[1]).max() < _TOUCHING
    }
    return min(gaps, key=gaps.__getitem__, default=None)


def _motion(part: Part, box: np.ndarray) -> dict[str, Any] | None:
    """Joints have no range, so these are only enough to show which way they go."""
    if part.joint is None:
        return None
    axis, extent = part.joint.axis, box[1] - box[0]
    if part.joint.type == "revolute":
        return {"axis": axis, "turn": _SWING, "slide": 0}
    reach = np.abs(axis) @ extent if part.name == "button" else extent.max()
    return {"axis": axis, "turn": 0, "slide": min(float(reach) / 2, _LONGEST_SLIDE)}


def _marker(boxes: Any, color: Color, glow: float) -> trimesh.Trimesh:
    """Boxes that are lit from within, so that they keep the colour of their button."""
    marker: Any = trimesh.util.concatenate([creation.box(bounds=box) for box in boxes])
    rgb = np.array(color) / 255
    material = matte((*rgb * (1 - glow), 1.0), emissiveFactor=to_linear(rgb) * glow)
    marker.visual = TextureVisuals(material=material)
    return marker


def _edges(box: np.ndarray) -> list[np.ndarray]:
    """Twelve thin bars, since web viewers draw lines a pixel wide."""
    bars = []
    for axis, sides in product(range(3), product((0, 1), repeat=2)):
        across = [other for other in range(3) if other != axis]
        bar = box.copy()
        bar[:, across] = box[sides, across]
        bars.append(bar + np.array([[-_EDGE_RADIUS], [_EDGE_RADIUS]]))
    return bars


def _hand(grasp: Grasp, contacts: np.ndarray) -> trimesh.Trimesh:
    """Two fingers, a bar between them and a wrist, slimmer than the gripper's own."""
    half, bar, tip = grasp.width_m / 2, gripper.FINGER_THICKNESS / 2, gripper.TIP_REACH
    back = tip - gripper.FINGER_LENGTH
    spans = [
        (half, half + bar, back, tip),
        (-half - bar, -half, back, tip),
        (-half - bar, half + bar, back - bar, back),
        (-bar / 2, bar / 2, 1.6 * back, back - bar),
    ]
    hand = _marker([[(a, -bar, c), (b, bar, d)] for a, b, c, d in spans], GRASP_COLOR, glow=0.3)
    width = np.linalg.norm(closing := contacts[1] - contacts[0])
    frame = gripper.frames(closing / width, np.array(grasp.approach))
    hand.vertices = hand.vertices @ frame * (width / grasp.width_m) + contacts.mean(0)
    return hand
