"""The arrays and images of a glTF document. trimesh decodes the accessors, Draco included."""

import base64
import io
import json
from typing import Any, cast

import numpy as np
from trimesh.exchange.gltf import load_gltf

from ..errors import Unreadable, base_name, printable
from ..limits import MAX_BYTES, check, check_present
from ..upload import Upload
from .references import split_gltf

Json = dict[str, Any]

_DRACO = "KHR_draco_mesh_compression"
_UNSUPPORTED = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


class GltfData:
    def __init__(self, upload: Upload) -> None:
        self._upload = upload
        self.document, binary = split_gltf(upload.data)
        if not str(self.document["asset"].get("version", "2")).startswith("2"):
            raise Unreadable("only glTF 2 is supported")
        for extension in set(_UNSUPPORTED) & set(self.document.get("extensionsRequired", [])):
            raise Unreadable(f"it needs {extension}; export it plain or with Draco")
        self._buffers = [self._buffer(entry, binary) for entry in self.document.get("buffers", [])]
        self._arrays = self._decode()
        self._finished: dict[int, np.ndarray] = {}

    def array(self, index: int) -> np.ndarray:
        """An accessor's values [n, width], with sparse changes made and integers normalised."""
        if index not in self._finished:
            self._finished[index] = self._finish(index)
        return self._finished[index]

    def _finish(self, index: int) -> np.ndarray:
        accessor, values = self.document["accessors"][index], self._arrays[f"_{index}"]
        if "sparse" in accessor:
            values = values.copy()
            values[self._arrays[f"_{index}indices"].ravel()] = self._arrays[f"_{index}values"]
        if accessor.get("normalized") and values.dtype.kind != "f":
            return np.maximum(values / np.float32(np.iinfo(values.dtype).max), -1)
        return values

    def image(self, index: int) -> tuple[str, memoryview | None]:
        """An image's name and its bytes, if they are at hand."""
        image = self.document["images"][index]
        if "bufferView" in image:
            view = self.document["bufferViews"][image["bufferView"]]
            start = view.get("byteOffset", 0)
            return f"#{index}", self._buffers[view["buffer"]][start : start + view["byteLength"]]
        uri = image.get("uri", "")
        return f"#{index}" if uri.startswith("data:") else uri, self._fetch(uri)

    def _fetch(self, uri: str) -> memoryview | None:
        if uri.startswith("data:"):
            return memoryview(base64.b64decode(uri.partition(",")[2]))
        data = self._upload.side_file(uri)
        return None if data is None else memoryview(data)

    def _buffer(self, entry: Json, binary: memoryview) -> memoryview:
        if "uri" not in entry:
            return binary
        data = self._fetch(entry["uri"])
        if data is None:
            raise Unreadable(f"its buffer {printable(base_name(entry['uri']))} is not with it")
        check_present(entry["byteLength"], len(data), "buffer bytes")
        return data

    def _decode(self) -> dict[str, np.ndarray]:
        """Every accessor as it is stored, asked for as the attributes of one made-up primitive.

        trimesh's own scene leaves out sparse and normalised values, second UV sets and more.
        """
        accessors = {f"_{i}": a for i, a in enumerate(self.document.get("accessors", []))}
        for name, accessor in list(accessors.items()):
            if sparse := accessor.get("sparse"):
                like = {key: accessor[key] for key in ("type", "componentType")}
                like["count"] = sparse["count"]
                accessors[f"{name}values"] = like | sparse["values"]
                accessors[f"{name}indices"] = like | {"type": "SCALAR"} | sparse["indices"]
        if not accessors:
            raise Unreadable("it has no faces or points")
        sizes = [4 * abs(a["count"]) * _WIDTHS.get(a["type"], 16) for a in accessors.values()]
        check(sum(sizes), MAX_BYTES, "bytes once unpacked")

        packed = [
            primitive
            for mesh in self.document.get("meshes", [])
            for primitive in mesh["primitives"]
            if _DRACO in primitive.get("extensions", {})
        ]
        everything = {name: i for i, name in enumerate(accessors)} | {"POSITION": len(accessors)}
        nothing = {"count": 0, "type": "VEC3", "componentType": 5126}
        request = {
            "buffers": [{"uri": str(i)} for i in range(len(self._buffers))],
            "bufferViews": self.document.get("bufferViews", []),
            "accessors": [*accessors.values(), nothing],
            "meshes": [
                {"primitives": [primitive | {"mode": 0} for primitive in packed]},
                {"name": "all", "primitives": [{"attributes": everything}]},
            ],
        }
        # Draco reads bytes only; anything else is spared the copy.
        buffers = {str(i): bytes(b) if packed else b for i, b in enumerate(self._buffers)}
        stream = io.BytesIO(json.dumps(request).encode())
        loaded = load_gltf(stream, resolver=cast(Any, buffers), skip_materials=True)
        arrays = loaded["geometry"]["all"]["vertex_attributes"]
        if any(not arrays[f"_{p['attributes']['POSITION']}"].any() for p in packed):
            raise Unreadable(f"its {_DRACO} data cannot be decoded")
        return arrays
