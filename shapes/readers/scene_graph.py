"""The walk down a scene graph, which multiplies its nodes' matrices."""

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
