"""Where a glTF scene puts each of its meshes."""

from collections import defaultdict

import numpy as np

from ..limits import MAX_INSTANCES, MAX_NODES, check
from .gltf_data import GltfData, Json
from .scene_graph import walk
from .transforms import compose

_DEFAULTS = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}


def placements(data: GltfData) -> dict[tuple[int, int | None], np.ndarray]:
    """World matrices [K, 4, 4] for each pair of a mesh and its skin, if it has one.

    A skinned mesh ignores its node, and gets the matrices of its joints instead.
    """
    document = data.document
    nodes = document.get("nodes", [])
    if not nodes:
        return {(mesh, None): np.eye(4)[None] for mesh in range(len(document.get("meshes", [])))}
    check(len(nodes), MAX_NODES, "scene nodes")
    local = compose(*(np.array([n.get(k, v) for n in nodes], float) for k, v in _DEFAULTS.items()))

    def expand(index: int) -> tuple[np.ndarray, list[int]]:
        node = nodes[index]
        matrix = np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else local[index]
        return matrix, node.get("children", [])

    found, worlds, instances = defaultdict(list), {}, 0
    for index, world in walk(_roots(document), expand):
        node, worlds[index] = nodes[index], world
        if "mesh" in node:
            copies = _gpu_instances(data, node, world)
            check(instances := instances + len(copies), MAX_INSTANCES, "or more instances")
            found[node["mesh"], node.get("skin")].append(copies)
    return {
        (mesh, skin): np.concatenate(copies) if skin is None else _joints(data, skin, worlds)
        for (mesh, skin), copies in found.items()
    }


def _roots(document: Json) -> list[int]:
    if scenes := document.get("scenes"):
        return scenes[document.get("scene", 0)].get("nodes", [])
    children = {child for node in document["nodes"] for child in node.get("children", [])}
    return [index for index in range(len(document["nodes"])) if index not in children]


def _gpu_instances(data: GltfData, node: Json, world: np.ndarray) -> np.ndarray:
    extension = node.get("extensions", {}).get("EXT_mesh_gpu_instancing")
    if not extension:
        return world[None]
    given = {name.lower(): data.array(index) for name, index in extension["attributes"].items()}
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
