"""3MF, read from its XML: trimesh's loader has no colours and no bound on nested components."""

from collections import defaultdict
from itertools import compress

import numpy as np

from ...errors import Unreadable
from ...geometry import Corners, Mesh, Primitive
from ...texture import Textures
from ...upload import Upload
from ..safe_xml import Node, parse_xml
from ..scene_graph import walk
from ..unzip import Members
from ..visibility import left_out
from .beams import prisms
from .properties import Properties, table
from .slicers import Helpers

_PATH = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"
_METRES = {
    "micron": 1e-6,
    "millimeter": 0.001,
    "centimeter": 0.01,
    "inch": 0.0254,
    "foot": 0.3048,
    "meter": 1.0,
}
_UNREAD = {
    "{*}booleanshape": "Its Boolean operations are left out.",
    "{*}displacementmesh": "Its displacement maps are left out.",
    "{*}levelset": "Its implicit shapes are left out.",
    "{*}mesh/{*}beamlattice[@clippingmesh]": "Its beams are not clipped to their mesh.",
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
        children = thing.findall("{*}components/{*}component") + thing.findall("{*}booleanshape")
        return matrix, printed(path, children)

    def printed(path: str, nodes: list[Node]) -> list[Use]:
        return [(path, node) for node in nodes if helpers.is_printed(node, target((path, node))[1])]

    start, helpers = _start_path(package), Helpers(package)
    items = printed(start, model(start)[0].findall("{*}build/{*}item"))
    worlds = defaultdict(list)
    for use, world in walk(items, expand):
        worlds[target(use)].append(world)
    mesh = Mesh([], metres=_METRES.get(model(start)[0].get("unit", "millimeter")))
    textures = Textures(package.side_file, mesh.notes)
    properties = {path: Properties(resources, textures) for path, (_, resources) in models.items()}
    for (path, thing), placements in worlds.items():
        for primitive in _primitives(thing, properties[path], helpers):
            primitive.placements = np.array(placements)
            mesh.primitives.append(primitive)
        mesh.notes += [note for query, note in _UNREAD.items() if thing.find(query) is not None]
    kinds = "modifier, negative or support volume"
    mesh.notes += left_out(len(helpers.found), kinds)
    return mesh


def _start_path(package: Upload) -> str:
    for link in parse_xml(package.side_file("_rels/.rels") or b"<none/>"):
        if link.get("Type", "").endswith("/3dmodel"):
            return link.get("Target")
    return "/3D/3dmodel.model"


def _primitives(thing: Node, properties: Properties, helpers: Helpers) -> list[Primitive]:
    """At least one primitive for each property group that the object's triangles use."""
    body = next(thing.iterchildren("{*}mesh", "{*}displacementmesh"), None)
    if body is None:
        return []
    vertices = table(body.findall("{*}vertices/{*}vertex"), ("x", "y", "z"), float)
    every, groups = body.findall("{*}triangles/{*}triangle"), defaultdict(list)
    group, default = thing.get("pid"), thing.get("pindex", "0")
    for triangle in compress(every, helpers.printed_triangles(thing, len(every))):
        groups[triangle.get("pid", group)].append(triangle)
    primitives = []
    for name, triangles in groups.items():
        primitive = Primitive(Corners(vertices, table(triangles, ("v1", "v2", "v3"), int)))
        if name is None:
            primitives.append(primitive)
            continue
        picks = [t.get(p) or t.get("p1", default) for t in triangles for p in ("p1", "p2", "p3")]
        primitives += properties.paint(primitive, name, np.array(picks, np.intp).reshape(-1, 3))
    for lattice in body.iterchildren("{*}beamlattice"):
        if len((beams := prisms(lattice, vertices)).index):
            index = np.full(beams.index.shape, int(lattice.get("pindex", default)))
            primitives += properties.paint(Primitive(beams), lattice.get("pid", group), index)
    return primitives
