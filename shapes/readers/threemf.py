"""3MF, read from its XML: trimesh's loader has no colours and no bound on nested components."""

from collections import defaultdict

import numpy as np

from ..errors import Unreadable
from ..geometry import Corners, Mesh, Primitive
from ..texture import open_texture
from ..upload import Upload
from .safe_xml import Node, parse_xml
from .scene_graph import walk
from .unzip import Members

_PATH = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"
_METRES = {
    "micron": 1e-6,
    "millimeter": 0.001,
    "centimeter": 0.01,
    "inch": 0.0254,
    "foot": 0.3048,
    "meter": 1.0,
}

Resources = dict[str, Node]
Use = tuple[str, Node]  # a build item or a component, and the model file that it is in


def read(upload: Upload) -> Mesh:
    package = Upload(upload.name, b"", Members(upload.data))
    models: dict[str, tuple[Node, Resources]] = {}

    def model(path: str) -> tuple[Node, Resources]:
        if path not in models:
            if (data := package.side_file(path.lstrip("/"))) is None:
                raise Unreadable("a model file is missing from its package")
            root = parse_xml(data)
            models[path] = root, {n.get("id"): n for n in root.iterfind("{*}resources/*")}
        return models[path]

    def target(use: Use) -> tuple[str, Node]:
        path = use[1].get(_PATH, use[0])
        return path, model(path)[1][use[1].get("objectid")]

    def expand(use: Use) -> tuple[np.ndarray, list[Use]]:
        path, thing = target(use)
        matrix = np.eye(4)
        if written := use[1].get("transform"):
            matrix[:3] = np.array(written.split(), dtype=np.float64).reshape(4, 3).T
        return matrix, [(path, child) for child in thing.iterfind("{*}components/{*}component")]

    start = _start_path(package)
    items = [(start, item) for item in model(start)[0].iterfind("{*}build/{*}item")]
    worlds = defaultdict(list)
    for use, world in walk(items, expand):
        worlds[target(use)].append(world)
    mesh = Mesh([], metres=_METRES.get(model(start)[0].get("unit", "millimeter")))
    for (path, thing), placements in worlds.items():
        for primitive in _primitives(thing, model(path)[1], package, mesh.notes):
            primitive.placements = np.array(placements)
            mesh.primitives.append(primitive)
    return mesh


def _start_path(package: Upload) -> str:
    for link in parse_xml(package.side_file("_rels/.rels") or b"<none/>"):
        if link.get("Type", "").endswith("/3dmodel"):
            return link.get("Target")
    return "/3D/3dmodel.model"


def _table(nodes: list[Node], names: tuple[str, ...], dtype: type) -> np.ndarray:
    values = (dtype(node.get(name)) for node in nodes for name in names)
    return np.fromiter(values, dtype).reshape(-1, len(names))


def _primitives(
    thing: Node, resources: Resources, package: Upload, notes: list[str]
) -> list[Primitive]:
    """One primitive for each property group that the object's triangles use."""
    vertices = _table(thing.findall("{*}mesh/{*}vertices/{*}vertex"), ("x", "y", "z"), float)
    groups = defaultdict(list)
    for triangle in thing.iterfind("{*}mesh/{*}triangles/{*}triangle"):
        groups[triangle.get("pid", thing.get("pid"))].append(triangle)
    primitives = []
    for group_id, triangles in groups.items():
        primitive = Primitive(Corners(vertices, _table(triangles, ("v1", "v2", "v3"), int)))
        primitives.append(primitive)
        if (group := resources.get(group_id)) is None:
            continue
        default = thing.get("pindex", "0")
        picks = [t.get(p) or t.get("p1", default) for t in triangles for p in ("p1", "p2", "p3")]
        index = np.array(picks, dtype=np.intp).reshape(-1, 3)
        if group.get("texid") in resources:
            name = resources[group.get("texid")].get("path").lstrip("/")
            primitive.texture = open_texture(name, package.side_file(name), notes)
            primitive.uv = Corners(_table(list(group), ("u", "v"), float), index)
        elif codes := [code for n in group if (code := n.get("color", n.get("displaycolor")))]:
            palette = np.array([list(bytes.fromhex(code[1:7])) for code in codes]) / 255
            primitive.colors = Corners(palette, index)
    return primitives
