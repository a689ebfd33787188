"""A USD stage that is composed of an upload's own layers, and of nothing else.

The library opens whatever a layer names. So each is parsed alone, which follows no reference, and
every path in it is replaced by a layer in memory or removed before the stage is composed.
"""

# The library fills its modules as they load.
# pyright: reportAttributeAccessIssue=false

import os
import posixpath
from collections.abc import Iterator
from typing import Any

from pxr import Sdf, Usd

from ...errors import Unreadable, base_name, printable
from ...limits import MAX_BYTES, MAX_FILES, MAX_NODES, check
from ...upload import Upload, as_text, relative_name
from ..paths import as_path
from ..unzip import Members
from .assets import CRATE, PACKAGE, USD_SUFFIXES, sections

# Arrays would otherwise keep their file mapped, and Windows cannot then remove it.
os.environ.setdefault("USDC_ENABLE_ZERO_COPY_ARRAYS", "0")

_ASSET = "shapechatAsset"
_ADDING = ("explicitItems", "addedItems", "prependedItems", "appendedItems")


class Layers:
    def __init__(self, upload: Upload, notes: list[str]) -> None:
        self._notes, self._unpacked = notes, 0
        self.missing: list[str] = []
        self._packages = [upload]
        # By the identity of their bytes, which the packages keep alive.
        self._layers: dict[int, Any] = {}
        self._inner: dict[int, int] = {}
        self._sizes: dict[tuple[str, str], int] = {}
        root = self._open(0, "", upload.data)
        self._size(root, root.pseudoRoot.path)
        self.stage = Usd.Stage.Open(root)

    def asset(self, attribute: Any) -> str | None:
        """The name under which `fetch` has the file that an attribute names."""
        return attribute.GetCustomDataByKey(_ASSET)

    def fetch(self, name: str) -> bytes | None:
        package, _, path = name.partition("/")
        return self._packages[int(package)].side_file(path)

    def _open(self, package: int, folder: str, data: bytes, member: str = "") -> Any:
        if data.startswith(PACKAGE):
            if id(data) not in self._inner:
                self._inner[id(data)] = len(self._packages)
                self._packages.append(Upload("", b"", Members(data)))
                check(len(self._packages), MAX_FILES, "packages")
            inner = self._inner[id(data)]
            members = self._packages[inner].side_files
            layers = (name for name in members if name.lower().endswith(USD_SUFFIXES))
            if not (name := member or next(layers, "")):
                raise Unreadable("its package holds no USD layer")
            return self._open(inner, posixpath.dirname(name), members[name])
        if id(data) not in self._layers:
            self._unpacked += len(data)
            check(self._unpacked, MAX_BYTES, "bytes once unpacked")
            layer = self._layers[id(data)] = _parse(data)
            self._confine(layer, package, folder)
        return self._layers[id(data)]

    def _confine(self, layer: Any, package: int, folder: str) -> None:
        def identifier(written: str) -> str | None:
            outer, _, member = written.removesuffix("]").partition("[")
            path = posixpath.normpath(posixpath.join(folder, relative_name(outer)))
            data = self._packages[package].side_file(path)
            if data and path.lower().endswith(USD_SUFFIXES):
                return self._open(package, posixpath.dirname(path), data, member).identifier
            self.missing.append(name := printable(base_name(path)))
            self._notes.append(f"The layer {name} is missing or unreadable, and is left out.")
            return None

        def confined(arcs: list[Any]) -> Iterator[Any]:
            for arc in arcs:
                if (target := arc.assetPath and identifier(arc.assetPath)) is not None:
                    yield type(arc)(target, arc.primPath, arc.layerOffset)

        sublayers = list(dict.fromkeys(filter(None, map(identifier, list(layer.subLayerPaths)))))
        layer.subLayerPaths = sublayers
        for spec in _specs(layer):
            for key in {"references", "payload"} & set(spec.ListInfoKeys()):
                old = spec.GetInfo(key)
                new = type(old)()
                for name in _ADDING[:1] if old.isExplicit else (*_ADDING[1:], "deletedItems"):
                    setattr(new, name, list(dict.fromkeys(confined(getattr(old, name)))))
                spec.SetInfo(key, new)
            for key in {"clips", "clipSets"} & set(spec.ListInfoKeys()):
                spec.ClearInfo(key)
                self._notes.append("Its value clips are left out.")
            for attribute in spec.attributes:
                attribute.ClearInfo("customData")
                if attribute.typeName.scalarType == Sdf.ValueTypeNames.Asset:
                    if path := getattr(attribute.default, "path", ""):
                        path = posixpath.join(folder, relative_name(path))
                        attribute.SetInfo("customData", {_ASSET: f"{package}/{path}"})
                    attribute.ClearInfo("timeSamples")
                    attribute.default = Sdf.AssetPath()

    def _size(self, layer: Any, path: Any) -> int:
        """About how many prims a spec stands for. References that multiply are refused here."""
        key = (layer.identifier, str(path))
        if key in self._sizes or not (spec := layer.GetPrimAtPath(path)):
            return self._sizes.get(key, 0)
        self._sizes[key] = 0
        size = 1 + sum(self._size(layer, child.path) for child in spec.nameChildren)
        if path == Sdf.Path.absoluteRootPath:
            size += sum(self._size(Sdf.Layer.Find(name), path) for name in layer.subLayerPaths)
        else:
            arcs = [*spec.referenceList.GetAppliedItems(), *spec.payloadList.GetAppliedItems()]
            classes = [
                *spec.inheritPathList.GetAppliedItems(),
                *spec.specializesList.GetAppliedItems(),
            ]
            drawn = sum(self._size(layer, each) for each in classes)
            for arc in arcs:
                other = Sdf.Layer.Find(arc.assetPath) if arc.assetPath else layer
                drawn += self._size(other, arc.primPath or Sdf.Path.absoluteRootPath)
            size += 0 if spec.instanceable else drawn
            for choices in spec.variantSets.values():
                size += max(
                    (self._size(layer, v.primSpec.path) for v in choices.variantList), default=0
                )
        check(size, MAX_NODES, "or more scene nodes")
        self._sizes[key] = size
        return size


def _parse(data: bytes) -> Any:
    layer = Sdf.Layer.CreateAnonymous(".usda")
    if not data.startswith(CRATE):
        if not layer.ImportFromString(as_text(data)):
            raise ValueError("not a layer")
        return layer
    sections(data)
    crate = Sdf.Layer.CreateAnonymous(".usdc")
    with as_path(data) as path:
        # Copied from the root down, which drops any spec that a walk from there would miss.
        if not (crate.Import(path) and Sdf.CopySpec(crate, "/", layer, "/")):
            raise ValueError("not a layer")
        del crate
    return layer


def _specs(layer: Any) -> Iterator[Any]:
    """Every prim of a layer, in all its variants."""
    pending = list(layer.rootPrims)
    while pending:
        yield (spec := pending.pop())
        pending += spec.nameChildren.values()
        pending += [
            v.primSpec for choices in spec.variantSets.values() for v in choices.variantList
        ]
