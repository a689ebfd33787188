"""The colours of a 3MF's triangles: materials, colour groups, textures and layers of these."""

from typing import Any, NamedTuple

import numpy as np

from ...colors import to_linear, to_srgb
from ...geometry import Corners, Primitive
from ...texture import Texture, Textures, Wrap, bake
from ..polygons import groups
from ..safe_xml import Node
from ..visibility import with_faces

_WRAPS: dict[str, Wrap] = {"mirror": "mirror", "clamp": "clamp", "none": "clamp"}
#: A texture is baked over this many sets of colours at most, which are rounded until they fit.
_MOST_BAKES = 16


class _Layer(NamedTuple):
    #: For each of a group's entries, sRGB and alpha, or else a place on the texture.
    values: np.ndarray
    texture: Texture | None = None
    multiplies: bool = False


def table(nodes: list[Node], names: tuple[str, ...], dtype: type) -> np.ndarray:
    values = (dtype(node.get(name)) for node in nodes for name in names)
    return np.fromiter(values, dtype).reshape(-1, len(names))


class Properties:
    """Those of one model file."""

    def __init__(self, resources: dict[str, Node], textures: Textures) -> None:
        self._resources, self._textures = resources, textures
        self._groups: dict[str, list[_Layer]] = {}

    def paint(self, primitive: Primitive, group: str, index: np.ndarray) -> list[Primitive]:
        """`index` [F, 3] picks each corner's entry of the group."""
        layers = self._layers(group)
        carrier = next((layer for layer in layers if layer.texture), None)
        if carrier is None:
            if not layers:
                return [primitive]
            rgb, alpha = _blend(layers, [layer.values for layer in layers])
            primitive.colors = Corners(rgb, index)
            # Only a material's alpha counts in the first layer.
            if self._resources[group].tag.endswith("basematerials"):
                clear = with_faces(primitive, (alpha[index[:, 0], 0] == 0))
                clear.opacity, primitive = 0.0, with_faces(primitive, alpha[index[:, 0], 0] > 0)
                return [each for each in (primitive, clear) if len(each.positions.index)]
            return [primitive]
        primitive.texture, primitive.uv = carrier.texture, Corners(carrier.values, index)
        if len(layers) == 1:
            return [primitive]
        plain = [layer.values[index[:, 0]] for layer in layers if not layer.texture]
        colors = np.hstack([np.zeros((len(index), 1)), *plain])
        for steps in (255, 4, 1, 0):
            keys = np.unique(np.rint(colors * steps), axis=0, return_inverse=True)[1].ravel()
            if keys.max() < _MOST_BAKES:
                break
        pieces = []
        for rows in groups(keys):
            pieces.append(with_faces(primitive, rows))
            pieces[-1].texture = _baked(layers, index[rows, 0])
        return pieces

    def _layers(self, name: str) -> list[_Layer]:
        if name not in self._groups:
            self._groups[name] = []  # for a group that names itself
            if (group := self._resources.get(name)) is not None:
                self._groups[name] = self._read(group)
        return self._groups[name]

    def _read(self, group: Node) -> list[_Layer]:
        if (image := self._resources.get(group.get("texid"))) is not None:
            wrap: Any = tuple(_WRAPS.get(image.get(f"tilestyle{a}"), "repeat") for a in "uv")
            texture = self._textures.get(image.get("path").lstrip("/"), wrap)
            return [_Layer(table(list(group), ("u", "v"), float), texture)] if texture else []
        if "pids" in group.attrib:
            names, methods = group.get("pids").split(), ["", *group.get("blendmethods", "").split()]
            picks = _padded(group, "pindices", len(names)).astype(np.intp)
            return [
                _Layer(
                    layer.values.take(picks[:, n], 0, mode="clip"),
                    layer.texture,
                    methods[n : n + 1] == ["multiply"],
                )
                for n, name in enumerate(names)
                for layer in self._layers(name)[:1]
            ]
        if "matid" in group.attrib:
            used = [int(word) for word in group.get("matindices").split()]
            shares = _padded(group, "values", len(used))
            shares[~shares.any(axis=1)] = 1
            shares /= shares.sum(axis=1, keepdims=True)
            return [_Layer(shares @ base.values[used]) for base in self._layers(group.get("matid"))]
        codes = [code for n in group if (code := n.get("color", n.get("displaycolor")))]
        palette = np.array([list(bytes.fromhex(f"{code.strip()}FF"[1:9])) for code in codes]) / 255
        return [_Layer(palette)] if codes else []


def _padded(group: Node, name: str, width: int) -> np.ndarray:
    rows = [(node.get(name, "").split() + ["0"] * width)[:width] for node in group]
    return np.array(rows, np.float64).reshape(-1, width)


def _blend(layers: list[_Layer], colors: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """sRGB from each layer's sRGB and alpha, blended in linear light; and the first's alpha."""
    rgb = colors[0][..., :3]
    for layer, color in zip(layers[1:], colors[1:], strict=True):
        under, over = to_linear(rgb), to_linear(color[..., :3])
        rgb = to_srgb(under * over if layer.multiplies else under + color[..., 3:] * (over - under))
    return rgb, colors[0][..., 3:]


def _baked(layers: list[_Layer], entries: np.ndarray) -> Texture:
    """All the textures are taken to lie as the first does."""

    def mix(*images: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        colors = [
            layer.values[entries].mean(axis=0, dtype=np.float32)
            if image is None
            else np.dstack([to_srgb(image[..., :3]), image[..., 3]])
            for layer, image in zip(layers, images, strict=True)
        ]
        return to_linear(_blend(layers, colors)[0]), np.ones(1)

    textures = [layer.texture for layer in layers]
    return bake(next(filter(None, textures)), textures, mix)
