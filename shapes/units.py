"""The units of length that a file or a user may name."""

import math

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
UNITS = tuple(METRES)
NAMES = {"m": "metres", "cm": "centimetres", "mm": "millimetres", "in": "inches"}


def units_name(metres: float | None) -> str | None:
    """Of a unit of this length. Exporters write 0.0254 as float32 would hold it, or rounder."""
    close = (name for name in METRES if math.isclose(METRES[name], metres or 0, rel_tol=1e-4))
    return next(close, None)


def unit_length(written: str) -> float | None:
    """The metres in a unit as a file wrote them, if that makes sense."""
    try:
        metres = float(written.replace(",", "."))
    except ValueError:
        return None
    return metres if 1e-12 <= metres <= 1e12 else None


def check_units(units: str, error: type[ValueError] = ValueError) -> str:
    if not isinstance(units, str) or units not in METRES:
        raise error(f"The units are one of {', '.join(UNITS)}, not {units!r:.40}.")
    return units
