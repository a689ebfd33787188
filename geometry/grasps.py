"""Ranked grasps for a parallel gripper. docs/grasps.md has the conventions."""

import math
from collections.abc import Sequence

import numpy as np

from ..shapes.cloud import Cloud
from .grasping.pairs import Pairs, downward, opposed_pairs
from .grasping.surface import Surface
from .grasping.tree import sweep
from .gripper import (
    FINGER_LENGTH,
    FINGER_THICKNESS,
    FINGER_WIDTH,
    PALM_THICKNESS,
    Gripper,
    boxes,
    frames,
)
from .results import Grasp, Part

_MOST_GRASPS, _MOST_HANDLES = 5, 8
#: Pairs get an approach a batch at a time, the most promising first, until enough have one.
_BATCH, _ENOUGH = 48, 24
#: Approaches, as turns about the closing axis from the steepest, in order of preference.
_TURNS = np.radians([0, 30, -30, 60, -60, 90, -90, 135, -135, 180])
#: Kept free around the gripper.
_MARGIN = 0.001
#: A flat finger may meet the object this far before it reaches its contact.
_MOST_PROUD = 0.005
#: Grasps that are nearer than this, and within 30 degrees in closing axis, are the same.
_SAME_PLACE, _SAME_COSINE = 0.02, 0.87
_LEAST_SCORE = 0.05
#: The arm is taken to be as thick as the palm, and to come from this far away.
_AFAR = 1e3


def find_grasps(
    cloud: Cloud,
    center_of_mass: Sequence[float] | None,
    handles: Sequence[Part],
    opening_m: float = 0.08,
) -> list[Grasp]:
    """Up to five, best first, in the file's frame; none without units or if nothing fits.

    `cloud` has its scene, and stands on a level support at its lowest point.
    """
    if not 0 < opening_m < math.inf:
        raise ValueError(f"The gripper's opening is a positive length in metres, not {opening_m}.")
    if cloud.metres is None:
        return []
    if cloud.scene is None:
        raise ValueError("Grasps need a cloud that was loaded with scene=True.")
    surface, gripper = Surface(cloud, cloud.scene, cloud.metres), Gripper(opening_m)
    if not surface.stops(FINGER_THICKNESS):
        return []
    center = cloud.center if center_of_mass is None else np.asarray(center_of_mass, np.float64)
    balance = surface.from_file_frame(center)
    handles = sorted(handles, key=_belief, reverse=True)[:_MOST_HANDLES]
    regions = [surface.box_from_file_frame(handle.box) for handle in handles]
    pairs = opposed_pairs(surface, balance, regions, opening_m)

    handled = np.zeros(len(pairs.width))
    for handle, (low, high) in zip(handles, regions, strict=True):
        inside = ((pairs.center >= low) & (pairs.center <= high)).all(axis=1)
        handled = np.maximum(handled, inside * _belief(handle))
    promise = _promise(pairs, balance, handled)
    rows, poses, scores = _search(surface, gripper, pairs, promise)
    pairs, ends = pairs.take(rows), np.array([[-0.5], [0.5]])
    return [
        Grasp(
            contacts=surface.to_file_frame(
                pairs.center[i] + ends * pairs.width[i] * pairs.axis[i]
            ).tolist(),
            approach=((poses[i, 2] @ cloud.rotation).round(6) + 0).tolist(),
            width_m=round(float(pairs.width[i]), 6),
            score=round(float(scores[i]), 3),
        )
        for i in _best_distinct(pairs, scores)
    ]


def _belief(handle: Part) -> float:
    return 1.0 if handle.score is None else handle.score


def _promise(pairs: Pairs, balance: np.ndarray, handled: np.ndarray) -> np.ndarray:
    """The most that each pair can score, from its normals and the torque of the object's weight."""
    lever = balance - pairs.center
    torque = np.cross(lever, [0, 0, -1])
    about_axis = abs((torque * pairs.axis).sum(axis=1))
    # Only friction resists a turn about the closing axis, which a weight above the grasp feeds.
    twisting = about_axis + 0.15 * np.maximum(lever[:, 2], 0)
    prying = np.sqrt(np.maximum(np.square(torque).sum(axis=1) - about_axis**2, 0))
    # A handle is made to carry the object, wherever it is.
    strain = np.hypot(twisting / 0.025, prying / 0.07) * (1 - 0.8 * handled)
    favour = 1 - 0.6 * (handled.max(initial=0) - handled)
    return favour * pairs.cosine**3 / (1 + strain**2) ** 0.5


