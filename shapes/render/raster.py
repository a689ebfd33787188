"""The renderer's inner loops. Positions are (column, row, depth) in pixels; depth grows away."""

import math
from typing import Any

import numpy as np
from numba import njit

from ..geometry import Triangles
from .scene import CLAMP, MIRROR

_FAST = {"contract", "arcp", "nsz"}
_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST)
_inline = njit(error_model="numpy", fastmath=_FAST, forceinline=True, _nrt=False)
_f: Any = np.float32
FAR = _f(1e9)
#: Of two faces in one place, the one turned to the camera shows.
_BACK_FACE_BIAS = _f(0.02)


@_inline
def _light(nx: float, ny: float, nz: float) -> float:
    """For either side of a surface: ambient, a key from the upper left, and a frontal fill."""
    scale = _f(1) / math.sqrt(nx * nx + ny * ny + nz * nz + _f(1e-30))
    scale = scale if nz > 0 else -scale
    key = max((_f(0.35) * nx + _f(0.65) * ny + _f(0.67) * nz) * scale, _f(0))
    return _f(0.58) + _f(0.45) * key + _f(0.08) * nz * scale


@_inline
def _wrapped(position: float, size: int, wrap: int) -> int:
    if not (position >= _f(-1e-4)) & (position <= _f(1 + 1e-4)) and wrap != CLAMP:
        if wrap == MIRROR:
            position = _f(1) - abs(position - _f(2) * np.floor(position / _f(2)) - _f(1))
        else:
            position -= np.floor(position)
    return int(min(max(position * _f(size), _f(0)), _f(size - 1)))


@_inline
def _mix(
    values: np.ndarray, faces: np.ndarray, face: int, column: int, u: float, v: float
) -> float:
    first = values[faces[face, 0], column]
    second, third = values[faces[face, 1], column], values[faces[face, 2], column]
    return first + u * (second - first) + v * (third - first)


@_inline
def _texel(uv: np.ndarray, faces: np.ndarray, m: Any, face: int, u: float, v: float) -> int:
    column = _wrapped(_mix(uv, faces, face, 0, u, v), m["width"], m["wrap_u"])
    row = _wrapped(_f(1) - _mix(uv, faces, face, 1, u, v), m["height"], m["wrap_v"])
    return m["start"] + row * m["width"] + column


@_compiled
def project(
    vertices: np.ndarray, camera: np.ndarray, side: int, fill: float
) -> tuple[np.ndarray, float]:
    """The vertices in pixels, and the pixels in a unit. `camera` has the rows right, down and away.

    The picture is fitted to those near the unit ball, so that outliers do not shrink it.
    """
    seen = np.empty((len(vertices), 3), np.float32)
    left, right, top, bottom = FAR, -FAR, FAR, -FAR
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        for axis in range(3):
            seen[i, axis] = camera[axis, 0] * x + camera[axis, 1] * y + camera[axis, 2] * z
        if x * x + y * y + z * z < 2.25:
            left, right = min(left, seen[i, 0]), max(right, seen[i, 0])
            top, bottom = min(top, seen[i, 1]), max(bottom, seen[i, 1])
    if not max(right - left, bottom - top) > 1e-3:
        left, right, top, bottom = _f(-1), _f(1), _f(-1), _f(1)
    scale = _f(fill * side / max(right - left, bottom - top))
    across, down = _f(side - scale * (left + right)) / 2, _f(side - scale * (top + bottom)) / 2
    for i in range(len(seen)):
        seen[i, 0], seen[i, 1] = seen[i, 0] * scale + across, seen[i, 1] * scale + down
        seen[i, 2] *= scale
    return seen, scale


