"""An object under construction, with seeded choices of sizes, designs and materials."""

import colorsys
import random
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ...shapes.modelling import Modeller, Paint

T = TypeVar("T")


class Sketch(Modeller):
    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        super().__init__(facets=self.pick(8, 12, 16, 24, 24, 24))

    def tip(self, probability: float) -> None:
        """Sometimes lays the object on its back."""
        if self.p(probability):
            self.turn(rx=-90)

    def u(self, low: float, high: float) -> float:
        return self.random.uniform(low, high)

    def n(self, low: int, high: int) -> int:
        """Both ends included."""
        return self.random.randint(low, high)

    def p(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *options: T) -> T:
        return self.random.choice(options)

    def hsv(self, hue: float, saturation: float, value: float) -> Paint:
        return Paint(colorsys.hsv_to_rgb(hue, saturation, value))

    def wood(self) -> Paint:
        return self.hsv(self.u(0.04, 0.11), self.u(0.25, 0.75), self.u(0.2, 0.9))

    def grey(self, low: float = 0.3, high: float = 0.85) -> Paint:
        return self.hsv(self.u(0, 1), self.u(0, 0.07), self.u(low, high))

    def white(self) -> Paint:
        return self.grey(0.8, 1)

    def dark(self) -> Paint:
        return self.grey(0.03, 0.25)

    def bright(self) -> Paint:
        return self.hsv(self.u(0, 1), self.u(0.45, 1), self.u(0.4, 1))

    def muted(self) -> Paint:
        return self.hsv(self.u(0, 1), self.u(0.05, 0.6), self.u(0.2, 0.9))

    def glass(self) -> Paint:
        return self.hsv(self.u(0.45, 0.62), self.u(0, 0.35), self.u(0.55, 1))

    def leaf(self) -> Paint:
        return self.hsv(self.u(0.2, 0.4), self.u(0.4, 0.9), self.u(0.2, 0.7))

    def plastic(self) -> Paint:
        return self.pick(self.bright, self.bright, self.muted, self.white, self.dark, self.grey)()

    def fabric(self) -> Paint:
        return self.pick(self.muted, self.muted, self.plastic, self.plastic, self.wood)()

    def finish(self) -> Paint:
        """What furniture is made of."""
        return self.pick(self.wood, self.wood, self.wood, self.white, self.grey, self.plastic)()

    def casing(self) -> Paint:
        """What appliances are made of."""
        return self.pick(self.white, self.white, self.grey, self.grey, self.dark, self.plastic)()

    def print(self) -> Paint:
        return self.plastic()._replace(printed=True)

    def near(self, paint: Paint) -> Paint:
        """Mostly the same material, sometimes a shade off, sometimes another."""
        if self.p(0.2):
            return self.finish()
        gain = self.pick(1, self.u(0.8, 1.15))
        red, green, blue = paint.rgb
        return Paint((red * gain, green * gain, blue * gain), paint.printed)


#: For each label, how to draw one, and its turns in each cycle of `generate`.
BUILDERS: dict[str, tuple[Callable[[Sketch], None], int]] = {}


def declare(table: Any, label: str, weight: int = 1, **settings: Any) -> Callable[[Any], Any]:
    """Declare that a function draws `label`. Kinds that vary most have a greater `weight`."""

    def enter(draw: Callable[..., None]) -> Any:
        table[label] = partial(draw, **settings), weight
        return draw

    return enter


builds = partial(declare, BUILDERS)
