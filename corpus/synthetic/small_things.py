"""Hand tools, cutlery, fruit and toys. Long things are drawn along Z, flat in Y."""

import numpy as np

from ...shapes.modelling import SIDES, Paint, arc, around, cells
from .sketch import Sketch, builds


def _grip(s: Sketch, length: float, r: float, paint: Paint, flat: float = 1) -> None:
    with s.at(scale=(1, flat, 1)):
        s.lathe(
            [0, r * 0.8, r, r * s.u(0.75, 1.1), r * s.u(0.6, 1), 0],
            np.multiply([0, 0, 0.1, 0.55, 1, 1], length),
            paint,
        )


@builds("hammer")
def hammer(s: Sketch) -> None:
    r, reach, metal = s.u(0.045, 0.075), s.u(0.15, 0.23), s.grey(0.1, 0.7)
    style = s.pick("claw", "claw", "peen", "mallet")
    _grip(s, 1, s.u(0.035, 0.055), s.pick(s.wood, s.plastic)(), 0.8)
    if style == "mallet":
        s.soft(reach * 2, r * 2.6, around(1, r * 2.6), s.finish(), s.pick(0, 0.3))
    elif style == "peen":
        s.prism(
            [(-reach, 1 - r), (0.05, 1 - r), (reach, 1), (0.05, 1 + r), (-reach, 1 + r)],
            r * 2,
            metal,
        )
    else:
        s.tube(
            [
                (-reach, 0, 1),
                (-reach * 0.6, 0, 1),
                (-reach * 0.4, 0, 1),
                (0, 0, 1),
                (reach * 0.6, 0, 0.98),
                (reach * 1.1, 0, 0.9),
            ],
            [r, r, r * 0.65, r, r * 0.6, 0.01],
            metal,
        )
    s.tip(0.7)


@builds("screwdriver")
def screwdriver(s: Sketch) -> None:
    _grip(s, s.u(0.35, 0.55), s.u(0.05, 0.08), s.plastic())
    s.lathe([0.014, 0.014, 0.02, 0.003], [0.3, 0.92, 0.95, 1], s.grey())
    s.tip(0.7)


@builds("wrench")
def wrench(s: Sketch) -> None:
    r, t, metal = s.u(0.06, 0.1), s.u(0.025, 0.045), s.grey()
    s.box(r * s.u(0.9, 1.3), t, (r, 1 - r), metal)
    for z, start, stop in ((1, 135, 405), (0, *s.pick((0, 360), (-45, 225))))[: s.pick(1, 2, 2)]:
        with s.at(scale=(1, t / (r * 0.8), 1)):
            s.tube(arc(r, r, start, stop, z=z), r * 0.42, metal)
    s.tip(0.75)


@builds("knife")
def knife(s: Sketch) -> None:
    grip, w, metal = s.u(0.33, 0.48), s.u(0.06, 0.17), s.grey(0.5, 0.9)
    _grip(s, grip, s.u(0.032, 0.05), s.pick(metal, s.dark(), s.wood(), s.plastic()), 0.6)
    s.prism(
        [
            (-0.03, grip),
            (w - 0.03, grip),
            (w - 0.03, 0.72),
            (w * 0.6 - 0.03, 0.9),
            (s.u(-0.03, 0.01), 1),
            (-0.03, 0.85),
        ],
        0.008,
        metal,
    )
    s.tip(0.75)


@builds("fork", head="tines")
@builds("spoon", head="bowl")
@builds("spatula", head="blade")
def utensil(s: Sketch, head: str) -> None:
    paint, w, neck = s.pick(s.grey, s.grey, s.plastic, s.wood)(), s.u(0.06, 0.085), s.u(0.64, 0.75)
    _grip(s, neck + 0.02, s.u(0.025, 0.042), s.pick(paint, s.near(paint)), s.u(0.25, 0.6))
    with s.at(z=neck, rx=s.u(0, 20)):
        length = 1 - neck
        if head == "bowl":
            with s.at(z=length / 2, rx=90, scale=(w * 1.35, length / 2, s.u(0.025, 0.06))):
                s.shell([0.3, 0.7, 1], [-1, -0.7, 0], 0.05, paint)
        else:
            w *= 1 if head == "tines" else 1.6
            s.prism(
                [
                    (-0.02, 0),
                    (0.02, 0),
                    (w, length * 0.25),
                    (w, length * 0.4),
                    (-w, length * 0.4),
                    (-w, length * 0.25),
                ],
                0.01,
                paint,
            )
            for x in cells(2 * w, s.n(3, 4), 0.01 if head == "tines" else s.pick(0, 0.007)):
                s.box(x, 0.01, (length * 0.4, length), paint)
            if head == "blade":
                s.box(2 * w, 0.01, (length, length + 0.03), paint)
    s.tip(0.75)


