"""Matrices, and the walk down a scene graph that multiplies them."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from ..errors import Unreadable
from ..limits import MAX_NODES, check

Node = TypeVar("Node")

_DEEPEST = 10_000


def walk(
    roots: Sequence[Node], expand: Callable[[Node], tuple[np.ndarray, Sequence[Node]]]
) -> Iterator[tuple[Node, np.ndarray]]:
    """Each node with its world matrix, once for every way down to it.

    `expand` gives a node's own matrix and its children.
    """
    pending = [(root, np.eye(4), 0) for root in reversed(roots)]
    visits = len(pending)
    while pending:
        node, parent, depth = pending.pop()
        matrix, children = expand(node)
        if depth > _DEEPEST:
            raise Unreadable("its scene contains itself")
        check(visits := visits + len(children), MAX_NODES, "or more scene nodes")
        world = parent @ matrix
        pending += [(child, world, depth + 1) for child in reversed(children)]
        yield node, world


def compose(translation: np.ndarray, rotation: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """[K, 4, 4] that scale, turn by quaternions [K, 4] written x, y, z, w, and then move."""
    length = np.linalg.norm(rotation, axis=1, keepdims=True)
    unit = rotation / np.where(length > 0, length, 1)
    axis, cosine = unit[:, None, :3], unit[:, None, 3:]
    twice = 2 * np.cross(axis, np.eye(3))
    turned_axes = np.eye(3) + cosine * twice + np.cross(axis, twice)
    matrices = np.tile(np.eye(4), (len(unit), 1, 1))
    matrices[:, :3, :3] = turned_axes.transpose(0, 2, 1) * scale[:, None]
    matrices[:, :3, 3] = translation
    return matrices
