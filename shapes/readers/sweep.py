"""Triangulating a large polygon in n log n time, with a line that sweeps across it.

The line crosses the polygon in spans. Each keeps the chain of corners behind it that are not yet
covered, and every new corner is joined to as much of that chain as it can see.
"""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

_LEFT, _RIGHT = 1, -1
#: The polygon is turned by this, so that hardly any two corners are level.
_TURN = 1.0


@dataclass
class _Chain:
    corners: list[int]
    side: int = 0  # of its latest corner


@dataclass
class _Span:
    # Each edge from its lower corner to its higher one.
    left: tuple[int, int]
    right: tuple[int, int]
    #: Two after spans have merged, until the next corner parts or closes them.
    chains: list[_Chain]


def sweep(flat: np.ndarray, ends: np.ndarray) -> np.ndarray | None:
    """Triangles [T, 3] within rings that stop at `ends`, or None if the rings cross."""
    rings = np.split(np.arange(len(flat)), ends[:-1])
    turned = (flat - flat[0]) @ [[np.cos(_TURN), -np.sin(_TURN)], [np.sin(_TURN), np.cos(_TURN)]]
    before, after, area, used = np.zeros(len(flat), int), np.zeros(len(flat), int), 0.0, []
    for number, ring in enumerate(rings):
        ring = ring[(turned[ring] != turned[np.roll(ring, 1)]).any(axis=1)]
        signed = _cross(turned[ring], turned[np.roll(ring, -1)]).sum()
        # The outline runs anticlockwise and holes clockwise, so the inside is always to the left.
        ring = ring if (signed > 0) == (number == 0) else ring[::-1]
        before[ring], after[ring] = np.roll(ring, 1), np.roll(ring, -1)
        area += abs(signed) * (-1 if number else 1)
        used.append(ring)
    # Each corner steps a little inwards, which parts those where an outline touches itself.
    sides = [turned[after] - turned, turned - turned[before]]
    along = sum(side / np.linalg.norm(side, axis=1, keepdims=True).clip(1e-300) for side in sides)
    nudged = turned + 1e-11 * np.abs(turned).max() * (along @ np.array([[0, 1], [-1, 0]]))
    try:
        triangles = _Sweep(nudged, before, after).run(np.concatenate(used))
    except (IndexError, KeyError, ValueError):
        return None
    a, b, c = turned[triangles.T]
    return triangles if np.isclose(np.abs(_cross(b - a, c - a)).sum(), area, 1e-6, 0) else None


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


class _Sweep:
    def __init__(self, points: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
        self._points, self._before, self._after = points, before.tolist(), after.tolist()
        self._x, self._y = points.T.tolist()
        self._spans: list[_Span] = []
        self._triangles: list[tuple[int, int, int]] = []

    def run(self, corners: np.ndarray) -> np.ndarray:
        passed = [False] * len(self._points)
        for corner in corners[np.lexsort(self._points[corners].T)].tolist():
            self._pass(corner, passed[self._before[corner]], passed[self._after[corner]])
            passed[corner] = True
        return np.array(self._triangles, np.intp).reshape(-1, 3)

    def _turn(self, a: int, b: int, c: int) -> float:
        x, y = self._x, self._y
        return (x[b] - x[a]) * (y[c] - y[a]) - (y[b] - y[a]) * (x[c] - x[a])

    def _pass(self, corner: int, ends_right: bool, ends_left: bool) -> None:
        spans = self._spans
        left, right = (corner, self._before[corner]), (corner, self._after[corner])
        at = bisect_left(spans, True, key=lambda span: self._turn(*span.right, corner) >= 0)
        if not ends_left and not ends_right:
            if self._turn(left[1], corner, right[1]) > 0:
                spans.insert(at, _Span(left, right, [_Chain([corner])]))
            else:
                span, (one, other) = spans[at], self._split(spans[at].chains, corner)
                spans[at : at + 1] = (
                    _Span(span.left, right, [one]),
                    _Span(left, span.right, [other]),
                )
            return
        span = spans[at]
        if (span.right if ends_right else span.left)[1] != corner:
            raise ValueError("the outline crosses itself")
        self._extend(span, corner, _RIGHT if ends_right else _LEFT)
        if not ends_left:
            span.right = right
        elif not ends_right:
            span.left = left
        elif span.left[1] == corner:
            span.chains[0].corners.pop()
            self._cover(span.chains[0], corner)
            del spans[at]
        else:
            other = spans.pop(at + 1)
            self._extend(other, corner, _LEFT)
            span.right, span.chains = other.right, span.chains + other.chains

    def _extend(self, span: _Span, corner: int, side: int) -> None:
        if len(span.chains) == 2:
            self._cover(span.chains.pop(0 if side == _LEFT else 1), corner)
        self._add(span.chains[0], corner, side)

    def _split(self, chains: list[_Chain], corner: int) -> list[_Chain]:
        if len(chains) == 1:
            fresh = _Chain(chains[0].corners[-1:])
            chains = [fresh, chains[0]] if chains[0].side == _LEFT else [chains[0], fresh]
        self._add(chains[0], corner, _RIGHT)
        self._add(chains[1], corner, _LEFT)
        return chains

    def _cover(self, chain: _Chain, corner: int) -> None:
        self._triangles += [(a, b, corner) for a, b in pairwise(chain.corners)]

    def _add(self, chain: _Chain, corner: int, side: int) -> None:
        corners = chain.corners
        if side != chain.side:
            self._cover(chain, corner)
            del corners[:-1]
        while len(corners) > 1 and self._turn(corners[-2], corners[-1], corner) * side < 0:
            self._triangles.append((corners[-2], corners.pop(), corner))
        corners.append(corner)
        chain.side = side
