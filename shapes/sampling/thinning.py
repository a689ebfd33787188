"""Draw a fixed number of points from a cloud, in one pass and without copying it."""

import numpy as np

from ..colors import full_scale, to_unit
from ..errors import Unreadable
from ..geometry import Points, Rows, SampledPoints, dropped_notes
from ..limits import MAX_POINTS, check
from .outliers import Fence, find_fence

_BLOCK = 1 << 15  # rows that stay in cache while all three columns are read
_PROBE = 1 << 14
_OUTLIER_SHARE, _OUTLIER_GAP = 0.05, 3.0


def thin(points: Points, count: int, rng: np.random.Generator) -> SampledPoints:
    total = len(points.xyz[0])
    check(total, MAX_POINTS, "points")
    if not total:
        raise Unreadable("none of its points is valid" if points.dropped else "it has no points")
    fence, skip_origin = _survey(points)
    keep, bounds, losses = _sweep(points, fence, skip_origin)
    kept = total - sum(losses)
    notes = dropped_notes("point", *losses)
    # A cloud prepared for the model keeps its order, on which its sampled centres depend.
    rows = np.arange(kept) if kept == count else rng.choice(kept, min(kept, count), replace=False)
    if kept < count:
        rows = np.resize(rows, count)
        notes.append(f"It has only {kept:,} points, which are repeated up to {count:,}.")
    if kept < total:
        rows = np.flatnonzero(keep)[rows]
    rgb = None
    if points.rgb is not None:
        scale = full_scale(points.rgb)
        rgb = to_unit(np.column_stack([channel[rows] for channel in points.rgb]), scale)
        notes.append(f"Colours run from 0 to {scale:,}.")
    dropped = points.dropped + total - kept
    return SampledPoints(
        _positions(points, rows), rgb, bounds, total + points.dropped, dropped, notes
    )


def _positions(points: Points, rows: Rows) -> np.ndarray:
    columns = np.array([column[rows] for column in points.xyz], dtype=np.float64)
    return columns.T * points.scale + points.offset


def _survey(points: Points) -> tuple[Fence, bool]:
    """From a sample: where the object ends, and whether zeros stand for missing points."""
    total = len(points.xyz[0])
    # Its own generator, so that what is dropped depends on neither seed nor count.
    rng = np.random.default_rng(0)
    xyz = _positions(points, np.sort(rng.choice(total, min(total, _PROBE), replace=False)))
    xyz = xyz[np.isfinite(xyz).all(axis=1)]
    if len(xyz) < min(total, _PROBE // 16):
        finite = np.flatnonzero(np.logical_and.reduce([np.isfinite(c) for c in points.xyz]))
        xyz = _positions(points, rng.choice(finite, min(len(finite), _PROBE), replace=False))
    if not len(xyz) or not np.isfinite(xyz).all():
        raise Unreadable("none of its points has finite coordinates")
    # Depth cameras and padded batches write zeros. A corner that happens to be at the origin is
    # repeated no more often than the other points are.
    rest = xyz[xyz.any(axis=1)]
    zeros = len(xyz) - len(rest)
    skip_origin = (
        len(rest) > 0
        and zeros > max(8, len(xyz) / 100)
        and zeros > 4 * np.unique(rest, axis=0, return_counts=True)[1].max()
    )
    return find_fence(rest if skip_origin else xyz, _OUTLIER_SHARE, _OUTLIER_GAP), bool(skip_origin)


def _sweep(
    points: Points, fence: Fence, skip_origin: bool
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The rows to keep, their bounds, and how many are non-finite, zero and outlying."""
    total = len(points.xyz[0])
    keep = np.ones(total, dtype=bool)
    boxes, losses = [], [0, 0, 0]
    for start in range(0, total, _BLOCK):
        rows = slice(start, start + _BLOCK)
        columns = [np.ascontiguousarray(column[rows]) for column in points.xyz]
        box = np.array([(c.min(), c.max()) for c in columns], dtype=np.float64).T
        box = box * points.scale + points.offset
        farthest = np.linalg.norm(np.abs(box - fence.center).max(axis=0))
        if skip_origin or not farthest < fence.radius:
            xyz, valid = _positions(points, rows), keep[rows]
            nonzero = xyz.any(axis=1) if skip_origin else np.True_
            for cause, passed in enumerate(
                (np.isfinite(xyz).all(axis=1), nonzero, fence.holds(xyz))
            ):
                losses[cause] += int(np.count_nonzero(valid & ~passed))
                valid &= passed
            if not valid.any():
                continue
            box = np.array([(c.min(), c.max()) for c in np.compress(valid, xyz.T, axis=1)]).T
        boxes.append(box)
    corners = np.concatenate(boxes)
    return keep, np.array([corners.min(axis=0), corners.max(axis=0)]), losses
