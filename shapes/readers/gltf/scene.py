"""Where a glTF scene puts each of its meshes."""

from collections import defaultdict

import numpy as np

from ...limits import MAX_INSTANCES, MAX_NODES, check
from ..scene_graph import walk
from ..transforms import compose
from ..visibility import left_out
from .data import GltfData, Json, extension

_DEFAULTS = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}


#: A mesh, with its node's skin and morph weights.
Use = tuple[int, int | None, tuple[float, ...]]


def placements(data: GltfData, notes: list[str]) -> dict[Use, np.ndarray]:
    """World matrices [K, 4, 4] for each use of a mesh.

    A skinned mesh ignores its node, and gets the matrices of its joints instead.
    """
    document = data.document
    nodes = document.get("nodes", [])
    if not nodes:
        return {
            (mesh, None, ()): np.eye(4)[None] for mesh in range(len(document.get("meshes", [])))
        }
    check(len(nodes), MAX_NODES, "scene nodes")
    local = compose(*(np.array([n.get(k, v) for n in nodes], float) for k, v in _DEFAULTS.items()))

    def expand(step: tuple[int, bool]) -> tuple[np.ndarray, list[tuple[int, bool]]]:
        node, index = nodes[step[0]], step[0]
        matrix = np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else local[index]
        return matrix, [visit(child, step[1]) for child in node.get("children", [])]

    def visit(index: int, shown: bool) -> tuple[int, bool]:
        return index, shown and extension(nodes[index], "KHR_node_visibility").get("visible", True)

    found, worlds, instances, hidden = defaultdict(list), {}, 0, 0
    for (index, shown), world in walk([visit(root, True) for root in _roots(document)], expand):
        node, worlds[index] = nodes[index], world
        hidden += "mesh" in node and not shown
        if "mesh" in node and shown:
            copies = _gpu_instances(data, node, world)
            check(instances := instances + len(copies), MAX_INSTANCES, "or more instances")
            found[node["mesh"], node.get("skin"), tuple(node.get("weights", ()))].append(copies)
    notes += left_out(hidden, "hidden mesh", "hidden meshes")
    return {
        use: np.concatenate(copies) if use[1] is None else _joints(data, use[1], worlds)
        for use, copies in found.items()
    }


def _roots(document: Json) -> list[int]:
    if scenes := document.get("scenes"):
        return scenes[document.get("scene", 0)].get("nodes", [])
    children = {child for node in document["nodes"] for child in node.get("children", [])}
    return [index for index in range(len(document["nodes"])) if index not in children]


def _gpu_instances(data: GltfData, node: Json, world: np.ndarray) -> np.ndarray:
    if not (attributes := extension(node, "EXT_mesh_gpu_instancing").get("attributes")):
        return world[None]
    given = {name.lower(): data.array(index) for name, index in attributes.items()}
    count = max(map(len, given.values()))
    check(count, MAX_INSTANCES, "instances")
    return world @ compose(*(given.get(k, np.tile(v, (count, 1))) for k, v in _DEFAULTS.items()))


def _joints(data: GltfData, index: int, worlds: dict[int, np.ndarray]) -> np.ndarray:
    skin = data.document["skins"][index]
    joints = np.array([worlds.get(joint, np.eye(4)) for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return joints
    inverse_binds = data.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4)
    return joints @ inverse_binds[: len(joints)].transpose(0, 2, 1)
