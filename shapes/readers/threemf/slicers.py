"""What slicers keep among a 3MF's meshes: modifiers, negative volumes and supports."""

from collections import defaultdict

import numpy as np

from ...upload import Upload
from ..safe_xml import Node, parse_xml

_CURA = ("anti_overhang_mesh", "cutting_mesh", "infill_mesh", "support_mesh")


class Helpers:
    def __init__(self, package: Upload) -> None:
        def objects(name: str) -> list[Node]:
            return parse_xml(package.side_file(f"Metadata/{name}.config") or b"<none/>").findall(
                "object"
            )

        self.found: set[object] = set()
        # PrusaSlicer and SuperSlicer give runs of triangles. Bambu Studio and Orca give components.
        self._runs: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._parts: set[tuple[str, str]] = set()
        for thing in objects("Slic3r_PE_model") + objects("model_settings"):
            for volume in filter(_is_helper, thing.iter("volume", "part")):
                if "firstid" in volume.attrib:
                    self._runs[thing.get("id")].append(
                        (int(volume.get("firstid")), int(volume.get("lastid")))
                    )
                else:
                    self._parts.add((thing.get("id"), volume.get("id")))

    def is_printed(self, use: Node, thing: Node) -> bool:
        """`use` is a build item or a component, and `thing` is its object."""
        whole = use.getparent().getparent().get("id"), use.get("objectid")
        is_support = thing.get("type") in ("support", "solidsupport")
        if (
            is_helper := is_support
            or whole in self._parts
            or _cura_helper(use)
            or _cura_helper(thing)
        ):
            self.found.add(use)
        return not is_helper

    def printed_triangles(self, thing: Node, count: int) -> np.ndarray:
        printed = np.ones(count, dtype=bool)
        for first, last in self._runs.get(thing.get("id"), ()):
            printed[first : last + 1] = False
            self.found.add((thing, first))
        return printed


def _is_helper(volume: Node) -> bool:
    said = {each.get("key"): each.get("value") for each in volume.iter("metadata")}
    kind = volume.get("subtype") or said.get("volume_type") or said.get("part_type")
    return kind not in ("ModelPart", "normal_part") if kind else said.get("modifier") == "1"


def _cura_helper(node: Node) -> bool:
    for setting in node.findall("{*}metadatagroup/*") + node.findall("{*}settings/*"):
        name = setting.get("name", setting.get("key", "")).removeprefix("cura:")
        if name in _CURA and (setting.text or "").strip().lower() in ("true", "1"):
            return True
    return False
