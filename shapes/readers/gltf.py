"""GLB and glTF: primitives and their materials."""

import re
from dataclasses import replace

import numpy as np

from ..colors import GREY, full_scale, to_linear, to_srgb, to_unit
from ..geometry import Corners, Mesh, Points, Primitive, Rows, compact
from ..limits import MAX_INSTANCES, MAX_TRIANGLES, check
from ..sampling.areas import place
from ..texture import Texture, Wrap, open_texture
from ..upload import Upload
from .gltf_data import GltfData, Json
from .gltf_scene import placements
from .polygons import unstrip
from .references import gltf_color_texture, gltf_image

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_WRAPS: dict[int, Wrap] = {33071: "clamp", 33648: "mirror"}
_FAINTEST_BLEND = 0.1
_WRITES_SRGB = re.compile(r"UniGLTF-1\.([01]?\d|2[0-7])")


def read(upload: Upload) -> Mesh | Points:
    data = GltfData(upload)
    mesh = Mesh([], up="y", up_from="format", metres=1.0)
    textures: dict[int, Texture | None] = {}
    clouds = []
    instances = placed = 0
    for (index, skin), matrices in placements(data).items():
        entry = data.document["meshes"][index]
        for spec in entry["primitives"]:
            mode, attributes = spec.get("mode", _TRIANGLES), spec["attributes"]
            if "POSITION" not in attributes or mode not in (_POINTS, _TRIANGLES, _STRIP, _FAN):
                continue
            copies = matrices if skin is None else np.eye(4)[None]
            placed += _size(data, spec) * len(copies)
            check(placed, MAX_TRIANGLES, "or more triangles or points with all its instances")
            check(instances := instances + len(copies), MAX_INSTANCES, "or more instances")
            rows, faces = slice(None), None
            if mode != _POINTS:
                count = len(data.array(attributes["POSITION"]))
                rows, faces = compact(_faces(data, spec, count), count)
            vertices = _posed(data, spec, rows, entry, None if skin is None else matrices)
            colors = _vertex_colors(data, attributes, rows)
            if faces is None:
                clouds.append((vertices, colors, copies))
                continue
            primitive = Primitive(Corners(vertices, faces), copies, linear=True)
            primitive.colors = None if colors is None else Corners(colors, faces)
            if "material" in spec:
                _apply_material(primitive, data, spec, rows, textures, mesh.notes)
            mesh.primitives.append(primitive)
    return _merge_clouds(clouds) if clouds and not mesh.primitives else mesh


def _size(data: GltfData, spec: Json) -> int:
    """How many triangles or points a primitive declares."""
    mode, positions = spec.get("mode", _TRIANGLES), spec["attributes"]["POSITION"]
    counted = positions if mode == _POINTS else spec.get("indices", positions)
    return data.document["accessors"][counted]["count"] // (3 if mode == _TRIANGLES else 1)


def _posed(
    data: GltfData, spec: Json, rows: Rows, mesh: Json, joints: np.ndarray | None
) -> np.ndarray:
    """Positions as a viewer first shows them: default morph weights, then the skin at rest."""
    attributes = spec["attributes"]
    vertices = data.array(attributes["POSITION"])[rows]
    for weight, target in zip(mesh.get("weights", []), spec.get("targets", []), strict=False):
        if weight and "POSITION" in target:
            vertices = vertices + weight * data.array(target["POSITION"])[rows]
    if joints is None or "JOINTS_0" not in attributes:
        return vertices
    weights, bones = (data.array(attributes[name])[rows] for name in ("WEIGHTS_0", "JOINTS_0"))
    moved = sum(weights[:, [i]] * place(joints[bones[:, i]], vertices) for i in range(4))
    total = weights.sum(axis=1, keepdims=True)
    return np.where(total > 0, moved / total, vertices)


