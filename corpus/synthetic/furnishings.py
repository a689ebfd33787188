"""Lights, textiles and what hangs on walls."""

import math

from ...shapes.modelling import SIDES, around, steps
from .fittings import pedestal
from .sketch import Sketch, builds


def _shade(s: Sketch, r: float) -> None:
    """It hangs from z = 0."""
    paint, h = s.pick(s.white, s.fabric)(), r * s.u(0.8, 1.6)
    style = s.pick("drum", "drum", "dome", "globe")
    if style == "drum":
        s.lathe([r, r * s.u(0.4, 1)], [-h, 0], paint, s.pick(1, 1, 1, 0.1))
    elif style == "dome":
        s.lathe([r, r * 0.88, r * 0.55, 0], [-h, -h * 0.55, -h * 0.18, 0], paint)
    else:
        s.soft(2 * r, 2 * r, (-1.8 * r, 0), paint, 1)
    s.soft(r * 0.4, r * 0.4, (-r * 0.8, -r * 0.2), s.white(), 1)


@builds("lamp", weight=2)
def lamp(s: Sketch) -> None:
    paint, style, r = s.finish(), s.pick("floor", "table", "urn", "desk"), s.u(0.13, 0.24)
    h = s.u(1.3, 1.8) if style == "floor" else s.u(0.42, 0.7)
    if style == "desk":
        s.disc(0.09, (0, 0.025), paint)
        s.tube([(0, 0, 0), (-s.u(0, 0.15), 0, h * 0.6), (0.18, 0, h)], 0.01, paint)
        with s.at(0.18, z=h, ry=-s.u(10, 50)):
            return _shade(s, 0.08)
    if style == "urn":
        s.lathe(
            [0, 0.06, s.u(0.07, 0.12), 0.03, 0.012], [0, 0, h * 0.22, h * 0.5, h * 0.8], s.plastic()
        )
    else:
        pedestal(s, r * 0.65, h * 0.92, paint)
    with s.at(z=h):
        _shade(s, r if style == "floor" else h * s.u(0.22, 0.35))


@builds("ceiling light")
def ceiling_light(s: Sketch) -> None:
    paint, drop = s.casing(), s.pick(0.02, s.u(0.15, 0.9), s.u(0.15, 0.9))
    s.disc(s.u(0.04, 0.08), 0.03, paint)
    if drop < 0.1:
        return s.lathe(
            [0, 0.2, 0.2, 0.15, 0],
            [0, 0, -0.03, -0.08, -s.u(0.08, 0.14)],
            s.white(),
            s.pick(1, 1, 0.2),
        )
    s.tube([(0, 0, 0), (0, 0, -drop)], 0.006, paint)
    with s.at(z=-drop):
        _shade(s, s.u(0.1, 0.28))


@builds("curtain")
def curtain(s: Sketch) -> None:
    w, h, paint, fold, deep = s.u(1, 2.4), s.u(1.3, 2.5), s.fabric(), s.u(25, 50), s.u(0.02, 0.07)
    gather = s.pick(1, s.u(0.3, 0.7))
    cover = s.pick(1, s.u(0.4, 0.8)) * w / 2
    for i in SIDES:
        s.sheet(
            [
                [
                    (i * (w / 2 - x * k), deep * math.sin(x * fold), z * h)
                    for x in steps(0, cover, 40)
                ]
                for z, k in ((0, gather), (0.4, gather), (0.7, (1 + gather) / 2), (1, 1))
            ],
            paint,
        )
    s.tube([(-w / 2 - 0.1, 0, h), (w / 2 + 0.1, 0, h)], 0.015, s.finish())


@builds("rug")
def rug(s: Sketch) -> None:
    with s.at(scale=(s.pick(1, s.u(1.2, 2), s.u(1.2, 2)), 1, 1)):
        s.disc(1, s.u(0.004, 0.03), s.fabric()._replace(printed=s.p(0.7)), s.pick(0.02, 0.02, 1))


@builds("picture frame", mirror=False)
@builds("mirror", mirror=True)
def framed(s: Sketch, mirror: bool) -> None:
    h, bar, t = s.u(0.65, 2.4 if mirror else 1.5), s.u(0.03, 0.12), s.u(0.025, 0.07)
    paint = s.finish()
    face = s.glass() if mirror else s.print()
    if mirror and s.p(0.4):
        with s.at(rx=90, scale=(1, max(1, h * 0.7), 1)):
            s.disc(0.5, 0.01, face)
            return s.lathe([0.5, 0.5, 0.5 + bar, 0.5 + bar, 0.5], [0, t, t, 0, 0], paint)
    s.frame(1, t, h, bar, paint)
    s.box(1 - bar, (0, 0.01), h - bar, face)
    if s.p(0.2):
        s.tube([(0, 0.01, h * 0.2), (0, h * 0.4, -h * 0.42)], 0.025, paint)
        s.turn(rx=-12)


@builds("clock")
def clock(s: Sketch) -> None:
    t, paint, ink = s.u(0.1, 0.35), s.finish(), s.dark()
    with s.at(rx=90):
        power = s.pick(1, 1, 1, 0.2)
        s.lathe([0, 1, 1, 0.9, 0.9], [0, 0, t, t, t * 0.6], paint, power)
        s.lathe([0, 0.9], [t * 0.6] * 2, s.white(), power)
        marks = [(30.0 * k, (0.7, 0.85)) for k in range(12)]
        for turn, x in [*marks, (s.u(0, 360), (0, 0.5)), (s.u(0, 360), (0, 0.75))]:
            with s.at(rz=turn):
                s.box(x, 0.05, around(t * 0.7, 0.01), ink)


@builds("pillow")
def pillow(s: Sketch) -> None:
    w, t, paint = s.pick(1, s.u(1.2, 1.7)), s.u(0.2, 0.45), s.fabric()._replace(printed=s.p(0.3))
    for j in SIDES:
        s.sheet(
            [
                [
                    (
                        w * x * (0.93 + 0.07 * z * z),
                        j * t * ((1 - x * x) * (1 - z * z)) ** 0.45,
                        z * (0.93 + 0.07 * x * x),
                    )
                    for x in steps(-1, 1, 11)
                ]
                for z in steps(-1, 1, 11)
            ],
            paint,
        )
    s.tip(0.7)


@builds("coat rack")
def coat_rack(s: Sketch) -> None:
    paint, count, reach = s.finish(), s.n(3, 6), s.u(0.12, 0.25)
    pedestal(s, s.u(0.18, 0.28), 1.75, paint, s.pick(0, 3, 4))
    for z in (1.62, 1.3)[: s.n(1, 2)]:
        for k in range(count):
            with s.at(z=z, rz=360 * k / count + z * 100):
                s.tube([(0, 0, 0), (reach * 0.7, 0, 0.03), (reach, 0, 0.14)], 0.012, paint)
