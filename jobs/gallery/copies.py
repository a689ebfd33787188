"""Grouping the copies of one asset: the same surface, at the same size, in the same colours."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from pathlib import PurePosixPath

import numpy as np
from scipy.spatial.transform import Rotation

from .moments import Moments, as_tensor, transformed

#: Between the moments of two meshes with as many triangles, which allows for rounded coordinates
#: and quads cut the other way; and between any others, which must be the very same surface.
_ROUNDED, _EXACT = 1e-3, 2e-5
#: Between colours in one format, in two, and in two when the files also have one name.
_SAME_PAINT, _CONVERTED_PAINT, _NAMESAKE_PAINT = 0.01, 0.02, 0.15
_SAME_SIZE = 0.005


def group_copies(files: Mapping[str, Moments]) -> dict[str, str]:
    """For each file, the one that stands for its group."""
    groups = {}
    for names in _by_surface(files):
        for members in _by_look({name: files[name] for name in names}):
            groups |= dict.fromkeys(members, members[0])
    return groups


def _by_surface(files: Mapping[str, Moments]) -> list[list[str]]:
    """Each file joins the first whose surface it has. Those are kept in cells by their spread."""
    sets: list[list[str]] = []
    turns = _homogeneous(Rotation.create_group("O").as_matrix())  # the 24 that swap axes
    cells: dict[tuple[int, ...], list[tuple[int, np.ndarray, list[str]]]] = defaultdict(list)
    for name, moments in files.items():
        tensor = as_tensor(moments.shape)
        spreads, axes = np.linalg.eigh(tensor[0, 0, 1:, 1:])
        # Along the file's axes, and along the principal ones for a copy that was turned freely.
        frames = _homogeneous(np.stack([np.eye(3), axes.T * np.linalg.det(axes)]))
        poses = transformed(tensor, frames)
        place = np.array([*spreads[1:], np.einsum("iijj", tensor[1:, 1:, 1:, 1:]) / 3])
        place /= 8 * _ROUNDED
        near = product(*((math.floor(x - 0.5), math.floor(x + 0.5)) for x in place))
        rivals = [each for cell in near for each in cells.get(cell, ())]
        turned = np.stack([transformed(pose, turns) for pose in poses], 1) if rivals else poses
        for elements, theirs, members in rivals:
            gap = np.abs(turned - theirs).max((2, 3, 4, 5)).min() / max(theirs.max(), 1)
            if gap <= (_ROUNDED if elements == moments.elements else _EXACT):
                members.append(name)
                break
        else:
            sets.append([name])
            cells[tuple(map(math.floor, place))].append((moments.elements, poses, sets[-1]))
    return sets


def _homogeneous(rotations: np.ndarray) -> np.ndarray:
    matrices = np.pad(rotations, ((0, 0), (1, 0), (1, 0)))
    matrices[:, 0, 0] = 1
    return matrices


def _by_look(files: dict[str, Moments]) -> list[list[str]]:
    """Files with one surface, split by colour and size. Those that have both go first."""
    groups: list[list[str]] = []
    # Of each group's first file, with NaN for what it lacks; and the colours in each format.
    colors, radii = np.full((len(files), 2, 4, 4), np.nan), np.full(len(files), np.nan)
    formats = defaultdict(lambda: np.full((len(files), 4, 4), np.nan))
    stems: dict[str, set[int]] = defaultdict(set)
    for name in sorted(files, key=lambda n: (not files[n].colors, not files[n].radius_m)):
        own, path, count = files[name], PurePosixPath(name.lower()), len(groups)
        colors[count] = np.reshape(own.colors, (2, 4, 4)) if own.colors else np.nan
        radii[count] = own.radius_m or np.nan
        has_stem = np.isin(np.arange(count), list(stems[path.stem]))
        gaps = abs(formats[path.suffix][:count] - colors[count, 0]).max((1, 2)) / _SAME_PAINT
        converted = _converted_gaps(colors[:count], colors[count])
        converted /= np.where(has_stem, _NAMESAKE_PAINT, _CONVERTED_PAINT)
        gaps = np.where(np.isnan(gaps), converted, gaps)
        # Exporters often get a unit wrong by a power of ten.
        decades = np.log10(radii[:count] / radii[count])
        fits = ~(gaps > 1) & ~(abs(decades - decades.round()) > math.log10(1 + _SAME_SIZE))
        if not own.colors and fits.sum() > 1:
            # Only its name can say which variant it is a copy of.
            fits &= has_stem if (fits & has_stem).sum() == 1 else np.isnan(colors[:count, 0, 0, 0])
        group = int(min(np.flatnonzero(fits), key=gaps.__getitem__, default=count))
        if group == count:
            groups.append([])
        groups[group].append(name)
        stems[path.stem].add(group)
        if own.colors:
            formats[path.suffix][group] = colors[count, 0]
    return groups


def _converted_gaps(theirs: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Between two formats, opacity may be lost, and either side's colours may be linear."""
    gaps = np.array([abs(theirs[:, i] - own[j]) for i, j in ((0, 0), (0, 1), (1, 0))])
    return gaps[..., :3].max((2, 3)).min(0)
