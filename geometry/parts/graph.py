"""A mesh's patches, and the seams between them. Only positions and colours count."""

import math
from typing import NamedTuple

import numpy as np

from ...shapes.geometry import Triangles
from ...shapes.render.raster import _texel as texel
from ..jit import compiled
from ..matching import components, first_equal

#: Why two triangles that share an edge lie in different patches: more than two meet there, the
#: colour changes, the surface folds inwards, or one of them sticks out of a round body.
JUNCTION, COLOR, CREASE, OUTGROWTH = 1, 2, 4, 8

#: Corners are welded on a grid of this many cells to the unit. Three indices fill a 64-bit key.
_WELD_CELLS, _REACH = 1 << 17, 4
#: A crease turns by the first angle, or by the second within a radius, as a fillet does.
_SHARP, _GENTLE, _FILLET_RADIUS = math.cos(math.radians(35)), math.cos(math.radians(4)), 0.025
#: The least step in a plain colour, and in one that varies over its material.
_PLAIN_STEP, _PATTERN_STEP = 0.03, 0.3
_BANDS, _SECTORS = 20, 12


class Surface(NamedTuple):
    """The welded triangles that have an area, each once."""

    vertices: np.ndarray  # float32 [V, 3]
    faces: np.ndarray  # int32 [F, 3]
    source: np.ndarray  # [F]: rows of the mesh's own faces
    centres: np.ndarray
    normals: np.ndarray
    areas: np.ndarray


@compiled
def _firsts(first: np.ndarray, keys: np.ndarray, are_first: bool) -> np.ndarray:
    """The rows that are, or are not, the first with their key. Those keyed -1 are neither."""
    rows, count = np.empty(len(keys), np.int64), 0
    for row in range(len(keys)):
        rows[count] = row
        count += keys[row] != -1 and (first[row] == row) == are_first
    return rows[:count]


@compiled
def weld(vertices: np.ndarray, faces: np.ndarray) -> Surface:
    """`vertices` lie about the unit ball. Triangles with a corner far outside it are left out."""
    keys = np.zeros(len(vertices), np.int64)
    for i in range(len(vertices)):
        for axis in range(3):
            if not abs(vertices[i, axis]) < _REACH:
                keys[i] = -1
                break
            keys[i] = keys[i] << 21 | int((vertices[i, axis] + _REACH) * _WELD_CELLS + 0.5)
    same, number, used = first_equal(keys), np.empty(len(keys), np.int32), 0
    v = np.empty((len(keys), 3), np.float32)
    for i in range(len(keys)):
        if keys[i] < 0 or same[i] != i:
            number[i] = -1 if keys[i] < 0 else number[same[i]]
        else:
            v[used, 0], v[used, 1], v[used, 2] = vertices[i, 0], vertices[i, 1], vertices[i, 2]
            number[i], used = used, used + 1
    keys = np.empty(len(faces), np.int64)
    for i in range(len(faces)):
        a, b, c = number[faces[i, 0]], number[faces[i, 1]], number[faces[i, 2]]
        low, high = np.int64(min(a, b, c)), np.int64(max(a, b, c))
        distinct = low >= 0 and a != b and b != c and a != c
        keys[i] = (low * used + high) * used + (a + b + c - low - high) if distinct else -1
    source = _firsts(first_equal(keys), keys, True)
    kept, areas = np.empty((len(source), 3), np.int32), np.empty(len(source), np.float32)
    centres, normals = np.empty(kept.shape, np.float32), np.empty(kept.shape, np.float32)
    for i, face in enumerate(source):
        a, b, c = number[faces[face, 0]], number[faces[face, 1]], number[faces[face, 2]]
        kept[i, 0], kept[i, 1], kept[i, 2] = a, b, c
        for x, y, z in (0, 1, 2), (1, 2, 0), (2, 0, 1):
            centres[i, x] = (v[a, x] + v[b, x] + v[c, x]) / 3
            normals[i, x] = (v[b, y] - v[a, y]) * (v[c, z] - v[a, z])
            normals[i, x] -= (v[b, z] - v[a, z]) * (v[c, y] - v[a, y])
        twice = math.sqrt(normals[i, 0] ** 2 + normals[i, 1] ** 2 + normals[i, 2] ** 2) + 1e-20
        areas[i] = twice / 2
        for axis in range(3):
            normals[i, axis] /= twice
    return Surface(v[:used], kept, source, centres, normals, areas)


