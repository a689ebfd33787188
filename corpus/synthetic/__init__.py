"""Procedurally built training objects, with exact parts."""

from collections.abc import Collection

from ..objects import CorpusError, CorpusObject
from . import (
    appliances,
    electronics,
    fixtures,
    furnishings,
    outdoor,
    packaging,
    seating,
    small_things,
    storage,
    tables,
    vessels,
)
from .sampling import sample
from .sketch import Sketch

_THEMES = (
    appliances,
    electronics,
    fixtures,
    furnishings,
    outdoor,
    packaging,
    seating,
    small_things,
    storage,
    tables,
    vessels,
)
_BUILDERS = {label: build for theme in _THEMES for label, build in theme.BUILDERS.items()}
#: Turns in each cycle, for the kinds that vary most. The others get one.
_WEIGHTS = {
    "cabinet": 16,
    "table": 5,
    "chair": 5,
    "bottle": 5,
    "box": 5,
    "dresser": 7,
    "desk": 5,
    "door": 5,
    "wardrobe": 4,
    "nightstand": 4,
    "refrigerator": 4,
    "stove": 3,
    "microwave": 2,
    "sink": 3,
    "tv stand": 2,
    "sofa": 2,
    "armchair": 2,
    "bed": 2,
    "bookcase": 2,
    "shelf": 2,
    "lamp": 2,
    "trash can": 2,
    "mug": 2,
    "can": 2,
}

LABELS = tuple(sorted(_BUILDERS))


def generate(count: int, seed: int = 0, labels: Collection[str] = LABELS) -> list[CorpusObject]:
    """Objects that cycle through `labels`. Each depends on its place and the seed alone."""
    if unknown := sorted(set(labels) - set(LABELS)):
        raise CorpusError(f"No object can be generated for the label {unknown[0]}.")
    if not labels:
        raise CorpusError("Generating objects needs at least one label.")
    turns = sorted((turn, label) for label in set(labels) for turn in range(_WEIGHTS.get(label, 1)))
    return [_build(f"generated/{seed}/{i}", turns[i % len(turns)][1]) for i in range(count)]


def _build(name: str, label: str) -> CorpusObject:
    sketch = Sketch(f"{name}/{label}")
    _BUILDERS[label](sketch)
    sketch.turn(rz=sketch.pick(0, 90, 180, 270))
    points, parts = sample(sketch)
    return CorpusObject(name, "generated", label, name, True, points, parts)
