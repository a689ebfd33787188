"""What to tell a user whose file has no units, or units that cannot be right."""

import math
import tomllib
from functools import cache
from pathlib import Path

from ..shapes.units import METRES

HOW_TO_GIVE_UNITS = "give --units, or units in a request"
NO_UNITS = (
    "The file has no units, so sizes, volumes and grasps are unknown; "
    f"{HOW_TO_GIVE_UNITS}: m, cm, mm, in."
)
#: An object this many times as long or as short as is usual is absurd.
_ABSURD = 5.0


@cache
def usual_lengths() -> dict[str, float]:
    """The longest side in metres, by kind."""
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    return {kind: size["metres"] for size in table["sizes"] for kind in size["kinds"]}


def doubt_units(kind: str, length_m: float, metres: float) -> str | None:
    """A note if `length_m` is absurd for the kind, in a file that declares a unit of `metres`."""
    usual = usual_lengths().get(kind)

    def misfit(length: float) -> float:
        return abs(math.log(length / (usual or length)))

    if length_m <= 0 or misfit(length_m) <= math.log(_ABSURD):
        return None
    fit, units = min((misfit(length_m / metres * unit), name) for name, unit in METRES.items())
    advice = (
        f"try {units}: {HOW_TO_GIVE_UNITS}" if fit <= math.log(2) else "it may be drawn to no scale"
    )
    if length_m < (usual or 0):
        advice = f"unless it is a toy, {advice}"
    return (
        f"By the file's units this {kind} is {length_m:.3g} m long, where about {usual:g} m is "
        f"usual; {advice}."
    )
