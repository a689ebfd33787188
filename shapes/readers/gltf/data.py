"""The arrays and images of a glTF document, each decoded when it is first asked for."""

import base64
from typing import Any

import numpy as np

from ...errors import Unreadable, base_name, printable
from ...limits import MAX_BYTES, check, check_present
from ...upload import Upload
from ..references import split_gltf

Json = dict[str, Any]

_DRACO = "KHR_draco_mesh_compression"
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
#: An accessor without data is zeros, as many as in one with data. None packs tighter than this.
_MOST_ROWS_A_BYTE = 16


def extension(holder: Json, name: str) -> Json:
    return holder.get("extensions", {}).get(name, {})


class GltfData:
    def __init__(self, upload: Upload) -> None:
        self._upload = upload
        self.document, self._binary = split_gltf(upload.data)
        for name in self.document.get("extensionsRequired", []):
            if "compression" in name and name not in (_DRACO, *_MESHOPT):
                raise Unreadable(f"it needs {printable(name)}; export it without compression")
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, memoryview] = {}
        self._arrays: dict[int, np.ndarray] = {}
        self._unpacked = 0

    def array(self, index: int) -> np.ndarray:
        """An accessor's values [n, width], with sparse changes made and integers normalised."""
        if index not in self._arrays:
            self._arrays[index] = self._decode(self.document["accessors"][index])
        return self._arrays[index]

    def unpack_draco(self, spec: Json) -> None:
        """Fill a primitive's accessors, if it is compressed."""
        packed, attributes = extension(spec, _DRACO), spec["attributes"]
        if not packed or {attributes["POSITION"], spec.get("indices")} <= {*self._arrays, None}:
            return
        import DracoPy

        accessors = self.document["accessors"]
        for index in attributes.values():
            self._spend(accessors[index])
        try:
            mesh: Any = DracoPy.decode(bytes(self._view(packed["bufferView"])))
        except (DracoPy.FileTypeException, ValueError):
            raise Unreadable(f"its {_DRACO} data cannot be decoded") from None
        decoded = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
        for name in packed["attributes"].keys() & attributes.keys():
            values = decoded[packed["attributes"][name]]
            self._arrays[attributes[name]] = _normalised(values, accessors[attributes[name]])
        if "indices" in spec:
            self._arrays[spec["indices"]] = np.reshape(mesh.faces, (-1, 1))

    def image(self, index: int) -> tuple[str, memoryview | None]:
        """An image's name and its bytes, if they are at hand."""
        image = self.document["images"][index]
        if "bufferView" in image:
            return f"#{index}", self._view(image["bufferView"])
        uri = image.get("uri", "")
        return f"#{index}" if uri.startswith("data:") else uri, self._fetch(uri)

    def _spend(self, accessor: Json) -> None:
        """Accessors may overlap or be compressed, so the file's size is no bound on theirs."""
        self._unpacked += 4 * abs(accessor["count"]) * _WIDTHS[accessor["type"]]
        check(self._unpacked, MAX_BYTES, "bytes once unpacked")

    def _decode(self, accessor: Json) -> np.ndarray:
        self._spend(accessor)
        count, width = accessor["count"], _WIDTHS[accessor["type"]]
        if "bufferView" in accessor:
            values = self._rows(accessor, count, width)
        elif count <= _MOST_ROWS_A_BYTE * self._upload.size:
            values = np.zeros((count, width), _TYPES[accessor["componentType"]])
        else:
            raise Unreadable(f"it declares {count:,} values for which it holds no data")
        if sparse := accessor.get("sparse"):
            changes = {"componentType": accessor["componentType"]} | sparse["values"]
            rows, values = self._rows(sparse["indices"], sparse["count"], 1), values.copy()
            values[rows.ravel()] = self._rows(changes, sparse["count"], width)
        return _normalised(values, accessor)

    def _rows(self, source: Json, count: int, width: int) -> np.ndarray:
        kind, start = np.dtype(_TYPES[source["componentType"]]), source.get("byteOffset", 0)
        data, size = self._view(source["bufferView"]), width * kind.itemsize
        stride = self.document["bufferViews"][source["bufferView"]].get("byteStride") or size
        if stride < size or start < 0:
            raise ValueError("an accessor's rows overlap or begin before its view")
        check_present(start + (count - 1) * stride + size, len(data), "buffer bytes")
        return np.ndarray((count, width), kind, data, start, (stride, kind.itemsize))

    def _view(self, index: int) -> memoryview:
        if index not in self._views:
            view = self.document["bufferViews"][index]
            packed = next(filter(None, (extension(view, name) for name in _MESHOPT)), None)
            source = packed or view
            data = self._buffer(source["buffer"])[source.get("byteOffset", 0) :]
            data = data[: source["byteLength"]]
            if packed:
                from .meshopt import decode

                self._spend(
                    {"count": packed["count"] * packed["byteStride"] // 4, "type": "SCALAR"}
                )
                data = decode(data, packed)
            self._views[index] = data
        return self._views[index]

    def _fetch(self, uri: str) -> memoryview | None:
        if uri.startswith("data:"):
            return memoryview(base64.b64decode(uri.partition(",")[2]))
        data = self._upload.side_file(uri)
        return None if data is None else memoryview(data)

    def _buffer(self, index: int) -> memoryview:
        entry = self.document["buffers"][index]
        if "uri" not in entry:
            return self._binary
        if index not in self._buffers:
            if (data := self._fetch(entry["uri"])) is None:
                raise Unreadable(f"its buffer {printable(base_name(entry['uri']))} is not with it")
            check_present(entry["byteLength"], len(data), "buffer bytes")
            self._buffers[index] = data
        return self._buffers[index]


def _normalised(values: np.ndarray, accessor: Json) -> np.ndarray:
    if accessor.get("normalized") and values.dtype.kind != "f":
        return np.maximum(values / np.float32(np.iinfo(values.dtype).max), -1)
    return values
