"""FBX documents, as a tree of (name, values, children) that is saved as text or as binary."""

import base64
import struct
import zlib

import numpy as np

from .samples import BOX, ORANGE, Y_UP


def node(name, *values, children=()):
    return name, values, list(children)


def properties(values):
    def entry(name, value):
        if isinstance(value, str):
            return node("P", name, "KString", "", "", value)
        if isinstance(value, int):
            return node("P", name, "int", "", "", value)
        return node("P", name, "double", "", "A", *map(float, np.ravel(value)))

    return node("Properties70", children=[entry(*item) for item in values.items()])


def layer(kind, mapping, **arrays):
    indexed = len(arrays) > 1 or kind == "Material"
    about = {
        "MappingInformationType": mapping,
        "ReferenceInformationType": "IndexToDirect" if indexed else "Direct",
    }
    return node(f"LayerElement{kind}", 0, children=[node(*i) for i in (about | arrays).items()])


class Fbx:
    def __init__(self, creator="test", **settings):
        self.creator, self.objects, self.links = creator, [], []
        self.settings = {"UpAxis": 1, "UnitScaleFactor": 100.0} | settings

    def add(self, kind, name, subtype, children, parent=None, slot=None):
        number = 1000 + len(self.objects)
        self.objects.append(node(kind, number, (kind, name), subtype, children=children))
        if parent is not None:
            self.link(number, parent, slot)
        return number

    def link(self, child, parent, slot=None):
        self.links.append(
            node("C", *(("OP", child, parent, slot) if slot else ("OO", child, parent)))
        )

    def model(self, name="box", parent=0, subtype="Mesh", **values):
        values = {key.replace("_", " "): value for key, value in values.items()}
        return self.add("Model", name, subtype, [properties(values)], parent)

    def geometry(self, model, vertices=Y_UP, faces=BOX.faces, layers=()):
        indices = np.array(faces)
        indices[:, -1] = ~indices[:, -1]
        listed = [[node("Type", each[0]), node("TypedIndex", 0)] for each in layers]
        children = [
            node("Vertices", np.array(vertices, float)),
            node("PolygonVertexIndex", indices),
            *layers,
            node("Layer", 0, children=[node("LayerElement", children=each) for each in listed]),
        ]
        return self.add("Geometry", "", "Mesh", children, model)

    def material(self, model, **values):
        children = [node("ShadingModel", "phong"), properties(values)]
        return self.add("Material", "paint", "", children, model)

    def texture(self, parent, path, content=None, slot="DiffuseColor", **values):
        names = [node("FileName", f"C:\\art\\{path}"), node("RelativeFilename", path)]
        texture = self.add("Texture", path, "", [*names, properties(values)], parent, slot)
        if content:
            self.add("Video", path, "Clip", [*names, node("Content", content)], texture)
        return texture

    def box(self, name="box", scale=1, parent=0, layers=(), paint=None, **values):
        """Gives the material."""
        model = self.model(name, parent, **values)
        self.geometry(model, Y_UP * scale, layers=layers)
        return self.material(model, **{"DiffuseColor": ORANGE / 255} | (paint or {}))

    def _tree(self):
        return [
            node(
                "FBXHeaderExtension",
                children=[node("FBXVersion", 7400), node("Creator", self.creator)],
            ),
            node("GlobalSettings", children=[properties(self.settings)]),
            node("Objects", children=self.objects),
            node("Connections", children=self.links),
        ]

    def text(self):
        return ("; FBX 7.4.0 project file\n" + "".join(map(_text, self._tree()))).encode()

    def binary(self):
        data = b"Kaydara FBX Binary  \0\x1a\0" + struct.pack("<I", 7400)
        for each in self._tree():
            data += _binary(each, len(data))
        return data + bytes(13)


def _text(entry):
    def value(v):
        if isinstance(v, np.ndarray):
            return f"*{v.size} {{\na: {','.join(map(str, v.ravel().tolist()))}\n}}"
        if isinstance(v, bytes):
            return f', "{base64.b64encode(v).decode()}"'
        return (
            f'"{"::".join(v)}"'
            if isinstance(v, tuple)
            else f'"{v}"'
            if isinstance(v, str)
            else str(v)
        )

    name, values, children = entry
    body = f" {{\n{''.join(map(_text, children))}}}" if children else ""
    return f"{name}: {', '.join(map(value, values))}{body}\n"


def _binary(entry, at):
    def value(v):
        if isinstance(v, np.ndarray):
            code, kind = (b"d", "<f8") if v.dtype.kind == "f" else (b"i", "<i4")
            packed = zlib.compress(v.astype(kind).tobytes(), 1)
            return code + struct.pack("<3I", v.size, 1, len(packed)) + packed
        if isinstance(v, int | float):
            return (
                b"L" + struct.pack("<q", v) if isinstance(v, int) else b"D" + struct.pack("<d", v)
            )
        raw = (
            v
            if isinstance(v, bytes)
            else (f"{v[1]}\0\1{v[0]}" if isinstance(v, tuple) else v).encode()
        )
        return (b"R" if isinstance(v, bytes) else b"S") + struct.pack("<I", len(raw)) + raw

    name, values, children = entry
    parts = [name.encode(), b"".join(map(value, values))]
    end = at + 13 + sum(map(len, parts))
    for child in children:
        parts.append(_binary(child, end))
        end += len(parts[-1])
    parts.append(bytes(13 if children else 0))
    head = struct.pack("<3IB", end + len(parts[-1]), len(values), len(parts[1]), len(name))
    return head + b"".join(parts)


def fbx_box():
    model = Fbx()
    model.box()
    return model
