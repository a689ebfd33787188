"""USD in text, in binary and packaged, as a viewer first shows it."""

# The library fills its modules as they load.
# pyright: reportAttributeAccessIssue=false

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdShade, UsdSkel, UsdUtils

from ...colors import to_srgb
from ...errors import Unreadable
from ...geometry import Corners, Mesh, Points, Primitive
from ...limits import MAX_INSTANCES, MAX_NODES, MAX_TRIANGLES, check
from ...units import unit_length
from ...upload import Upload
from ..clouds import Patch, merge
from ..materials import Material
from ..polygons import groups, triangulate
from ..splats import base_color
from ..visibility import FAINTEST, left_out, with_faces
from .materials import Materials
from .solids import SOLIDS, solid
from .stage import Layers

_SPLATS = "ParticleField3DGaussianSplat"
_CHILDREN = Usd.TraverseInstanceProxies(Usd.PrimIsActive & Usd.PrimHasDefiningSpecifier)


def read(upload: Upload) -> Mesh | Points:
    # While it lives, this keeps the library's warnings off the terminal.
    _quiet = UsdUtils.CoalescingDiagnosticDelegate()
    scene = _Scene(upload)
    found = scene.place("proxy") or scene.place("render")
    mesh, patches = scene.mesh, []
    for prim, placements in found:
        if prim.GetTypeName() in ("Points", _SPLATS):
            patches.append(scene.patch(prim, placements))
        else:
            mesh.primitives += scene.primitives(prim, placements)
    if not found and scene.layers.missing:
        raise Unreadable(
            f"it has no shape of its own, and {scene.layers.missing[0]} is not with it"
        )
    for noun, count in scene.unseen.items():
        mesh.notes += left_out(count, noun)
    return merge(patches, mesh)


def _identity(prim: Any) -> str:
    """The same for every instance of a prim."""
    return str((prim.GetPrimInPrototype() if prim.IsInstanceProxy() else prim).GetPath())


