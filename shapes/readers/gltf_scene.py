"""Where a glTF scene puts each of its meshes."""

from collections import defaultdict

import numpy as np

from ..errors import Unreadable
from ..limits import MAX_INSTANCES, check
from .gltf_data import GltfData, Json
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
    check(len(nodes), 2 * MAX_INSTANCES, "scene nodes")
    local = compose(*(np.array([n.get(k, v) for n in nodes], float) for k, v in _DEFAULTS.items()))
    found, worlds, instances = defaultdict(list), {}, 0
    pending = [(root, np.eye(4), 0) for root in reversed(_roots(document))]
    visits = len(pending)
    while pending:
        index, parent, depth = pending.pop()
        node = nodes[index]
        if depth > len(nodes):
            raise Unreadable("its scene contains itself")
        own = np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else local[index]
        world = worlds[index] = parent @ own
        if "mesh" in node:
            copies = world @ _gpu_instances(data, node)
            check(instances := instances + len(copies), MAX_INSTANCES, "instances or more")
            found[node["mesh"], node.get("skin")].append(copies)
        children = node.get("children", [])
        check(visits := visits + len(children), 2 * MAX_INSTANCES, "scene nodes or more")
        pending += [(child, world, depth + 1) for child in reversed(children)]
    return {
        (mesh, skin): np.concatenate(copies) if skin is None else _joints(data, skin, worlds)
        for (mesh, skin), copies in found.items()
    }


def _roots(document: Json) -> list[int]:
    if scenes := document.get("scenes"):
        return scenes[document.get("scene", 0)].get("nodes", [])
    children = {child for node in document["nodes"] for child in node.get("children", [])}
    return [index for index in range(len(document["nodes"])) if index not in children]


def _gpu_instances(data: GltfData, node: Json) -> np.ndarray:
    extension = node.get("extensions", {}).get("EXT_mesh_gpu_instancing")
    if not extension:
        return np.eye(4)[None]
    given = {name.lower(): data.array(index) for name, index in extension["attributes"].items()}
    count = max(map(len, given.values()))
    check(count, MAX_INSTANCES, "instances")
    return compose(*(given.get(k, np.tile(v, (count, 1))) for k, v in _DEFAULTS.items()))


def _joints(data: GltfData, index: int, worlds: dict[int, np.ndarray]) -> np.ndarray:
    skin = data.document["skins"][index]
    joints = np.array([worlds.get(joint, np.eye(4)) for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return joints
    inverse_binds = data.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4)
    return joints @ inverse_binds[: len(joints)].transpose(0, 2, 1)
