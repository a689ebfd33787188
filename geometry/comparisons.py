"""An object's measurements against the quantities in a question. A decoder compares badly."""

import re
from collections.abc import Iterator, Sequence

from .results import Measurements
from .words import SIDE_NOUNS, box_words, length_words, volume_words

#: Everyday spaces: how a question names each, and its typical inner sides in metres, which are
#: model-labelled. One with two sides is an opening.
SPACES = {
    "pocket": ("pocket", (0.16, 0.11, 0.04)),
    "lunchbox": ("lunch ?box", (0.22, 0.15, 0.08)),
    "handbag": ("handbag|purse", (0.3, 0.22, 0.12)),
    "shoebox": ("shoe ?box", (0.33, 0.2, 0.13)),
    "microwave": ("microwave", (0.32, 0.3, 0.2)),
    "drawer": ("drawer", (0.45, 0.4, 0.12)),
    "shopping bag": ("(?:shopping|grocery|carrier|tote) bag", (0.42, 0.35, 0.2)),
    "backpack": ("back ?pack|rucksack|school ?bag", (0.46, 0.3, 0.2)),
    "carry-on case": ("carry-on|(?:hand|cabin) (?:luggage|bag)", (0.55, 0.36, 0.23)),
    "suitcase": ("suitcase", (0.75, 0.5, 0.3)),
    "car boot": ("boot of|trunk|(?:car|the|my) boot|hatchback", (1.0, 0.9, 0.55)),
    "wardrobe": ("wardrobe|closet", (1.8, 1.0, 0.58)),
    "lift": ("elevator|(?:a|the|our|passenger) lift", (2.1, 1.4, 1.1)),
    "van": ("van", (3.0, 1.7, 1.6)),
    "garage": ("garage", (5.8, 2.8, 2.2)),
    "letterbox": ("letter ?box|mail slot", (0.25, 0.04)),
    "doorway": ("doorway|through (?:\\w+ ){1,3}door", (2.0, 0.8)),
}
_ABOUT_FIT = r"\b(?:fits?|go|get|through|squeeze|pack|slip|stash|big|large|small|carry|take)\b"
#: Each unit's spellings, and its size in metres, litres or degrees.
_LENGTHS = {
    r"mm|millimet(?:er|re)s?": 0.001,
    r"cms?|centimet(?:er|re)s?": 0.01,
    r"m|met(?:er|re)s?": 1.0,
    r'inch(?:es)?|"|in(?!\s+(?:a|an|the|it|this|my|there|here|total)\b)': 0.0254,
    r"ft|feet|foot": 0.3048,
    r"yards?": 0.9144,
}
_VOLUMES = {
    r"ml|millilit(?:er|re)s?|cc": 0.001,
    r"cl": 0.01,
    r"l|lit(?:er|re)s?": 1.0,
    r"(?:fl\.? ?|fluid )?(?:oz|ounces?)": 0.02957,
    r"pints?": 0.473,
    r"quarts?": 0.946,
    r"gal|gallons?": 3.785,
}
_ANGLES = {r"°(?!\s*[cf]\b)|deg(?:rees?)?(?!\s*(?:[cf]|celsius|fahrenheit)\b)": 1.0}
_COUNTS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NAMED = {"half an?": 0.5, "an?": 1.0} | {word: n for n, word in enumerate(_COUNTS, 1)}
_DIGITS = r"\d{1,3}(?:,\d{3}){1,2}(?!\d)|\d{1,9}(?:[.,]\d{1,6})?|\.\d{1,6}"
_BY = r"\s?(?:x|\u00d7|by)\s?"
_MOST_QUANTITIES = 4


def fits(size: Sequence[float], space: Sequence[float]) -> bool:
    """Whether a box goes into another, or through an opening, turned by right angles."""
    return all(own <= room for own, room in zip(sorted(size), sorted(space), strict=False))


def comparisons(question: str, measured: Measurements) -> list[str]:
    """A line for each length, everyday space, volume and angle that the question names."""
    question = question.lower()
    lines = list(_against_size(question, measured.size_m)) if measured.size_m else []
    for units, name, value, words in (
        (_VOLUMES, "capacity", measured.capacity_l, volume_words),
        (_ANGLES, "tipping angle", measured.tipping_degrees, "{:g} degrees".format),
    ):
        if value is not None:
            asked = _quantities(question, units)
            lines += [f"{words(each)}: {name} {_than(value, each)}" for each in asked]
    return [f"Against {line}" for line in dict.fromkeys(lines)][:_MOST_QUANTITIES]


def _against_size(question: str, size: Sequence[float]) -> Iterator[str]:
    lengths = list(_quantities(question, _LENGTHS))
    is_box = len(lengths) == 3 and len(re.findall(rf"{_BY}\d", question)) == 2
    spaces = {"space": lengths} if is_box else {}
    if not lengths and re.search(_ABOUT_FIT, question):
        named = (n for n, (words, _) in SPACES.items() if re.search(rf"\b(?:{words})\b", question))
        spaces = {name: SPACES[name][1] for name in named}
    for name, sides in spaces.items():
        yield f"a {name}, {box_words(sides, size)}: {'fits' if fits(size, sides) else 'too big'}"
    for metres in () if spaces else lengths:
        sides = (f"{n} {_than(side, metres)}" for n, side in zip(SIDE_NOUNS, size, strict=True))
        yield f"{length_words(metres, size)}: {', '.join(sides)}"


def _than(own: float, asked: float) -> str:
    return "equal" if abs(own - asked) <= 0.002 * asked else "more" if own > asked else "less"


def _quantities(text: str, units: dict[str, float]) -> Iterator[float]:
    """Such as "30cm", "half a litre", each of "40 x 30 x 20 cm", and "5 ft 6 in" as one."""
    number = rf"(?:(?:{_DIGITS}){_BY}){{0,2}}(?:{_DIGITS})[\s-]?|(?:{'|'.join(_NAMED)})[\s-]"
    inches = r"(?:(?:(?<=ft)|(?<=feet)|(?<=foot))\s(\d\d?)\s?(?:inch(?:es)?|in\b|\"))?"
    pattern = rf"(?<![\w.,/])({number})({'|'.join(units)})(?!\w){inches}"
    for found in re.finditer(pattern, text):
        scale = next(size for unit, size in units.items() if re.fullmatch(unit, found[2]))
        for written in re.split(_BY, found[1].strip().rstrip("-")) if found[1][0] < "a" else ():
            digits = re.sub(r",(?=\d{3}(?!\d))", "", written).replace(",", ".")
            yield scale * float(digits) + 0.0254 * int(found[3] or 0)
        for word, count in _NAMED.items():
            if re.fullmatch(word, found[1][:-1]):
                yield scale * count
