"""Bottles, tins, boxes and other things that goods come in."""

import math

import numpy as np

from ...shapes.modelling import SIDES, around, cells
from .fittings import loop_handle
from .sketch import Sketch, builds


def _cap(s: Sketch, r: float, z: tuple[float, float]) -> None:
    with s.part("lid", "revolute"):
        s.lathe([r, r, r * 0.9, 0], [z[0], z[1] - r * 0.08, z[1], z[1]], s.plastic())


@builds("bottle", weight=5)
@builds("spray bottle", style="spray")
def bottle(s: Sketch, style: str = "") -> None:
    style = style or s.pick(
        "drink", "drink", "wine", "wine", "detergent", "squeeze", "squeeze", "pills"
    )
    body, shoulder, neck, r, depth = {
        "drink": (s.u(3, 5), s.u(0.8, 2.2), s.u(0.2, 0.5), s.u(0.33, 0.5), 1),
        "wine": (s.u(3.6, 5.2), s.u(0.7, 2), s.u(1.3, 2.4), s.u(0.3, 0.4), 1),
        "detergent": (s.u(1.8, 3), s.u(0.6, 1.3), 0.15, s.u(0.25, 0.4), s.u(0.5, 0.7)),
        "squeeze": (s.u(2.6, 4.4), s.u(0.3, 1.2), 0.1, s.u(0.3, 0.5), s.u(0.5, 0.8)),
        "pills": (s.u(2.3, 4.5), s.u(0.3, 0.6), 0.1, s.u(0.5, 0.75), 1),
        "spray": (s.u(2, 3), s.u(1.2, 2), 0.3, 0.3, s.u(0.5, 0.9)),
    }[style]
    paint = (
        s.hsv(s.u(0, 0.4), s.u(0.5, 1), s.u(0.1, 0.5))
        if style == "wine" and s.p(0.6)
        else s.pick(s.plastic, s.plastic, s.glass)()
    )
    power = s.pick(1, 0.6, 0.4) if depth < 1 else s.pick(1, 1, 1, 1, 0.5)
    waist, top = s.pick(1, 1, s.u(0.85, 1.05)), body + shoulder + neck
    with s.at(scale=(1, depth, 1)):
        s.lathe([0, 0.85, 1, 1], [0, 0, 0.15, body * 0.2], paint, power)
        s.lathe(
            [1, waist, 1],
            [body * 0.2, body * 0.55, body * 0.85],
            s.print() if s.p(0.75) else paint,
            power,
        )
        s.lathe(
            [1, 1, 0.85 + r * 0.15, 0.45 + r * 0.55, r, r],
            [
                body * 0.85,
                body,
                body + shoulder * 0.35,
                body + shoulder * 0.7,
                body + shoulder,
                top,
            ],
            paint,
            power,
        )
    if style == "spray":
        head = s.plastic()
        s.disc(0.35, (top - 0.2, top + 0.4), head)
        s.soft((-1.2, 0.6), 0.5, (top + 0.35, top + 0.95), head)
        s.tube([(-0.55, 0, top + 0.4), (-0.95, 0, top - 0.5)], 0.1, head)
    elif style != "wine" or s.p(0.6):
        _cap(s, r * 1.1, (top - 0.1, top + s.u(0.25, 0.7)))
    if style == "detergent":
        loop_handle(s, 0.6, body + shoulder * 0.15, 0.5, shoulder * 1.3, 0.11, paint)
    s.tip(0.08)


@builds("can", weight=2)
def can(s: Sketch) -> None:
    h, metal = s.pick(s.u(3.3, 4.6), s.u(2.2, 3.2), s.u(0.8, 2.6)), s.grey(0.5, 0.9)
    neck, drop = (0.83, 0.3) if h > 3.3 else (1.03, 0.05)
    with s.at(scale=(1, 1 if h > 2.2 or s.p(0.7) else 0.6, 1)):
        s.lathe([1, 1], [drop / 2, h - drop], s.print() if s.p(0.85) else metal)
        s.lathe([0, neck * 0.9, neck, 1], [0.1, 0.06, 0, drop / 2], metal)
        s.lathe([1, neck, neck * 0.94, 0], [h - drop, h, h - 0.08, h - 0.08], metal)
    s.tip(0.1)


@builds("jar")
def jar(s: Sketch) -> None:
    h, neck, power = s.u(1.6, 3.2), s.u(0.68, 0.95), s.pick(1, 1, 1, 0.5)
    s.shell(
        [0.85, 1, 1, neck, neck],
        [0, 0.15, h * 0.8, h * 0.93, h],
        s.pick(0, 0, 0.05),
        s.pick(s.glass, s.plastic, s.print)(),
        power,
    )
    _cap(s, neck + 0.05, (h - 0.1, h + s.u(0.15, 0.4)))


