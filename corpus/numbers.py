"""Records whose answers are numbers, or follow from them. They alone come from templates."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from ..common.reasoning import Steps
from ..geometry.comparisons import SPACES, fits
from ..geometry.words import (
    SIDE_NOUNS,
    SIDES,
    box_words,
    length_words,
    part_words,
    rounded,
    size_phrase,
    volume_words,
)
from .objects import CorpusObject
from .records import Record

_T = TypeVar("_T")
_LENGTH_UNITS = {
    "cm": 0.01,
    "centimetres": 0.01,
    "mm": 0.001,
    "m": 1,
    "inches": 0.0254,
    "ft": 0.3048,
}
_VOLUME_UNITS = {"ml": 0.001, "litres": 1, "L": 1, "liters": 1, "fl oz": 0.02957, "gallons": 3.785}
_MORE, _LESS = ("wider", "deeper", "taller"), ("narrower", "shallower", "shorter")
_COUNTED, _UPRIGHT = "Each is a part of its own.", "Sizes are taken as it stands."
_TILT, _READ_OFF = "A smaller tilt leaves it standing.", "I read it off."
_ROOM = (
    "Will it fit in a gap {} wide?|My alcove is {} across. Does it go in?",
    "Does it fit on a shelf {} deep?|The ledge is {} front to back, is that enough?",
    "Will it stand under a shelf {} high?|I have {} of clearance. Can it go under upright?",
)


def measurement_records(item: CorpusObject, rng: Generator) -> Iterator[Record]:
    """Those that apply, in a random order."""
    size, measured = item.measurements.size_m, item.measurements
    if size is None:
        yield _without_units(item.size or np.ptp(item.points[:, :3], axis=0).tolist(), rng)
        return
    weights = {_size: 1.0, _side: 2.0, _room: 1.0, _box: 0.7, _space: 2.5, _grasp: 0.5}
    weights |= (
        {_capacity: 5.0 if measured.capacity_l else 0.2} if measured.capacity_l is not None else {}
    )
    weights |= {_tipping: 0.8} if measured.tipping_degrees is not None else {}
    weights |= {_volume: 0.3} if measured.volume_l else {}
    for write in sorted(weights, key=lambda each: rng.exponential() / weights[each]):
        if record := write(item, size, rng):
            yield record


def count_records(item: CorpusObject, rng: Generator) -> Iterator[Record]:
    counts = Counter(item.part_names)
    for name in rng.permutation(sorted(counts)).tolist():
        found, asked = part_words(name, counts[name]), int(rng.integers(1, counts[name] * 2 + 1))
        seen = f"I find {found} on it."
        if rng.random() < 0.65:
            question = "How many {0}s does it have?|number of {0}s?|Count the {0}s.|how many {0}s"
            yield _record(
                _say(question, rng, name),
                (seen, _COUNTED, "That gives the number."),
                f"It has {found}.",
            )
        else:
            question = _say(
                "Does it have more than {}?|Is there more than {} here?",
                rng,
                part_words(name, asked),
            )
            more = counts[name] > asked
            step = f"{counts[name]} is {'' if more else 'not '}more than {asked}."
            yield _record(question, (seen, _COUNTED, step), f"it has {found}.", more)


def _without_units(size: Sequence[float], rng: Generator) -> Record:
    sides = size_phrase(size, False)
    steps = "Its file has no units.", "A real size needs them.", "You can give them."
    if rng.random() < 0.5:
        question = _say("How big is it?|What are its dimensions?|size in cm?|How tall is it?", rng)
        answer = f"It is {sides}, in unknown units. Give them with --units for a real size."
    else:
        space = _pick([name for name in SPACES if len(SPACES[name][1]) == 3], rng)
        question = _say(
            "Is it over {0} cm tall?|Will it fit in a {1}?|Can it hold {0} ml?",
            rng,
            10 * rng.integers(1, 60),
            space,
        )
        answer = "I can't tell without its units. Give them with --units and I can check."
    return _record(question, steps, answer)


def _size(_: CorpusObject, size: Sequence[float], rng: Generator) -> Record:
    if rng.random() < 0.5:
        question = _say(
            "How big is it?|What are its dimensions?|size?|Give me its measurements.", rng
        )
        return _record(
            question,
            ("Its three sides are measured.", _UPRIGHT, _READ_OFF),
            f"It is {size_phrase(size, True)}.",
        )
    axis = int(rng.integers(3))
    question = _say(
        "How {0} is it?|What is its {1}?|{1}?|Tell me the {1}.", rng, SIDES[axis], SIDE_NOUNS[axis]
    )
    length = length_words(size[axis], size)
    return _record(
        question,
        (f"Its {SIDE_NOUNS[axis]} is {length}.", _UPRIGHT, _READ_OFF),
        f"It is {length} {SIDES[axis]}.",
    )


def _side(_: CorpusObject, size: Sequence[float], rng: Generator) -> Record:
    axis, asks_more = _pick([0, 1, 2, 2], rng), rng.random() < 0.55
    (typed, asked), own = _near(size[axis], _LENGTH_UNITS, rng), size[axis]
    forms = (
        "Is it {1} than {0}?|is this {3} {0} {2}|Would you say it is {1} than {0}?|{1} than {0}?"
    )
    bound = _pick(
        ["over", "at least", "more than"] if asks_more else ["under", "at most", "less than"], rng
    )
    question = _say(forms, rng, typed, (_MORE if asks_more else _LESS)[axis], SIDES[axis], bound)
    length = length_words(own, size)
    steps = (
        f"It is {length} {SIDES[axis]}.",
        f"The mark is {length_words(asked, size)}.",
        _compared(own, asked, length, length_words(asked, size)),
    )
    return _record(question, steps, f"it is {length} {SIDES[axis]}.", (own > asked) == asks_more)


def _room(_: CorpusObject, size: Sequence[float], rng: Generator) -> Record:
    axis = int(rng.integers(3))
    (typed, asked), own = _near(size[axis], _LENGTH_UNITS, rng), size[axis]
    length, room = length_words(own, size), length_words(asked, size)
    steps = (
        f"It is {length} {SIDES[axis]}.",
        f"There is {room} of room.",
        _compared(own, asked, length, room),
    )
    answer = (
        f"at {length} it is too {SIDES[axis]}."
        if own > asked
        else f"it fits, at {length} {SIDES[axis]}."
    )
    return _record(_say(_ROOM[axis], rng, typed), steps, answer, own < asked)


def _box(_: CorpusObject, size: Sequence[float], rng: Generator) -> Record:
    scales = rng.uniform(1.1, 1.8, 3) * [_pick([1, 0.5], rng), 1, 1]
    sides = rng.permutation(np.ceil(100 * np.sort(size)[::-1] * scales)) / 100
    typed = _pick([" x ", "x", " by "], rng).join(f"{100 * side:.0f}" for side in sides)
    question = _say(
        "Will it fit in a {} cm box?|can i ship it in a carton of {} cm|"
        "My locker is {} cm. Enough?",
        rng,
        typed,
    )
    return _fitting(question, "space", sides.tolist(), size)


def _space(_: CorpusObject, size: Sequence[float], rng: Generator) -> Record | None:
    """A space near its own size, where that is clearly enough or clearly not."""
    wanted = rng.random() < 0.5
    margin = np.multiply(size, 1.1 if wanted else 0.85).tolist()
    clear = [name for name, (_, sides) in SPACES.items() if fits(margin, sides) == wanted]
    if not clear:
        return None
    name = _pick(sorted(clear, key=lambda n: abs(np.log(SPACES[n][1][0] / max(size))))[:7], rng)
    forms = (
        "Would it fit {} a {}?|does this go {} my {}|Is it small enough to get {} a {}?|"
        "Can I get it {} the {}?"
    )
    question = _say(forms, rng, "in" if len(SPACES[name][1]) == 3 else "through", name)
    return _fitting(question, name, SPACES[name][1], size)


def _fitting(question: str, name: str, sides: Sequence[float], size: Sequence[float]) -> Record:
    own, verdict = box_words(size, size), fits(size, sides)
    outcome = "it fits" if verdict else "it is too big"
    steps = f"It measures {own}.", f"The {name} is {box_words(sides, size)}.", f"So {outcome}."
    return _record(question, steps, f"at {own} {outcome}.", verdict)


def _capacity(item: CorpusObject, _: Sequence[float], rng: Generator) -> Record:
    own = item.measurements.capacity_l or 0
    question = _say(
        "How much does it hold?|What is its capacity?|how much water fits in it|"
        "How many litres does it take?",
        rng,
    )
    if not own:
        return _record(
            question,
            (
                "It has no hollow that is open above.",
                "Holding liquid needs one.",
                "Liquid would run off.",
            ),
            "It holds no liquid as it stands.",
        )
    seen = f"It holds {volume_words(own)} as it stands."
    if rng.random() < 0.4:
        return _record(
            question,
            (seen, "That is its hollow.", "You fill it from above."),
            f"It holds about {volume_words(own)}, to the brim.",
        )
    typed, asked = _near(own, _VOLUME_UNITS, rng)
    question = _say(
        "Can it hold {}?|will {} of water fit in this|Is it big enough for {}?", rng, typed
    )
    steps = (
        seen,
        f"You need {volume_words(asked)}.",
        _compared(own, asked, volume_words(own), volume_words(asked)),
    )
    return _record(question, steps, f"it holds about {volume_words(own)}.", own > asked)


def _tipping(item: CorpusObject, _: Sequence[float], rng: Generator) -> Record | None:
    own = round(item.measurements.tipping_degrees or 0)
    seen, answer = f"It tips at {own} degrees.", f"it falls over at a tilt of {own} degrees."
    if rng.random() < 0.5 and not 12 < own < 25:
        asks_stable = rng.random() < 0.5
        forms = (
            "Is it stable as it stands?|Would it stay up if nudged?"
            if asks_stable
            else "Does it tip over easily?|is it easy to knock over"
        )
        step = "A nudge would not topple it." if own > 12 else "A nudge could topple it."
        return _record(_say(forms, rng), (seen, _TILT, step), answer, (own > 12) == asks_stable)
    if (
        rng.random() < 0.4
        or abs((asked := min(max(round(own * _pick([0.5, 1.5], rng)), 3), 85)) - own) < 2
    ):
        question = _say("At what angle does it tip over?|How far can it tilt?", rng)
        return _record(question, (seen, _TILT, _READ_OFF), answer.capitalize())
    question = _say(
        "Would it stay upright on a {} degree slope?|Can it tilt {}° without falling?", rng, asked
    )
    return _record(
        question, (seen, _TILT, _compared(own, asked, str(own), str(asked))), answer, own > asked
    )


def _grasp(item: CorpusObject, size: Sequence[float], rng: Generator) -> Record | None:
    if item.measured is None:
        return None
    question = _say(
        "Can a parallel gripper grasp it?|Is there a grasp for a two-finger robot gripper?|"
        "can my gripper get hold of it",
        rng,
    )
    if item.grasp_width is None:
        steps = (
            "I find no grasp on it.",
            "A gripper needs two opposed faces in reach.",
            "It cannot close.",
        )
        return _record(question, steps, "I find nowhere that the gripper fits.", False)
    width = length_words(item.grasp_width, size)
    steps = (
        f"Its best grasp is {width} across.",
        "That is within the gripper's opening.",
        "It closes there.",
    )
    return _record(question, steps, f"it can close on a place {width} across.", True)


def _volume(item: CorpusObject, _: Sequence[float], rng: Generator) -> Record:
    volume = volume_words(item.measurements.volume_l or 0)
    question = _say(
        "What is its solid volume?|How much material is in it?|how much would it displace", rng
    )
    return _record(
        question,
        (f"Its solid takes up {volume}.", "Hollows do not count.", _READ_OFF),
        f"Its solid volume is about {volume}.",
    )


def _near(value: float, units: dict[str, float], rng: Generator) -> tuple[str, float]:
    """A quantity clearly over or under `value`: as a user would type it, and its size."""
    asked = max(value, 1e-4) * rng.uniform(1.15, 2.5) ** _pick([1, -1], rng)
    handy = [unit for unit, scale in units.items() if 0.5 < asked / scale < 1000]
    unit = _pick(handy or list(units)[:1], rng)
    number = rounded(asked / units[unit], 2)
    return f"{number} {unit}", float(number) * units[unit]


def _compared(own: float, asked: float, own_words: str, asked_words: str) -> str:
    return f"{own_words} is {'more' if own > asked else 'less'} than {asked_words}."


def _record(
    question: str, steps: Sequence[str], answer: str, verdict: bool | None = None
) -> Record:
    opening = {True: "Yes, ", False: "No, ", None: ""}[None if verdict is None else bool(verdict)]
    return Record(question, Steps(*steps), opening + answer)


def _say(forms: str, rng: Generator, *values: object) -> str:
    return _pick(forms.split("|"), rng).format(*values)


def _pick(choices: Sequence[_T], rng: Generator) -> _T:
    return choices[int(rng.integers(len(choices)))]
