"""Measurements in the words that the decoder and the pages' visitors read."""

from collections.abc import Sequence

from .results import Measurements

SIDES, SIDE_NOUNS = ("wide", "deep", "tall"), ("width", "depth", "height")
_TIMES = " \N{MULTIPLICATION SIGN} "


def significant(value: float, figures: int) -> float:
    return float(f"{value:.{figures}g}")


def rounded(value: float, figures: int = 3) -> str:
    """Without an exponent, unless it is extreme."""
    return f"{significant(value, figures):.12g}"


def length_words(metres: float, size: Sequence[float]) -> str:
    """In the one unit that all lengths of an object of that size get, so that they compare."""
    if max(size) >= 10:
        return f"{rounded(metres)} m"
    return f"{round(100 * metres) if metres >= 0.1 else rounded(100 * metres, 2)} cm"


def volume_words(litres: float) -> str:
    return f"{rounded(1000 * litres, 2)} ml" if litres < 1 else f"{rounded(litres, 2)} litres"


def size_phrase(size: Sequence[float], is_metric: bool) -> str:
    lengths = (length_words(side, size) if is_metric else rounded(side) for side in size)
    return ", ".join(f"{length} {side}" for length, side in zip(lengths, SIDES, strict=True))


def box_words(sides: Sequence[float], size: Sequence[float]) -> str:
    """Longest first, such as "45 by 30 by 20 cm"."""
    lengths = [length_words(side, size).split() for side in sorted(sides, reverse=True)]
    return f"{' by '.join(number for number, _ in lengths)} {lengths[0][1]}"


def part_words(name: str, count: int) -> str:
    return f"{count} {name}{'s' * (count != 1)}"


def short_size(measured: Measurements, size: Sequence[float]) -> str:
    """Width, depth and height. `size` is in the file's units, for when those are unknown."""
    if not (metric := measured.size_m):
        return f"{_TIMES.join(map(rounded, size))} units"
    lengths = [length_words(side, metric).split() for side in metric]
    return f"{_TIMES.join(number for number, _ in lengths)} {lengths[0][1]}"


def measurement_words(measured: Measurements, size: Sequence[float]) -> dict[str, str]:
    """Those that are known, by their names. `size` is as for `short_size`."""
    metric, box = measured.size_m, measured.oriented_size_m
    capacity, tilt = measured.capacity_l, measured.tipping_degrees
    words = {
        noun.capitalize(): length_words(side, metric) if metric else f"{rounded(side)} units"
        for noun, side in zip(SIDE_NOUNS, metric or size, strict=True)
    } | {
        "Tightest box": box and metric and box_words(box, metric),
        "Volume": measured.volume_l and volume_words(measured.volume_l),
        "Capacity": capacity and volume_words(capacity),
        "Tips at": tilt is not None and f"{tilt:.0f}\N{DEGREE SIGN}",
    }
    return {name: text for name, text in words.items() if text}
