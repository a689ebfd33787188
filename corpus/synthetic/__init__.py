"""Procedurally built training objects, with exact parts."""

from collections.abc import Collection
from importlib import import_module
from pkgutil import iter_modules

from ..objects import CorpusError, CorpusObject
from .sampling import sample
from .sketch import BUILDERS, Sketch

for _theme in iter_modules(__path__):
    import_module(f".{_theme.name}", __name__)  # which declares its builders

#: The `shard` of a generated object.
GENERATED = "generated"
LABELS = tuple(sorted(BUILDERS))


def generate(count: int, seed: int = 0, labels: Collection[str] = LABELS) -> list[CorpusObject]:
    """Objects that cycle through `labels`. Each depends on its place and the seed alone."""
    if unknown := sorted(set(labels) - set(LABELS)):
        raise CorpusError(f"No object can be generated for the label {unknown[0]}.")
    if not labels:
        raise CorpusError("Generating objects needs at least one label.")
    turns = sorted((turn, label) for label in set(labels) for turn in range(BUILDERS[label][1]))
    return [_build(f"generated/{seed}/{i}", turns[i % len(turns)][1]) for i in range(count)]


def _build(name: str, label: str) -> CorpusObject:
    sketch = Sketch(f"{name}/{label}")
    BUILDERS[label][0](sketch)
    sketch.turn(rz=sketch.pick(0, 90, 180, 270))
    cloud, parts = sample(sketch)
    return CorpusObject(name, name, label, parts=parts, shard=GENERATED, cloud=cloud)