def _faces(data: GltfData, spec: Json, vertex_count: int) -> np.ndarray:
    has_indices = "indices" in spec
    indices = data.array(spec["indices"]).ravel() if has_indices else np.arange(vertex_count)
    if spec.get("mode", _TRIANGLES) == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    faces = unstrip(indices)
    if spec["mode"] == _FAN:
        faces[:, 0] = indices[0]
    return faces


def _vertex_colors(data: GltfData, attributes: Json, rows: Rows) -> np.ndarray | None:
    if "COLOR_0" not in attributes:
        return None
    colors = data.array(attributes["COLOR_0"])[rows, :3]
    return to_unit(colors, full_scale([colors]))


def _apply_material(
    primitive: Primitive,
    data: GltfData,
    spec: Json,
    rows: Rows,
    textures: dict[int, Texture | None],
    notes: list[str],
) -> None:
    material = data.document["materials"][spec["material"]]
    glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
    metallic = material.get("pbrMetallicRoughness", {})
    if factor := glossy.get("diffuseFactor") or metallic.get("baseColorFactor"):
        primitive.color = np.array(factor[:3], dtype=np.float64)
        if _WRITES_SRGB.fullmatch(data.document["asset"].get("generator", "")):
            primitive.color = to_linear(primitive.color)
            notes.append("Its material colours are taken as sRGB, as early UniGLTF wrote them.")
    cutoffs = {"MASK": material.get("alphaCutoff", 0.5), "BLEND": _FAINTEST_BLEND}
    primitive.cutoff = cutoffs.get(material.get("alphaMode"), 0.0)
    primitive.blends = material.get("alphaMode") == "BLEND"
    glass = material.get("extensions", {}).get("KHR_materials_transmission", {})
    if "transmissionTexture" not in glass:
        primitive.opacity = 1 - glass.get("transmissionFactor", 0)
    if primitive.blends and factor and len(factor) > 3:
        primitive.opacity *= factor[3]

    reference = gltf_color_texture(material)
    if reference is None or (image := gltf_image(data.document, reference)) is None:
        return
    if image not in textures:
        textures[image] = open_texture(*data.image(image), notes)
    transform = reference.get("extensions", {}).get("KHR_texture_transform", {})
    channel = f"TEXCOORD_{transform.get('texCoord', reference.get('texCoord', 0))}"
    if (texture := textures[image]) is None or channel not in spec["attributes"]:
        return
    entry = data.document["textures"][reference["index"]]
    sampler = data.document["samplers"][entry["sampler"]] if "sampler" in entry else {}
    across, down = (_WRAPS.get(sampler.get(key, 0), "repeat") for key in ("wrapS", "wrapT"))
    primitive.texture = replace(texture, wrap=(across, down))
    uv = data.array(spec["attributes"][channel])[rows]
    primitive.uv = Corners(_transform_uv(uv, transform), primitive.positions.index)


def _transform_uv(uv: np.ndarray, transform: Json) -> np.ndarray:
    """Apply KHR_texture_transform, and turn v, which runs down the image in glTF."""
    u, v = uv[:, 0], uv[:, 1]
    if transform:
        (width, height), angle = transform.get("scale", (1, 1)), transform.get("rotation", 0)
        (left, top), cos, sin = transform.get("offset", (0, 0)), np.cos(angle), np.sin(angle)
        u, v = left + cos * width * u + sin * height * v, top - sin * width * u + cos * height * v
    return np.column_stack([u, 1 - v])


def _merge_clouds(clouds: list[tuple[np.ndarray, np.ndarray | None, np.ndarray]]) -> Points:
    xyz = np.concatenate([place(m[:, None], xyz).reshape(-1, 3) for xyz, _, m in clouds])
    points = Points(list(xyz.T), up="y", metres=1.0)
    if any(colors is not None for _, colors, _ in clouds):
        rgb = [
            np.tile(np.full(xyz.shape, GREY) if colors is None else to_srgb(colors), (len(m), 1))
            for xyz, colors, m in clouds
        ]
        points.rgb = list(np.concatenate(rgb).T)
    return points
