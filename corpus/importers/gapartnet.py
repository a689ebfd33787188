"""GAPartNet's assets: a folder each, with a URDF model and a box for each actionable part."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ...shapes.errors import Unreadable, printable
from ...shapes.files.folders import visible_files
from ...shapes.geometry import Mesh
from ...shapes.readers.safe_xml import Node, parse_xml
from ...shapes.readers.scene_graph import walk
from ..build import Dataset
from ..objects import CorpusError, CorpusObject, PartLabel
from ..shape_file import ShapeFile, read_file
from .labels import box_corners
from .lookup import name_as_words
from .tables import json_rows

_ANNOTATIONS = "link_annotation_gapartnet.json"
_MODEL = "mobility_annotation_gapartnet.urdf"
#: A category is a motion and then a name, as in hinge_door and line_fixed_handle.
_JOINTS = {"hinge": "revolute", "revolute": "revolute", "slider": "prismatic", "fixed": "fixed"}


def gapartnet_dataset(folder: Path) -> Dataset:
    dataset = Dataset()
    assets = sorted(path.parent for path in visible_files(folder) if path.name == _ANNOTATIONS)
    if not assets:
        raise CorpusError(f"{folder} holds no GAPartNet asset, which has a {_ANNOTATIONS}.")
    for asset in assets:
        name = (folder.resolve().name / asset.relative_to(folder)).as_posix()
        try:
            links = [link for _, link in json_rows(asset / _ANNOTATIONS) if link["is_gapart"]]
            parts = tuple(_part(link["category"], link["bbox"]) for link in links)
            label = _label(asset)
        except (AttributeError, KeyError, TypeError, ValueError):
            dataset.skipped.append(f"{name}: its {_ANNOTATIONS} or meta.json is damaged.")
            continue
        item = CorpusObject(name, name, label, parts=parts)
        dataset.files.append(ShapeFile(item, asset / _MODEL, reader=_read_urdf))
    return dataset


def _part(category: str, box: object) -> PartLabel:
    *_, motion, name = category.split("_")
    return PartLabel(name, _JOINTS.get(motion), box_corners(box))


def _label(asset: Path) -> str | None:
    """PartNet-Mobility's assets state their category; AKB-48's lie in a folder named after it."""
    if (asset / "meta.json").exists():
        ((_, meta),) = json_rows(asset / "meta.json")
        return name_as_words(meta["model_cat"])
    return name_as_words(asset.resolve().parent.name)


def _read_urdf(path: Path) -> Mesh:
    """The visible meshes with every joint at zero, which is the frame of the boxes."""
    if not path.is_file():
        raise Unreadable("it is missing")
    robot = parse_xml(path.read_bytes())
    links = {link.get("name"): link for link in robot.iterfind("link")}
    joints = {joint.find("child").get("link"): joint for joint in robot.iterfind("joint")}
    parents = {child: joint.find("parent").get("link") for child, joint in joints.items()}

    def expand(name: str) -> tuple[np.ndarray, list[str]]:
        children = [child for child, parent in parents.items() if parent == name]
        return _origin(joints[name]) if name in joints else np.eye(4), children

    parts = []
    for name, world in walk([name for name in links if name not in joints], expand):
        for visual in links[name].iterfind("visual"):
            for mesh in visual.iterfind("geometry/mesh"):
                placement = world @ _origin(visual) @ np.diag([*_triple(mesh, "scale", 1), 1])
                piece = read_file(_mesh_path(path.parent, mesh.get("filename")))
                for part in piece.primitives if isinstance(piece, Mesh) else ():
                    parts.append(replace(part, placements=placement @ part.placements))
    return Mesh(parts)


def _mesh_path(asset: Path, name: str) -> Path:
    if Path(name).anchor or ".." in Path(name).parts:
        raise Unreadable(f"it names {printable(name)}, which is outside its folder")
    return asset / name


def _origin(node: Node) -> np.ndarray:
    matrix = np.eye(4)
    if (origin := node.find("origin")) is not None:
        matrix[:3, :3] = Rotation.from_euler("xyz", _triple(origin, "rpy", 0)).as_matrix()
        matrix[:3, 3] = _triple(origin, "xyz", 0)
    return matrix


def _triple(node: Node, name: str, default: float) -> np.ndarray:
    return np.array(node.get(name, "").split() or [default] * 3, dtype=np.float64)
