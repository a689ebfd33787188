"""glTF documents, built piece by piece."""

import base64
import json
import struct

import numpy as np
from shapechat.shapes.colors import to_linear

from .samples import BOX, ORANGE, Y_UP, png


class Gltf:
    """A document of one mesh under one node, to be changed before it is saved."""

    def __init__(self, vertices=Y_UP, faces=BOX.faces, color=None):
        self.binary = b""
        self.document = {"asset": {"version": "2.0"}, "bufferViews": [], "accessors": []}
        self.primitive = {"attributes": {"POSITION": self.accessor(vertices.astype("f4"))}}
        if faces is not None:
            self.primitive["indices"] = self.accessor(faces.astype("u4").reshape(-1, 1))
        self.document |= {"meshes": [{"primitives": [self.primitive]}], "nodes": [{"mesh": 0}]}
        if color is not None:
            self.material(baseColorFactor=[*to_linear(color / 255), 1])

    def view(self, data):
        view = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(data)}
        self.document["bufferViews"].append(view)
        self.binary += data + bytes(-len(data) % 4)
        return len(self.document["bufferViews"]) - 1

    def accessor(self, array, **more):
        component = {"u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}[
            array.dtype.str[1:]
        ]
        kind = {1: "SCALAR", 16: "MAT4"}.get(array.shape[1], f"VEC{array.shape[1]}")
        entry = {"componentType": component, "count": len(array), "type": kind}
        self.document["accessors"].append(entry | {"bufferView": self.view(array.tobytes())} | more)
        return len(self.document["accessors"]) - 1

    def attribute(self, name, array, **more):
        self.primitive["attributes"][name] = self.accessor(array, **more)

    def material(self, **metallic):
        self.primitive["material"] = 0
        self.document["materials"] = [{"pbrMetallicRoughness": metallic}]
        return self.document["materials"][0]

    def texture(self, image, **reference):
        source = {"uri": image} if isinstance(image, str) else {"bufferView": self.view(image)}
        self.document |= {"images": [source], "textures": [{"source": 0}]}
        return self.material(baseColorTexture={"index": 0} | reference)

    def gltf(self, uri=None):
        uri = uri or f"data:application/gltf-buffer;base64,{base64.b64encode(self.binary).decode()}"
        buffers = [{"uri": uri, "byteLength": len(self.binary)}]
        return json.dumps(self.document | {"buffers": buffers}).encode()

    def glb(self):
        text = json.dumps(self.document | {"buffers": [{"byteLength": len(self.binary)}]}).encode()
        text += b" " * (-len(text) % 4)
        body = struct.pack("<I4s", len(text), b"JSON") + text
        body += struct.pack("<I4s", len(self.binary), b"BIN") + self.binary
        return struct.pack("<4s2I", b"glTF", 2, 12 + len(body)) + body


def draco():
    import DracoPy

    model = Gltf(color=ORANGE)
    for accessor in model.document["accessors"]:
        del accessor["bufferView"]
    view = model.view(DracoPy.encode(Y_UP, BOX.faces))
    extension = {"bufferView": view, "attributes": {"POSITION": 0}}
    model.primitive["extensions"] = {"KHR_draco_mesh_compression": extension}
    return model


def textured_box(image=None):
    model = Gltf()
    model.attribute("TEXCOORD_0", np.zeros((8, 2), "f4"))
    model.texture(image or png([ORANGE]))
    return model
