"""What a reader returns, and what sampling makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .frames import UpFrom
from .texture import Texture

Rows = np.ndarray | slice


@dataclass
class Points:
    """A cloud as separate columns, so that they can be views into the file's own records."""

    xyz: Sequence[np.ndarray]
    rgb: Sequence[np.ndarray] | None = None
    # A position is xyz * scale + offset.
    scale: np.ndarray = field(default_factory=lambda: np.ones(3))
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    dropped: int = 0
    notes: list[str] = field(default_factory=list)
    up: str = "z"
    metres: float | None = None  # in one of the file's units, if it says

    def drop(self, unseen: np.ndarray, noun: str) -> None:
        """Leave out the rows that a viewer would hide, unless that is all of them."""
        if (count := int(np.count_nonzero(unseen))) and count < len(unseen):
            kept = ~unseen
            self.xyz = [column[kept] for column in self.xyz]
            self.rgb = self.rgb and [column[kept] for column in self.rgb]
            self.dropped += count
            self.notes.append(f"Dropped {count:,} {noun}{'s' * (count > 1)}.")
        elif count:
            self.notes.append(f"It holds nothing but {noun}s, so they are kept.")


@dataclass
class Corners:
    """A value at each corner of each triangle: `values[index]`, with `index` [F, 3]."""

    values: np.ndarray
    index: np.ndarray

    @classmethod
    def per_face(cls, values: np.ndarray, face: np.ndarray) -> "Corners":
        return cls(values, np.broadcast_to(face[:, None], (len(face), 3)))

    def at(self, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Interpolate at barycentric `weights` [n, 3] within `faces` [n]."""
        return np.einsum("nc,ncd->nd", weights, self.values[self.index[faces]])


def compact(faces: np.ndarray, vertex_count: int) -> tuple[Rows, np.ndarray]:
    """The rows of use in a shared vertex array, and `faces` renumbered to them."""
    if vertex_count <= faces.size:
        return slice(None), faces
    rows, renumbered = np.unique(faces, return_inverse=True)
    return rows, renumbered.reshape(faces.shape)


@dataclass
class Primitive:
    """Triangles with one material, placed in the world once or many times.

    The colour is the product of `color`, `colors` and `texture`, all from 0 to 1.
    """

    positions: Corners
    placements: np.ndarray = field(default_factory=lambda: np.eye(4)[None])
    color: np.ndarray | None = None
    colors: Corners | None = None
    texture: Texture | None = None
    uv: Corners | None = None  # v runs up the image
    linear: bool = False  # `color` and `colors` are linear light; textures are always sRGB
    cutoff: float = 0.0  # texels with less alpha than this are holes
    opacity: float = 1.0  # below 1 for glass
    blends: bool = False  # the texture's alpha is an opacity too

    @property
    def textured(self) -> bool:
        return self.texture is not None and self.uv is not None


@dataclass
class Mesh:
    primitives: list[Primitive]
    notes: list[str] = field(default_factory=list)
    up: str = "z"
    up_from: UpFrom = "convention"
    metres: float | None = None  # in one of the file's units, if it says


@dataclass
class SampledPoints:
    """Points in the file's frame, with facts about the whole of what they were drawn from."""

    xyz: np.ndarray  # float64 [n, 3]
    rgb: np.ndarray | None  # sRGB [n, 3]
    bounds: np.ndarray  # [2, 3]
    read: int  # points or triangles
    dropped: int
    notes: list[str]


def dropped_notes(noun: str, non_finite: int, zeros: int, outliers: int) -> list[str]:
    reasons = {
        "with a missing or infinite coordinate": non_finite,
        "left at exactly 0, 0, 0": zeros,
        "far from the rest": outliers,
    }
    return [f"Dropped {n:,} {noun}{'s' * (n > 1)} {reason}." for reason, n in reasons.items() if n]


class Triangles(NamedTuple):
    """A mesh laid flat for the rasteriser, with every instance written out."""

    vertices: np.ndarray  # float32 [V, 3]
    faces: np.ndarray  # int32 [F, 3]
    material: np.ndarray  # int32 [F]
    colors: np.ndarray  # float32 [C, 3], sRGB
    color_faces: np.ndarray  # int32 [F, 3], or [0, 3] if no material reads them; so is `uv_faces`
    uv: np.ndarray  # float32 [U, 2]
    uv_faces: np.ndarray
    materials: np.ndarray  # [M] of `MATERIAL`
    texels: np.ndarray  # uint8 [T, 4]: every texture, row after row


class Surfels(NamedTuple):
    """Points that are drawn as a closed surface."""

    vertices: np.ndarray  # float32 [N, 3]
    colors: np.ndarray  # float32 [N, 3], sRGB
    spacing: float  # between neighbours


#: Centred and scaled as a `Cloud` is, but along the file's own axes.
Scene = Triangles | Surfels
