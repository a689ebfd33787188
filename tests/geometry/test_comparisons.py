import pytest
from shapechat.geometry.comparisons import comparisons
from shapechat.geometry.results import Measurements

VASE = Measurements([0.12, 0.09, 0.34], capacity_l=0.35, tipping_degrees=20)
THIRTY = "30 cm: width less, depth less, height more"


@pytest.mark.parametrize(
    ("question", "lines"),
    [
        ("Is it taller than 30cm?", [THIRTY]),
        ('a 12" gap, or a 12-inch shelf', [THIRTY]),
        ("0,3 M or 300 millimetres or .3 m", [THIRTY]),
        ("a 5 ft 6 in man", ["168 cm: width less, depth less, height less"]),
        ("under a metre", ["100 cm: width less, depth less, height less"]),
        ("exactly 34 cm?", ["34 cm: width less, depth less, height equal"]),
        ("a box of 20 x 40x30 cm", ["a space, 40 by 30 by 20 cm: fits"]),
        ("will it go in my back pack", ["a backpack, 46 by 30 by 20 cm: fits"]),
        ("does it fit a pocket", ["a pocket, 16 by 11 by 4 cm: too big"]),
        ("get it through a normal door?", ["a doorway, 200 by 80 cm: fits"]),
        ("half a litre, or 250 ml", ["500 ml: capacity less", "250 ml: capacity more"]),
        ("a 15° slope", ["15 degrees: tipping angle more"]),
        ("Are there 2 in the box?", []),
        ("Is it safe at 200 degrees C, or in a microwave?", []),
        ("an M8 bolt, for my 5 month old", []),
        pytest.param("1" * 100_000 + "x1" * 50_000, [], id="long"),
    ],
)
def test_a_questions_quantities_are_compared(question, lines):
    assert comparisons(question, VASE) == [f"Against {line}" for line in lines]


def test_nothing_is_compared_with_what_is_unknown():
    assert comparisons("Does 1 litre fit in 30 cm at 5 degrees?", Measurements()) == []
