"""GLB and glTF: meshes, points and Gaussian splats."""

import math
from collections.abc import Hashable
from functools import partial

import numpy as np

from ...colors import full_scale, to_srgb, to_unit
from ...geometry import Corners, Mesh, Points, Primitive, Rows, compact
from ...limits import MAX_INSTANCES, MAX_TRIANGLES, check
from ...sampling.areas import place
from ...upload import Upload
from ..clouds import Patch, merge
from ..materials import Material
from ..polygons import unstrip
from ..splats import base_color
from ..visibility import left_out, with_faces
from .data import GltfData, Json, extension
from .materials import Materials
from .scene import placements

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_SPLATS = "KHR_gaussian_splatting"


def read(upload: Upload) -> Mesh | Points:
    data = GltfData(upload)
    mesh = Mesh([], up="y", up_from="format", metres=1.0)
    materials, patches = Materials(data, mesh.notes), []
    instances = placed = lines = 0
    for (index, skin, weights), matrices in placements(data, mesh.notes).items():
        entry = data.document["meshes"][index]
        for spec in entry["primitives"]:
            mode, attributes = spec.get("mode", _TRIANGLES), spec["attributes"]
            if "POSITION" not in attributes or mode not in (_POINTS, _TRIANGLES, _STRIP, _FAN):
                lines += "POSITION" in attributes
                continue
            copies = matrices if skin is None else np.eye(4)[None]
            placed += _size(data, spec) * len(copies)
            check(placed, MAX_TRIANGLES, "or more triangles or points with all its instances")
            check(instances := instances + len(copies), MAX_INSTANCES, "or more instances")
            data.unpack_draco(spec)
            count = len(data.array(attributes["POSITION"]))
            if mode == _POINTS:
                rows = data.array(spec["indices"]).ravel() if "indices" in spec else slice(None)
                faces = None
            else:
                rows, faces = compact(_faces(data, spec, count), count)
            morph = weights or entry.get("weights", ())
            vertices = _posed(data, spec, rows, morph, None if skin is None else matrices)
            colors, alpha = _vertex_colors(data, attributes, rows)
            material, least = materials.get(spec.get("material"))
            if faces is None:
                patch = Patch(vertices, copies, colors, alpha)
                patches.append(_paint_points(patch, data, spec, rows, material, least))
                continue
            primitive = Primitive(Corners(vertices, faces), copies)
            primitive.colors = None if colors is None else Corners(colors, faces)
            material.paint(primitive, partial(_uv, data, attributes, rows, faces))
            if (
                alpha is not None
                and not (seen := alpha[faces.T].max(axis=0, initial=0) >= least).all()
            ):
                mesh.primitives.append(with_faces(primitive, ~seen))
                mesh.primitives[-1].opacity, primitive = 0.0, with_faces(primitive, seen)
            mesh.primitives.append(primitive)
    mesh.notes += left_out(lines, "line primitive")
    return merge(patches, mesh)


def _size(data: GltfData, spec: Json) -> int:
    """How many triangles or points a primitive declares."""
    counted = spec.get("indices", spec["attributes"]["POSITION"])
    corners = 3 if spec.get("mode", _TRIANGLES) == _TRIANGLES else 1
    return data.document["accessors"][counted]["count"] // corners


def _posed(
    data: GltfData, spec: Json, rows: Rows, morph: tuple[float, ...], joints: np.ndarray | None
) -> np.ndarray:
    """Positions as a viewer first shows them: default morph weights, then the skin at rest."""
    attributes = spec["attributes"]
    vertices = data.array(attributes["POSITION"])[rows]
    for weight, target in zip(morph, spec.get("targets", []), strict=False):
        if weight and "POSITION" in target:
            vertices = vertices + weight * data.array(target["POSITION"])[rows]
    if joints is None or "JOINTS_0" not in attributes:
        return vertices
    weights, bones = (
        np.hstack(
            [data.array(attributes[n])[rows] for n in sorted(attributes) if n.startswith(kind)]
        )
        for kind in ("WEIGHTS_", "JOINTS_")
    )
    moved = sum(
        w[:, None] * place(joints[b], vertices) for w, b in zip(weights.T, bones.T, strict=True)
    )
    total = weights.sum(axis=1, keepdims=True)
    return np.where(total > 0, moved / total, vertices)


def _faces(data: GltfData, spec: Json, vertex_count: int) -> np.ndarray:
    has_indices = "indices" in spec
    indices = data.array(spec["indices"]).ravel() if has_indices else np.arange(vertex_count)
    if spec.get("mode", _TRIANGLES) == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    # The greatest value starts a new strip or fan.
    restarts = (indices == np.iinfo(indices.dtype).max) & (indices >= vertex_count)
    return unstrip(np.where(restarts, -1, indices.astype(np.int64)), fan=spec["mode"] == _FAN)


def _vertex_colors(
    data: GltfData, attributes: Json, rows: Rows
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Linear colours and alpha."""
    if "COLOR_0" not in attributes:
        return None, None
    values = data.array(attributes["COLOR_0"])[rows]
    values = to_unit(values, full_scale([values]))
    return values[:, :3], values[:, 3] if values.shape[1] > 3 else None


def _uv(
    data: GltfData, attributes: Json, rows: Rows, faces: np.ndarray, name: Hashable
) -> Corners | None:
    index = attributes.get(str(name))
    return None if index is None else Corners(data.array(index)[rows], faces)


def _paint_points(
    patch: Patch, data: GltfData, spec: Json, rows: Rows, material: Material, least: float
) -> Patch:
    """From linear vertex colours to what is seen."""
    # Before the extension was ratified, its attributes began with an underscore.
    own = {n.removeprefix(f"{_SPLATS}:").lstrip("_"): i for n, i in spec["attributes"].items()}
    if _SPLATS in spec.get("extensions", {}) or own.keys() >= {"SCALE", "ROTATION"}:
        patch.is_splats = True
        if "OPACITY" in own:
            patch.opacity = data.array(own["OPACITY"])[rows, 0]
        if "SH_DEGREE_0_COEF_0" in own:
            patch.rgb = base_color(data.array(own["SH_DEGREE_0_COEF_0"])[rows])
            if not extension(spec, _SPLATS).get("colorSpace", "").startswith("lin"):
                return patch
    else:
        dots = Primitive(Corners(patch.xyz, np.zeros((0, 3), int)))
        dots.colors = None if patch.rgb is None else Corners(patch.rgb, dots.positions.index)
        material.paint(dots, lambda _: None)
        factors = [f for f in (dots.colors and dots.colors.values, dots.color) if f is not None]
        patch.rgb = np.broadcast_to(math.prod(factors), patch.xyz.shape) if factors else None
        alpha = np.ones(len(patch.xyz)) if patch.opacity is None else patch.opacity
        patch.opacity = (alpha >= least).astype(np.float32)
    patch.rgb = None if patch.rgb is None else to_srgb(patch.rgb)
    return patch