@builds("box", weight=5)
def box(s: Sketch) -> None:
    if s.p(0.5):
        s.soft(1, s.u(0.2, 0.75), s.u(0.7, 1.7), s.print(), s.pick(0, 0, 0.06))
        return s.tip(0.35)
    w, d, h = s.u(1, 1.7), s.u(0.8, 1.1), s.u(0.45, 1.2)
    style = s.pick("taped", "taped", "taped", "open", "lidded")
    card = s.hsv(s.u(0.07, 0.11), s.u(0.3, 0.55), s.u(0.5, 0.85)) if s.p(0.75) else s.plastic()
    if style == "taped":
        s.box(w, d, (0, h), card)
        outline = ((-1, h * 0.7), (-1, h), (1, h), (1, h * 0.7))
        s.sheet([[(x * w / 2, y, z) for y in (-0.06, 0.06)] for x, z in outline], s.near(card))
        s.box(
            around(w * s.u(-0.2, 0.2), 0.3),
            around(-d / 2, 0.002),
            around(h / 2, 0.2),
            s.pick(s.white(), s.print(), card),
        )
        return
    s.tray(w, d, (0, h), s.pick(0, 0.015), card)
    if style == "lidded":
        with s.part("lid", s.pick("fixed", "revolute")):
            s.tray(w + 0.04, d + 0.04, (h + 0.02, h - s.u(0.06, 0.2)), 0, s.near(card))
        return
    for turn, length, offset in ((0, w, d), (180, w, d), (90, d, w), (270, d, w)):
        with s.at(rz=turn), s.at(y=offset / 2, z=h, rx=s.u(-40, 100)):
            s.box(length, (0, d * 0.45), 0.005, card)


@builds("carton")
def carton(s: Sketch) -> None:
    d, h, paint = s.u(0.65, 1), s.u(1.5, 2.8), s.print()
    rise = s.pick(0.02, s.u(0.3, 0.5), s.u(0.3, 0.5))
    s.prism([(-0.5, 0), (0.5, 0), (0.5, h), (0, h + rise), (-0.5, h)], d, paint)
    if rise > 0.1:
        s.box(0.03, d, (h + rise, h + rise + 0.15), paint)
    if s.p(0.5):
        with s.at(0.25, z=h + rise / 2, ry=math.degrees(math.atan(rise * 2))):
            _cap(s, 0.14, (0, 0.12))


@builds("crate")
def crate(s: Sketch) -> None:
    closed, paint, bar = s.p(0.5), s.pick(s.wood, s.wood, s.plastic)(), s.u(0.07, 0.13)
    w, h, slats = (
        (s.pick(1, s.u(1, 1.6)), s.u(0.8, 1.05), 0)
        if closed
        else (s.u(1.1, 1.6), s.u(0.4, 0.9), s.n(2, 4))
    )
    s.box(w - 0.05, 0.95, (0, h if closed else 0.03), paint)
    trim, braced = s.near(paint), s.p(0.5)
    for turn, length, offset in ((0, w, 1), (180, w, 1), (90, 1, w), (270, 1, w)):
        with s.at(rz=turn), s.at(y=offset / 2):
            s.frame(length, 0.05, (0, h), bar, trim)
            for z in cells((0, h), slats, 0.025):
                s.box(length, 0.02, z, paint)
            if closed and braced:
                s.tube(
                    [(bar - length / 2, 0, bar), (length / 2 - bar, 0, h - bar)], bar / 2.5, trim
                )


@builds("barrel")
def barrel(s: Sketch) -> None:
    h, bulge = s.u(2.4, 3.3), s.pick(0, s.u(0.12, 0.3), s.u(0.12, 0.3))
    paint = s.wood() if bulge else s.plastic()
    t = np.linspace(0, 1, 9)
    s.lathe(
        [0, 0.94, *(1 + bulge * np.sin(np.pi * t)), 0.94, 0],
        [0.08, 0.08, *(t * h), h - 0.08, h - 0.08],
        paint,
    )
    hoop = s.grey(0.1, 0.6) if bulge else paint
    for k in (0.04, 0.32, 0.68, 0.96):
        r = 1.02 + bulge * math.sin(math.pi * k)
        s.lathe([r, r + 0.03, r], [k * h - 0.08, k * h, k * h + 0.08], hoop)
    s.tip(0.1)


@builds("pallet")
def pallet(s: Sketch) -> None:
    d, paint, blocks = s.u(0.8, 1.2), s.pick(s.wood, s.wood, s.finish)(), s.p(0.5)
    for y in cells(d, s.n(5, 8), s.u(0.008, 0.03)):
        s.box(1.2, y, (0.12, 0.143), paint)
    for k in (-1, 0, 1):
        y = around(k * (d / 2 - 0.05), 0.1)
        s.box(1.2, y, (0, 0.022), paint)
        for x in (-0.55, 0, 0.55) if blocks else ():
            s.box(around(x, 0.1), y, (0.02, 0.1), paint)
        s.box(around(k * 0.55, 0.09), d, (0.1 if blocks else 0.02, 0.12), paint)


@builds("book")
def book(s: Sketch) -> None:
    w, t, cover = s.u(0.62, 0.82), s.u(0.05, 0.25), s.pick(s.print, s.fabric)()
    s.box((0.01, w - 0.02), t - 0.02, 0.96, s.white())
    s.box((0, 0.015), t, 1, cover)
    for j in SIDES:
        s.box((0, w), around(j * t / 2, 0.012), 1, cover)
    s.tip(0.6)
