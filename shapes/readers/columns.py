"""Find position and colour among a cloud's columns, by their names or else by their values."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from ..colors import unpack_rgb
from ..errors import Unreadable
from ..geometry import Points
from .splats import base_color, from_splats, stored_opacity

_POSITION_NAMES = (
    ("x", "y", "z"),
    ("easting", "northing", "elevation"),
    ("easting", "northing", "height"),
    ("easting", "northing", "z"),
    ("east", "north", "up"),
    ("e", "n", "z"),
    ("e", "n", "h"),
    ("points0", "points1", "points2"),
)
_COLOR_NAMES = (("red", "green", "blue"), ("r", "g", "b"), ("rf", "gf", "bf"))
_AFFIXES = r"^(?:diffuse|colou?r|pos(?:ition)?|point(?!s)|coord|vertex)|coord(?:inate)?$"
_PROBE = 4096


def plain_name(name: str) -> str:
    """`//X`, `Pos.X` and `x [m]` are all `x`."""
    letters = re.sub(r"\(.*?\)|\[.*?\]|[ _][mc]?m$|[^a-z0-9]", "", name[:100].strip().lower())
    return re.sub(_AFFIXES, "", letters)


def names_position(names: Sequence[str]) -> bool:
    plain = set(map(plain_name, names))
    return any(plain.issuperset(triple) for triple in _POSITION_NAMES)


def _pick(
    columns: Mapping[str, np.ndarray], triples: Sequence[Sequence[str]]
) -> list[np.ndarray] | None:
    plain = {plain_name(name): column for name, column in reversed(list(columns.items()))}
    found = (triple for triple in triples if all(name in plain for name in triple))
    return next(([plain[name] for name in triple] for triple in found), None)


def fields(records: np.ndarray) -> dict[str, np.ndarray]:
    return {name: records[name] for name in records.dtype.names or ()}


def named_colors(columns: Mapping[str, np.ndarray]) -> list[np.ndarray] | None:
    if rgb := _pick(columns, _COLOR_NAMES):
        return [c.view(np.uint8) if c.dtype == np.int8 else c for c in rgb]
    packed = _pick(columns, [["rgb"], ["rgba"]])
    return unpack_rgb(packed[0]) if packed and len(packed[0]) else None


def from_named(columns: Mapping[str, np.ndarray]) -> Points:
    xyz = _pick(columns, _POSITION_NAMES)
    if xyz is None:
        raise Unreadable("it has no x, y and z fields")
    rgb = named_colors(columns)
    if harmonics := _pick(columns, [["fdc0", "fdc1", "fdc2"]]):
        rgb = list(map(base_color, harmonics))
    elif not _pick(columns, [["scale0", "scale1", "rot0"], ["opacity"]]):
        return Points(xyz, rgb)
    opacity = _pick(columns, [["opacity"], ["opacities"], ["alpha"], ["a"]])
    return from_splats(xyz, rgb, stored_opacity(opacity[0]) if opacity else None)


def from_table(table: np.ndarray, suffix: str) -> Points:
    """Unnamed columns [n, 3 or more], from a file whose `suffix` settles what values cannot."""
    probe = table[:: max(len(table) // _PROBE, 1)].astype(np.float64)
    probe = probe[np.isfinite(probe[:, :3]).all(axis=1)]
    start, notes = 0, []
    if table.shape[1] not in (3, 6, 9) and _is_row_number(table[:_PROBE, 0]):
        start = 1
        notes.append("Column 1 is taken for a row number.")
    points = Points(list(table.T[start : start + 3]), notes=notes)
    rest = list(range(start + 3, min(table.shape[1], 16)))
    for triple in _triples(rest) if len(probe) else ():
        if _is_normal(probe[:, triple], probe[:, start : start + 3]):
            notes.append(f"Columns {triple[0] + 1} to {triple[2] + 1} are taken for normals.")
            rest = [column for column in rest if column not in triple]
            break
    choices = [triple for triple in _triples(rest) if _may_be_color(probe[:, triple])]
    if choices:
        best = max(choices, key=lambda t: _color_rank(probe, t, rest, suffix))
        points.rgb = [table[:, column] for column in best]
        notes.append(f"Columns {best[0] + 1} to {best[2] + 1} are taken for colour.")
    return points


def _triples(columns: list[int]) -> list[list[int]]:
    return [[c, c + 1, c + 2] for c in columns if c + 1 in columns and c + 2 in columns]


def _is_row_number(column: np.ndarray) -> bool:
    rising = (column[1:] > column[:-1]).all()
    return len(column) > 3 and bool(rising and (column == np.rint(column)).all())


def _is_normal(values: np.ndarray, xyz: np.ndarray) -> bool:
    lengths = np.linalg.norm(values, axis=1)
    known = lengths > 0
    if not known.any() or (np.abs(lengths[known] - 1) < 0.02).mean() < 0.95:
        return False
    values, xyz = values[known], xyz[known]
    directions, group = np.unique(values, axis=0, return_inverse=True)
    if values.min() < 0 or len(directions) > 8:
        return True
    # Pure red has unit length too. A constant normal belongs to points that are flat along it.
    depths = np.einsum("nc,nc->n", values, xyz)
    thickness = max(depths[group.ravel() == g].std() for g in range(len(directions)))
    return bool(thickness < 0.02 * xyz.std(axis=0).max())


def _may_be_color(values: np.ndarray) -> bool:
    values = values[np.isfinite(values)]
    return len(values) > 0 and values.min() > -0.05 and 0 < values.max() <= 65535


def _color_rank(
    probe: np.ndarray, triple: list[int], rest: list[int], suffix: str
) -> tuple[bool, bool, bool, int]:
    """Greater for the likelier of overlapping triples, such as `i r g` and `r g b`."""
    values = np.nan_to_num(probe[:, triple])
    peaks, whole = values.max(axis=0), (values == np.rint(values)).all(axis=0)
    # Channels share a scale, which an intensity or a label beside them seldom does.
    one_scale = (whole.all() or not whole[peaks > 1].any()) and (
        peaks.max() <= 255 or np.sort(peaks)[1] > 255
    )
    one_scale &= whole.all() or peaks.max() < 2 or peaks[peaks > 0].min() > 1
    opaque = 255 if peaks.max() > 1 else 1
    before_alpha = triple[2] + 1 in rest and (probe[:, triple[2] + 1] == opaque).all()
    spreads = values.std(axis=0)
    even = spreads.max() <= 5 * spreads.min()
    # Scanners write an intensity before the colour, and datasets a label after it.
    order = triple[0] if suffix != ".npy" and len(rest) in (4, 5) else -triple[0]
    if suffix == ".pts":
        return bool(one_scale), True, True, order
    return bool(one_scale), bool(even), bool(before_alpha), order