class _Scene:
    def __init__(self, upload: Upload) -> None:
        self.mesh, self.unseen = Mesh([]), Counter()
        self.layers = Layers(upload, self.mesh.notes)
        stage = self._stage = self.layers.stage
        self.mesh.up = UsdGeom.GetStageUpAxis(stage).lower()
        self.mesh.up_from = "file" if stage.HasAuthoredMetadata("upAxis") else "convention"
        self.mesh.metres = unit_length(str(stage.GetMetadata("metersPerUnit")))
        if stage.GetCompositionErrors():
            self.mesh.notes.append("Some of its references lead nowhere, and are left out.")
        start = stage.GetStartTimeCode()
        self._time = (
            Usd.TimeCode(start) if stage.HasAuthoredTimeCodeRange() else Usd.TimeCode.EarliestTime()
        )
        for prim in stage.Traverse():
            if prim.IsA(UsdSkel.Root):
                UsdSkel.BakeSkinning(UsdSkel.Root(prim), Gf.Interval(start, start))
        self._materials = Materials(self.layers, self._time, self.mesh.notes)
        self._looks: dict[str, tuple[Material, str | None]] = {}
        self._triangles = 0

    def _get(self, prim: Any, name: str) -> Any:
        attribute = prim.GetAttribute(name)
        return attribute.Get(self._time) if attribute else None

    def _array(self, prim: Any, name: str, dtype: type = np.intp) -> np.ndarray:
        value = self._get(prim, name)
        return np.array(() if value is None else value, dtype)

    def place(self, skipped_purpose: str) -> list[tuple[Any, np.ndarray]]:
        """Each thing to draw, with the world matrices of its instances."""
        self.unseen.clear()
        found, prims, visits, instances = defaultdict(list), {}, 0, 0
        pending = [(self._stage.GetPseudoRoot(), np.eye(4)[None])]
        while pending:
            prim, worlds = pending.pop()
            check(visits := visits + 1, MAX_NODES, "or more scene nodes")
            if self._get(prim, "visibility") == "invisible":
                self.unseen["invisible prim"] += 1
                continue
            if self._get(prim, "purpose") in ("guide", skipped_purpose):
                self.unseen["guide or proxy prim"] += 1
                continue
            if movable := UsdGeom.Xformable(prim):
                local = np.array(movable.GetLocalTransformation(self._time)).T
                worlds = local[None] if movable.GetResetXformStack() else worlds @ local
            kind = prim.GetTypeName()
            if kind == "PointInstancer":
                pending += self._instances(prim, worlds)
                continue
            if kind in ("Mesh", "Points", _SPLATS, *SOLIDS):
                check(instances := instances + len(worlds), MAX_INSTANCES, "or more instances")
                # An instance may be given a material or a colour from above.
                tint = UsdGeom.PrimvarsAPI(prim).FindPrimvarWithInheritance("displayColor")
                owners = (prim, _bound(prim).GetPrim(), tint.GetAttr().GetPrim())
                key = tuple(_identity(each) for each in owners if each)
                prims.setdefault(key, prim)
                found[key].append(worlds)
            elif prim.IsA(UsdGeom.Gprim):
                self.unseen["curve, patch or volume prim"] += 1
            children = prim.GetFilteredChildren(_CHILDREN)
            pending += [(c, worlds) for c in children[::-1] if c.GetSpecifier() == Sdf.SpecifierDef]
        return [(prims[key], np.concatenate(worlds)) for key, worlds in found.items()]

    def _instances(self, prim: Any, worlds: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
        instancer, choices = UsdGeom.PointInstancer(prim), self._array(prim, "protoIndices")
        check(len(choices) * len(worlds), MAX_INSTANCES, "instances")
        matrices = instancer.ComputeInstanceTransformsAtTime(
            self._time, self._time, instancer.ExcludeProtoXform, instancer.IgnoreMask
        )
        matrices = np.array(matrices).reshape(-1, 4, 4).swapaxes(1, 2)
        if mask := instancer.ComputeMaskAtTime(self._time):
            self.unseen["invisible instance"] += mask.count(False)
            matrices, choices = matrices[mask], choices[mask]
        targets = instancer.GetPrototypesRel().GetTargets()
        for rows in groups(choices[: len(matrices)]):
            if prototype := self._stage.GetPrimAtPath(targets[choices[rows[0]]]):
                yield prototype, (worlds[:, None] @ matrices[rows]).reshape(-1, 4, 4)

    def primitives(self, prim: Any, placements: np.ndarray) -> Iterator[Primitive]:
        if prim.GetTypeName() == "Mesh":
            vertices = self._array(prim, "points", np.float64).reshape(-1, 3)
            indices, sizes = (self._array(prim, f"faceVertex{n}") for n in ("Indices", "Counts"))
        else:
            vertices, faces = solid(prim.GetTypeName(), partial(self._get, prim))
            indices, sizes = faces.ravel(), np.full(len(faces), 3)
        if not len(vertices):
            return
        self._triangles += (len(indices) - 2 * len(sizes)) * len(placements)
        check(self._triangles, MAX_TRIANGLES, "or more triangles with all its instances")
        corners, polygon = triangulate(vertices, indices, sizes)
        primvars: dict[Hashable, Corners | None] = {}

        def primvar(rows: np.ndarray, name: Hashable) -> Corners | None:
            if name not in primvars:
                primvars[name] = self._primvar(prim, str(name), indices, corners, polygon)
            whole = primvars[name]
            return whole and Corners(whole.values, whole.index[rows])

        def uv(rows: np.ndarray, name: Hashable) -> Corners | None:
            sets = UsdGeom.PrimvarsAPI(prim).GetPrimvarsWithValues()
            others = [
                p.GetPrimvarName() for p in sets if p.GetTypeName().role == "TextureCoordinate"
            ]
            found = next(filter(None, (primvar(rows, n) for n in (name, "st", *others) if n)), None)
            return found and Corners(found.values[:, :2], found.index)

        subsets = [
            child for child in prim.GetFilteredChildren(_CHILDREN) if child.IsA(UsdGeom.Subset)
        ]
        owners = [prim, *(each for each in subsets if each.HasRelationship("material:binding"))]
        owner = np.zeros(len(sizes), np.intp)
        for number, subset in enumerate(owners[1:], 1):
            members = self._array(subset, "indices")
            owner[members[members < len(sizes)]] = number
        holes = self._array(prim, "holeIndices")
        owner[holes[holes < len(sizes)]] = -1
        for rows in groups(owner[polygon]):
            if (number := owner[polygon[rows[0]]]) < 0:
                continue
            material, tint = self._look(owners[number])
            primitive = Primitive(Corners(vertices, indices[corners[rows]]), placements)
            if tint and (colors := primvar(rows, tint)):
                primitive.colors = Corners(colors.values[:, :3], colors.index)
            material.paint(primitive, partial(uv, rows))
            if primitive.colors and len(primitive.colors.values) == 1:
                primitive.color, primitive.colors = primitive.colors.values[0], None
            if not _bound(owners[number]) and (alpha := primvar(rows, "displayOpacity")):
                opacity = alpha.values[alpha.index.T, 0].max(axis=0)
                yield replace(with_faces(primitive, opacity < FAINTEST), opacity=0.0)
                primitive = with_faces(primitive, opacity >= FAINTEST)
                primitive.opacity = float(opacity.max())
            yield primitive

    def _look(self, prim: Any) -> tuple[Material, str | None]:
        if not (bound := _bound(prim)):
            return Material(linear=True), "displayColor"
        if (key := _identity(bound.GetPrim())) not in self._looks:
            self._looks[key] = self._materials.read(bound)
        return self._looks[key]

    def _values(self, prim: Any, name: str) -> tuple[np.ndarray, str] | None:
        """A primvar's rows and its interpolation."""
        primvar = UsdGeom.PrimvarsAPI(prim).FindPrimvarWithInheritance(name)
        values = primvar.ComputeFlattened(self._time) if primvar else None
        if values is None or not (values := np.array(values, np.float32, ndmin=1)).size:
            return None
        return values.reshape(
            len(values) if primvar.GetTypeName().isArray else 1, -1
        ), primvar.GetInterpolation()

    def _primvar(
        self, prim: Any, name: str, indices: np.ndarray, corners: np.ndarray, polygon: np.ndarray
    ) -> Corners | None:
        if not (found := self._values(prim, name)):
            return None
        values, interpolation = found
        if interpolation == "constant" or len(values) == 1 or prim.GetTypeName() != "Mesh":
            return Corners.per_face(values[:1], 0 * polygon)
        if interpolation == "uniform":
            result = Corners.per_face(values, polygon)
        else:
            result = Corners(
                values, corners if interpolation == "faceVarying" else indices[corners]
            )
        return result if result.index.max(initial=0) < len(values) else None

    def patch(self, prim: Any, placements: np.ndarray) -> Patch:
        if prim.GetTypeName() == _SPLATS:
            # Each comes in full or in half precision.
            xyz, opacity, harmonics = (
                max((self._array(prim, name + end, np.float32) for end in ("", "h")), key=len)
                for name in ("positions", "opacities", "radiance:sphericalHarmonicsCoefficients")
            )
            rgb = base_color(harmonics.reshape(len(xyz), -1, 3)[:, 0]) if len(harmonics) else None
            return Patch(
                xyz.reshape(-1, 3), placements, rgb, opacity if len(opacity) else None, True
            )
        patch = Patch(self._array(prim, "points", np.float64).reshape(-1, 3), placements)
        colors, alpha = (self._values(prim, f"display{name}") for name in ("Color", "Opacity"))
        color = colors[0] if colors else self._look(prim)[0].base.color
        patch.rgb = None if color is None else to_srgb(color)
        patch.opacity = alpha[0][:, 0] >= FAINTEST if alpha else None
        return patch


def _bound(prim: Any) -> Any:
    """The material for previews, or else for final renders."""
    bindings = UsdShade.MaterialBindingAPI(prim)
    return bindings.ComputeBoundMaterial("preview")[0] or bindings.ComputeBoundMaterial("full")[0]
