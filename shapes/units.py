"""The units of length that a file or a user may name."""

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
UNITS = tuple(METRES)


def check_units(units: str, error: type[ValueError] = ValueError) -> str:
    if not isinstance(units, str) or units not in METRES:
        raise error(f"The units are one of {', '.join(UNITS)}, not {units!r:.40}.")
    return units