@builds("pen")
def pen(s: Sketch) -> None:
    r, trim = s.u(0.028, 0.06), s.plastic()
    s.lathe([0, r * 0.3, r, r, 0], [0, 0.03, 0.13, 1, 1], s.plastic())
    s.disc(r * 1.15, (s.u(0.65, 0.85), 1.01), trim)
    s.box((r * 1.2, r * 1.6), 0.018, (0.68, 0.97), trim)
    s.tip(0.75)


@builds("drill")
def drill(s: Sketch) -> None:
    paint, dark, h, r = s.bright(), s.dark(), s.u(0.65, 0.9), s.u(0.12, 0.16)
    s.soft((-0.45, 0.35), 2 * r, around(h, 2.2 * r), paint, 0.6)
    s.tube([(-0.4, 0, h), (-0.58, 0, h), (-0.65, 0, h)], [0.1, 0.09, 0.04], dark)
    s.tube([(-0.6, 0, h), (-s.u(0.66, 0.95), 0, h)], 0.015, s.grey())
    s.tube([(0.08, 0, h), (s.u(0.1, 0.25), 0, 0.1)], 0.09, s.pick(paint, dark))
    s.box((-0.1, 0), 0.06, (h - 0.3, h - r), dark)
    if s.p(0.8):
        s.soft((-0.17, 0.33), 0.32, (0, s.u(0.14, 0.24)), dark, 0.25)
    s.tip(0.4)


@builds("ball")
def ball(s: Sketch) -> None:
    s.soft(1, 1, 1, s.pick(s.plastic, s.print)(), 1)


@builds("apple")
def apple(s: Sketch) -> None:
    t = np.linspace(0, np.pi, 15)
    heights = -np.cos(t) * (1 - 0.28 * np.cos(t) ** 12) * s.u(0.88, 1.05)
    s.lathe(
        np.sin(t) * (1 - s.u(0.05, 0.15) * np.cos(t)),
        heights,
        s.hsv(s.pick(s.u(0, 0.04), s.u(0, 0.28)), s.u(0.65, 0.95), s.u(0.5, 0.9)),
    )
    s.tube([(0, 0, 0.65), (0.08, 0, s.u(0.95, 1.25))], 0.035, s.wood())


@builds("banana")
def banana(s: Sketch) -> None:
    bend = s.u(30, 65)
    s.tube(
        arc(1, 1, 270 - bend, 270 + bend),
        np.multiply(
            [0.2, 0.7, 0.95, 1, 1, 1, 1, 0.95, 0.7, 0.28, 0.25], bend * s.u(0.003, 0.004)
        ).tolist(),
        s.hsv(s.u(0.12, 0.18), s.u(0.6, 0.95), s.u(0.75, 1)),
    )
    s.tip(0.7)


@builds("dice")
def dice(s: Sketch) -> None:
    paint = s.pick(s.white, s.plastic)()
    ink = s.dark() if sum(paint.rgb) > 1.5 else s.white()
    s.soft(2, 2, 2, paint, s.u(0.08, 0.35))
    pairs = [(0.5, 0.5), (0.5, -0.5), (0.5, 0.0)]
    for count, (rx, ry) in enumerate(((0, 0), (90, 0), (0, 90), (0, 270), (270, 0), (180, 0)), 1):
        for x, y in [(i * a, i * b) for a, b in pairs[: count // 2] for i in SIDES] + [(0, 0)] * (
            count % 2
        ):
            with s.at(rx=rx, ry=ry), s.at(x, y, 1):
                s.lathe([0, 0.19], [0, 0], ink)


@builds("sponge")
def sponge(s: Sketch) -> None:
    w, h, power = s.u(1.3, 1.8), s.u(0.3, 0.55), s.pick(0, 0.15, 0.35)
    s.soft(w, 1, (0, h), s.bright(), power)
    if s.p(0.7):
        s.soft(w, 1, (h * 0.9, h + 0.1), s.pick(s.leaf, s.plastic)(), power)