@_compiled
def rasterise(mesh: Triangles, seen: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's depth and face, or -1, in two layers: the nearest solid, and glass."""
    depth, shown = np.full((2, side, side), FAR), np.full((2, side, side), -1, np.int32)
    faces, material, materials = mesh.faces, mesh.material, mesh.materials
    uv, uv_faces, texels, half, last = mesh.uv, mesh.uv_faces, mesh.texels, _f(0.5), _f(side - 1)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by, cx, cy = (
            seen[a, 0],
            seen[a, 1],
            seen[b, 0],
            seen[b, 1],
            seen[c, 0],
            seen[c, 1],
        )
        x0, x1 = np.ceil(max(min(ax, bx, cx) - half, _f(0))), min(max(ax, bx, cx) - half, last)
        y0, y1 = np.ceil(max(min(ay, by, cy) - half, _f(0))), min(max(ay, by, cy) - half, last)
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if not ((x0 <= x1) & (y0 <= y1) & (_f(1e-9) < abs(area)) & (abs(area) < FAR)):
            continue
        # The weights of b and c, and the depth, as planes over the picture.
        ux, uy, vx, vy = (cy - ay) / area, (ax - cx) / area, (ay - by) / area, (bx - ax) / area
        near, zu, zv = seen[a, 2], seen[b, 2] - seen[a, 2], seen[c, 2] - seen[a, 2]
        near += _BACK_FACE_BIAS * (area > 0)
        m, edge = materials[material[face]], _f(-1e-5)
        glass, masked = int(m["opacity"] < 1), m["cutoff"] > 0
        for y in range(int(y0), int(y1) + 1):
            dy, low, high = _f(y) + half - ay, x0, x1
            if x1 - x0 > 6:
                for slope, start in (
                    (ux, uy * dy),
                    (vx, vy * dy),
                    (-ux - vx, _f(1) - (uy + vy) * dy),
                ):
                    if slope > 0:
                        low = max(low, _f(ax - start / slope - 1))
                    elif slope < 0:
                        high = min(high, _f(ax - start / slope + 1))
            for x in range(int(min(low, last)), int(max(high, _f(-1))) + 1):
                dx = _f(x) + half - ax
                u, v, layer = ux * dx + uy * dy, vx * dx + vy * dy, glass
                z = near + u * zu + v * zv
                if (min(u, v, _f(1) - u - v) >= edge) & (z < depth[0, y, x]):
                    if masked:
                        alpha = texels[_texel(uv, uv_faces, m, face, u, v), 3] / 255
                        if alpha < m["cutoff"]:
                            continue
                        layer |= m["blends"] and alpha < 0.7
                    if z < depth[layer, y, x]:
                        depth[layer, y, x], shown[layer, y, x] = z, face
    return depth, shown


@_compiled
def shade(mesh: Triangles, seen: np.ndarray, depth: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """[side / 2, side / 2, 4]: the lit colour, multiplied by the coverage, and the coverage."""
    side = depth.shape[1]
    picture = np.zeros((side // 2, side // 2, 4), np.float32)
    faces, material, materials, texels = mesh.faces, mesh.material, mesh.materials, mesh.texels
    uv, uv_faces, colors, color_faces = mesh.uv, mesh.uv_faces, mesh.colors, mesh.color_faces
    held, ax, ay, ux, uy, vx, vy, light = -1, _f(0), _f(0), _f(0), _f(0), _f(0), _f(0), _f(0)
    for y in range(side):
        for x in range(side):
            left = _f(0.25)
            for layer in range(1, -1, -1):
                face = shown[layer, y, x]
                if face < 0 or depth[layer, y, x] > depth[0, y, x]:
                    continue
                if face != held:
                    held, a, b, c = face, faces[face, 0], faces[face, 1], faces[face, 2]
                    ax, ay, az = seen[a, 0], seen[a, 1], seen[a, 2]
                    bx, by, bz = seen[b, 0] - ax, seen[b, 1] - ay, seen[b, 2] - az
                    cx, cy, cz = seen[c, 0] - ax, seen[c, 1] - ay, seen[c, 2] - az
                    area = bx * cy - by * cx
                    ux, uy, vx, vy = cy / area, -cx / area, -by / area, bx / area
                    light = _f(_light(by * cz - bz * cy, bz * cx - bx * cz, area))
                m: Any = materials[material[face]]
                dx, dy = _f(x + 0.5) - ax, _f(y + 0.5) - ay
                u, v = ux * dx + uy * dy, vx * dx + vy * dy
                red, green, blue, alpha = m["red"], m["green"], m["blue"], m["opacity"]
                if m["has_colors"]:
                    red *= _mix(colors, color_faces, face, 0, u, v)
                    green *= _mix(colors, color_faces, face, 1, u, v)
                    blue *= _mix(colors, color_faces, face, 2, u, v)
                if m["width"]:
                    at, unit = _texel(uv, uv_faces, m, face, u, v), _f(1 / 255)
                    red *= texels[at, 0] * unit
                    green *= texels[at, 1] * unit
                    blue *= texels[at, 2] * unit
                    if layer and m["blends"]:
                        alpha = max(alpha * texels[at, 3] * unit, _f(0.2))
                _add(picture, y >> 1, x >> 1, red, green, blue, light, left * alpha)
                left -= left * alpha
    return picture


@_inline
def _add(
    picture: np.ndarray, y: int, x: int, r: float, g: float, b: float, light: float, share: float
) -> None:
    """Black is lifted and white lowered, so that the form of either shows."""
    gain, lift = _f(0.82) * light * share, _f(0.22) * (light - _f(0.5)) * share
    picture[y, x, 0] += r * gain + lift
    picture[y, x, 1] += g * gain + lift
    picture[y, x, 2] += b * gain + lift
    picture[y, x, 3] += share


@_compiled
def splat(
    seen: np.ndarray, colors: np.ndarray, radius: float, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `shade` gives, and the depth. Each pixel fits a plane to the nearest sheet of points."""
    depth, reach = np.full((side, side), FAR), _f(radius)
    # Weighted sums of 1, x, y, z, xx, xy, yy, xz and yz about the pixel, then of colour and weight;
    # and of 1, x and y over the points at every depth.
    sums = np.zeros((side, side, 16), np.float32)
    for gathering in False, True:
        for i in range(len(seen)):
            px, py, pz = seen[i, 0] - _f(0.5), seen[i, 1] - _f(0.5), seen[i, 2]
            if not (abs(px) < 2 * side and abs(py) < 2 * side):
                continue
            for y in range(max(math.ceil(py - reach), 0), min(int(py + reach) + 1, side)):
                for x in range(max(math.ceil(px - reach), 0), min(int(px + reach) + 1, side)):
                    dx, dy, dz = px - _f(x), py - _f(y), pz - depth[y, x]
                    near = _f(1) - (dx * dx + dy * dy) / (reach * reach)
                    if near <= 0:
                        continue
                    if not gathering:
                        depth[y, x] = min(depth[y, x], pz + _f(1.5) * reach * (_f(1) - near))
                        for k, value in enumerate((_f(1), dx, dy)):
                            sums[y, x, 13 + k] += near * value
                    elif dz < _f(1.2) * reach:
                        sharp = (near * near) * (near * near) * (near * near) + _f(1e-9)
                        for k, value in enumerate(
                            (_f(1), dx, dy, dz, dx * dx, dx * dy, dy * dy, dx * dz, dy * dz)
                        ):
                            sums[y, x, k] += near * value
                        for k in range(3):
                            sums[y, x, 9 + k] += sharp * colors[i, k]
                        sums[y, x, 12] += sharp
    picture = np.zeros((side, side, 4), np.float32)
    for y in range(side):
        for x in range(side):
            s, total = sums[y, x], sums[y, x, 0]
            if total > 0:
                mx, my, mz, slack = s[1] / total, s[2] / total, s[3] / total, 0.01 * reach * reach
                xx, yy = s[4] / total - mx * mx + slack, s[6] / total - my * my + slack
                xy, xz, yz = s[5] / total - mx * my, s[7] / total - mx * mz, s[8] / total - my * mz
                light = _light(yz * xy - xz * yy, xz * xy - yz * xx, xx * yy - xy * xy)
                # Past an edge, the points all lie to one side of the pixel.
                cover = min(
                    max((0.62 * reach - math.hypot(s[14], s[15]) / s[13]) / 0.7 + 0.5, 0), 1
                )
                _add(picture, y, x, s[9] / s[12], s[10] / s[12], s[11] / s[12], light, cover)
                depth[y, x] = depth[y, x] + mz if cover > 0.5 else FAR
    return picture, depth


@_compiled
def finish(picture: np.ndarray, depth: np.ndarray, noise: float, out: np.ndarray) -> None:
    """Darken what lies behind its neighbours, to show seams and hollows, and lay it on white."""
    side, fine = len(picture), len(depth) // len(picture)
    steps = max(len(depth) // 224, 1), max(len(depth) // 75, 2)
    last, unit = len(depth) - 1, _f(1 / len(depth))
    for y in range(side):
        for x in range(side):
            cover = picture[y, x, 3]
            if cover == 0:
                continue
            behind = _f(0)
            for k in range(fine):
                row, column = y * fine + k, x * fine + k
                z = depth[row, column]
                if z == FAR:
                    continue
                for step in steps:
                    across = (
                        depth[row, max(column - step, 0)] + depth[row, min(column + step, last)]
                    )
                    down = depth[max(row - step, 0), column] + depth[min(row + step, last), column]
                    for gap in (
                        (z + z - across - _f(noise)) * unit,
                        (z + z - down - _f(noise)) * unit,
                    ):
                        # Even a shallow step counts for something.
                        behind += min(max(gap, _f(0)), _f(0.02)) + _f(4) * min(
                            max(gap - _f(5e-4), _f(0)), _f(0.002)
                        )
            light = _f(1) / (_f(1) + _f(5) * behind / fine)
            for k in range(3):
                out[y, x, k] = min(max(picture[y, x, k] * light + 1 - cover, 0), 1) * 255 + 0.5