@compiled
def seams(surface: Surface, paint: np.ndarray, sticks_out: np.ndarray) -> tuple[np.ndarray, ...]:
    """Pairs of triangles that share an edge, and the reasons to part them. Turns normals out."""
    faces, centres, normals = surface.faces, surface.centres, surface.normals
    keys = np.empty(3 * len(faces), np.int64)
    for face in range(len(faces)):
        for k, after in enumerate((1, 2, 0)):
            a, b = faces[face, k], faces[face, after]
            keys[3 * face + k] = np.int64(min(a, b)) << 32 | max(a, b)
    first, others = first_equal(keys), np.zeros(len(keys), np.int32)
    later = _firsts(first, keys, False)
    pairs, reasons = np.empty((len(later), 2), np.int32), np.zeros(len(later), np.uint8)
    for edge in later:
        others[first[edge]] += 1
    for i, edge in enumerate(later):
        pairs[i, 0], pairs[i, 1] = first[edge] // 3, edge // 3
        reasons[i] = JUNCTION * (others[first[edge]] > 1)
    _turn_outwards(surface, components(len(faces), pairs, reasons == 0))
    for i, edge in enumerate(later):
        a, b = pairs[i, 0], pairs[i, 1]
        step = cosine = fold = 0.0
        for k in range(3):
            step = max(step, abs(paint[a, k] - paint[b, k]))
            cosine += normals[a, k] * normals[b, k]
            fold += (normals[a, k] - normals[b, k]) * (centres[b, k] - centres[a, k])
        reasons[i] |= COLOR * (step > min(paint[a, 4], paint[b, 4]))
        reasons[i] |= OUTGROWTH * (sticks_out[a] != sticks_out[b])
        wound_alike = faces[a, first[edge] % 3] != faces[b, edge % 3]
        if wound_alike and fold > 0 and cosine < _GENTLE:
            reasons[i] |= CREASE * (cosine < _SHARP or fold < 2 * (1 - cosine) * _FILLET_RADIUS)
    return pairs, reasons


@compiled
def _turn_outwards(surface: Surface, solid: np.ndarray) -> None:
    """Flip the normals of each solid that encloses a negative volume about its own centre."""
    sums = np.zeros((solid.max() + 1, 8), np.float32)
    for face, row in enumerate(solid):
        area = surface.areas[face]
        sums[row, 7] += area
        for k in range(3):
            sums[row, k] += area * surface.centres[face, k]
            sums[row, 3 + k] += area * surface.normals[face, k]
            sums[row, 6] += area * surface.normals[face, k] * surface.centres[face, k]
    for row in range(len(sums)):
        for k in range(3):
            sums[row, 6] -= sums[row, k] * sums[row, 3 + k] / sums[row, 7]
    for face, row in enumerate(solid):
        if sums[row, 6] < 0:
            for k in range(3):
                surface.normals[face, k] *= -1


@compiled
def paints(mesh: Triangles, source: np.ndarray) -> np.ndarray:
    """[F, 5]: the colour and opacity at each centre, and the least step in colour that counts."""
    paint = np.empty((len(source), 5), np.float32)
    uv, uv_faces, colors, color_faces = mesh.uv, mesh.uv_faces, mesh.colors, mesh.color_faces
    for i, face in enumerate(source):
        m = mesh.materials[mesh.material[face]]
        paint[i, 0], paint[i, 1], paint[i, 2] = m["red"], m["green"], m["blue"]
        paint[i, 3], paint[i, 4] = m["opacity"], _PLAIN_STEP
        if m["has_colors"]:
            a, b, c = color_faces[face, 0], color_faces[face, 1], color_faces[face, 2]
            for k in range(3):
                paint[i, k] *= (colors[a, k] + colors[b, k] + colors[c, k]) / 3
            paint[i, 4] = _PATTERN_STEP / 2
        if m["width"]:
            at = texel(uv, uv_faces, m, face, 1 / 3, 1 / 3)
            for k in range(3):
                paint[i, k] *= mesh.texels[at, k] / 255
            paint[i, 4] = _PATTERN_STEP
    return paint


def outgrowths(surface: Surface) -> np.ndarray:
    """Which triangles stick out of a body that is round about Z, as a smooth mug's handle does."""
    v, centres = surface.vertices, surface.centres
    floor = v[:, 2].min()
    band = np.float64(v[:, 2].max() - floor) / _BANDS * 1.001 + 1e-9
    foot = v[:, 2] < floor + 2 * band
    x, y = (np.float64(side.min() + side.max()) / 2 for side in (v[:, 0][foot], v[:, 1][foot]))
    some, reach = v[:: len(v) // 8000 + 1], np.zeros((_BANDS, _SECTORS))
    rows, dx, dy = ((some[:, 2] - floor) / band).astype(int), some[:, 0] - x, some[:, 1] - y
    sectors = ((np.arctan2(dy, dx) / math.tau + 1.01) * _SECTORS).astype(int) % _SECTORS
    np.maximum.at(reach, (rows, sectors), np.hypot(dx, dy))
    reach.sort()
    body, inner = reach[:, _SECTORS * 2 // 3 - 1], reach[:, 4]
    if (inner > 0.93 * body).sum() < max(2, 0.6 * (inner > 0).sum()):
        return np.zeros(len(centres), bool)
    known = np.flatnonzero(body)
    body = np.interp(np.arange(_BANDS), known, body[known])
    limits = np.array([1.08 * body[max(row - 1, 0) : row + 2].max() for row in range(_BANDS)])
    rows = np.minimum(((centres[:, 2] - floor) / band).astype(int), _BANDS - 1)
    return (centres[:, 0] - x) ** 2 + (centres[:, 1] - y) ** 2 > limits[rows] ** 2