def _search(
    surface: Surface, gripper: Gripper, pairs: Pairs, promise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of `pairs` that can be reached, with the gripper's frame and the score for each."""
    found = [(np.zeros(0, np.int64), np.zeros((0, 3, 3)), np.zeros(0))]
    order, count, best = np.argsort(-promise, kind="stable"), 0, 0.0
    for start in range(0, len(order), _BATCH):
        if count >= _ENOUGH and (best > 0.8 * promise[order[start]] or count >= 3 * _ENOUGH):
            break
        rows = order[start : start + _BATCH]
        reached, poses, tips = _approach(surface, gripper, pairs.take(rows))
        rows = rows[reached]
        scores = promise[rows] * _grip(surface, gripper, pairs.take(rows), poses, tips)
        good = scores >= _LEAST_SCORE
        found.append((rows[good], poses[good], scores[good]))
        count, best = count + good.sum(), scores.max(initial=best)
    rows, poses, scores = map(np.concatenate, zip(*found, strict=True))
    return rows, poses, scores


def _approach(
    surface: Surface, gripper: Gripper, pairs: Pairs
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that have a clear approach, and the frame and fingertips' z of the first one."""
    down = downward(pairs.axis)[:, None]
    across = np.cross(pairs.axis[:, None], down)
    poses = frames(
        pairs.axis[:, None], down * np.cos(_TURNS)[:, None] + across * np.sin(_TURNS)[:, None]
    )
    height = pairs.center[:, 2:] - surface.tree.floor
    tips = gripper.tip(poses, pairs.width[:, None], height)
    row, turn = np.nonzero(tips >= 0)
    # Each part is swept from afar, so a pose that is clear is outside the object.
    pad = _MARGIN + surface.spacing / 2
    inner = np.minimum(pairs.width / 2 + _MOST_PROUD, gripper.gap(pairs.width) / 2 - _MARGIN)
    outer = gripper.gap(pairs.width) / 2 + FINGER_THICKNESS + pad
    palm = np.full_like(outer, gripper.palm_width / 2 + pad)
    for left, right, half, behind in (
        (-palm, palm, PALM_THICKNESS / 2 + pad, FINGER_LENGTH),
        (inner, outer, FINGER_WIDTH / 2 + pad, 0),
        (-outer, -inner, FINGER_WIDTH / 2 + pad, 0),
    ):
        swept = boxes(
            (left[row], -half, -_AFAR), (right[row], half, tips[row, turn] - behind + pad)
        )
        clear = sweep(surface.tree, pairs.center[row], poses[row, turn], swept, True)[1] < 0
        row, turn = row[clear], turn[clear]
    row, first = np.unique(row, return_index=True)
    return row, poses[row, turn[first]], tips[row, turn[first]]


def _grip(
    surface: Surface, gripper: Gripper, pairs: Pairs, poses: np.ndarray, tips: np.ndarray
) -> np.ndarray:
    """From 0 to 1: how squarely flat fingers bear on the object, and how much of them does."""
    # Each finger closes as three strips, side by side, and each of those as a tip and the rest.
    sides = np.array([[[1], [1], [1]], [[-1], [1], [1]]])[:, None, None, None]
    edges = np.linspace(-FINGER_WIDTH / 2, FINGER_WIDTH / 2, 4)[:, None, None]
    levels = np.stack([tips, tips / 2, tips - FINGER_LENGTH])
    start = gripper.gap(pairs.width) / 2
    cells = boxes((-start, edges[:-1], levels[1:]), (start, edges[1:], levels[:-1]))
    depth = sweep(surface.tree, pairs.center, poses * sides, cells)[0]
    proud = np.maximum(-depth - pairs.width / 2, -0.01)  # [finger, strip, level, pair]
    strips, most = proud.max(axis=2), proud.max(axis=(1, 2))
    # A finger that lands on one of its edges turns the object, or squeezes it out.
    skew = (most - strips[:, 1]).max(axis=0) / (FINGER_WIDTH / 3)
    wedge = (most - proud[:, :, 1].max(axis=1)).mean(axis=0) / np.maximum(tips / 2, 0.002)
    bearing = np.exp((strips - most[:, None]) / 0.001).mean(axis=(0, 1))
    early = np.maximum(most, 0).max(axis=0) / _MOST_PROUD
    squarely = np.exp(-np.square(skew / 0.5) - np.square(wedge / 0.5) - 0.5 * early**2)
    steep = 0.9 - 0.1 * poses[:, 2, 2]
    return squarely * (0.6 + 0.4 * bearing) * steep * (0.8 + 0.2 * np.minimum(tips / 0.005, 1))


def _best_distinct(pairs: Pairs, scores: np.ndarray) -> list[int]:
    chosen, left = [], np.argsort(-scores, kind="stable")
    while len(left) and len(chosen) < _MOST_GRASPS:
        chosen.append(best := int(left[0]))
        near = np.linalg.norm(pairs.center[left] - pairs.center[best], axis=1) < _SAME_PLACE
        left = left[~(near & (abs(pairs.axis[left] @ pairs.axis[best]) > _SAME_COSINE))]
    return chosen
