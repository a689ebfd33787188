"""An object as it was perceived, from which its `Observation` and the decoder's briefing follow."""

from typing import NamedTuple

from torch import Tensor

from ..geometry.results import Grasp, Measurements, Part
from ..geometry.usual_sizes import NO_UNITS, doubt_units
from ..model.briefing import Briefing
from ..model.describer import Sight
from ..model.observer import Evidence
from .messages import Candidate, Handle, Observation


class Encoding(NamedTuple):
    #: None for a `Cloud`, which is not cached.
    handle: Handle | None
    prefix: Tensor  # [prefix_length, hidden_size]
    evidence: Evidence
    up: str
    #: Width, depth and height, in the file's units.
    size: list[float]
    parts: list[Part]
    colors: list[str]
    units: str | None
    #: The length of the file's unit, if the file declares it and the user has not overruled it.
    declared_metres: float | None
    measurements: Measurements
    grasps: list[Grasp]
    #: None unless the model has a describer, and the object is to be talked about.
    sight: Sight | None

    @property
    def nbytes(self) -> int:
        queries, views = self.evidence
        held = self.prefix, queries, views and views.embeddings, self.sight and self.sight.tokens
        return sum(tensor.nbytes for tensor in held if tensor is not None)


def to_observation(
    encoding: Encoding, candidates: list[Candidate], tags: list[str], kind: str | None
) -> Observation:
    """`kind` is the model's own word for the object, if it is sure."""
    note, size = None, encoding.measurements.size_m
    if size is None:
        note = NO_UNITS
    elif kind and encoding.declared_metres:
        note = doubt_units(kind, max(size), encoding.declared_metres)
    return Observation(
        candidates,
        list(tags),
        encoding.up,
        list(encoding.parts),
        units=encoding.units,
        measurements=encoding.measurements,
        grasps=list(encoding.grasps),
        notes=[note] if note else [],
    )


def to_briefing(encoding: Encoding, observation: Observation, hint: str) -> Briefing:
    sight = encoding.sight
    return Briefing(
        candidates=[(each.label, each.probability) for each in observation.candidates],
        tags=observation.tags,
        size=encoding.size,
        measurements=observation.measurements,
        parts=[part.name for part in observation.parts],
        grasp_width=observation.grasps[0].width_m if observation.grasps else None,
        description=sight.description if sight else "",
        printed=sight.printed if sight else "",
        hint=hint,
    )
