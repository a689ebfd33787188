"""Street furniture and buildings."""

import math

from ...shapes.modelling import CORNERS, SIDES, arc, around, cells, steps
from .fittings import legs
from .sketch import Sketch, builds


@builds("fence")
def fence(s: Sketch) -> None:
    w, h, paint, t = s.u(1.5, 4), s.u(0.8, 1.7), s.finish(), s.u(0.06, 0.14)
    for x in steps(-w / 2, w / 2, s.n(2, 3)):
        s.box(around(x, t), t, (0, h * 1.05), paint)
    for z in steps(h * 0.25, h * 0.8, s.n(2, 3)):
        s.box(w, 0.04, around(z, t), paint)
    half, point = s.u(0.012, 0.07), s.pick(0, 0.08)
    for x in steps(-w / 2, w / 2, int(w / s.u(0.15, 0.25))) if s.p(0.7) else ():
        s.prism(
            [(x - half, 0.05), (x + half, 0.05), (x + half, h), (x, h + point), (x - half, h)],
            (-0.04, -0.02),
            paint,
        )


@builds("sign")
def sign(s: Sketch) -> None:
    h, r, pole = s.u(1, 2.6), s.u(0.28, 0.5), s.pick(s.grey, s.wood)()
    face, sides = s.pick(s.print, s.finish)(), s.pick(0, 0, 3, 4, 8, 20)
    if sides:
        angles = [2 * math.pi * (k + 0.5 * (sides == 8)) / sides for k in range(sides)]
        s.prism([(r * math.sin(a), h + r * math.cos(a)) for a in angles], (-0.05, -0.03), face)
    else:
        s.box(r * s.u(2, 3.5), (-0.07, -0.03), around(h, r * s.u(0.8, 2.2)), face)
    for x in (0,) if sides or s.p(0.6) else (-r * 0.9, r * 0.9):
        s.tube([(x, 0, 0), (x, 0, h + r * 0.4)], 0.035, pole)


@builds("street lamp")
def street_lamp(s: Sketch) -> None:
    h, r, paint, reach = s.u(3, 7), s.u(0.04, 0.09), s.grey(0.05, 0.7), s.u(0.5, 1.6)
    s.lathe([r * 2.6, r * 2, r * 1.2, r * 0.8], [0, s.u(0.2, 0.8), 0.9, h], paint)
    arms = s.pick((), (1,), (1,), SIDES)
    for i in arms:
        s.tube(arc(i * reach, reach * 0.4, 180, 90, i * reach, h), r * 0.7, paint)
        s.soft(
            around(i * (reach + 0.2), 0.65), 0.28, around(h + reach * 0.4 - 0.04, 0.16), paint, 0.5
        )
    if not arms:
        with s.at(z=h):
            power = s.pick(1, 0.1)
            s.lathe([0, 0.12, 0.22], [0, 0, 0.45], s.white(), power)
            s.lathe([0.28, 0.05, 0], [0.45, 0.62, 0.75], paint, power)


@builds("traffic cone")
def traffic_cone(s: Sketch) -> None:
    h, paint = s.u(3.3, 5.5), s.hsv(s.u(0.01, 0.1), s.u(0.75, 1), s.u(0.75, 1))
    s.disc(s.u(1.2, 1.5), (-s.u(0.1, 0.25), 0), s.pick(paint, s.dark()), s.pick(0.1, 0.1, 0.4))
    stripe = s.pick(paint, s.white(), s.white())
    for k, (a, b) in enumerate(cells((0, 1), s.pick(3, 5))):
        s.lathe([1 - 0.82 * a, 1 - 0.82 * b], [a * h, b * h], stripe if k % 2 else paint)


@builds("barrier")
def barrier(s: Sketch) -> None:
    w, h, paint = s.u(1.3, 3.5), s.u(0.75, 1.1), s.pick(s.grey, s.bright)()
    if s.p(0.5):
        foot, top = s.u(0.25, 0.4), s.u(0.06, 0.12)
        half = [(foot, 0), (foot, 0.1), (top * 1.5, h * 0.35), (top, h)]
        return s.prism(half + [(-x, z) for x, z in half[::-1]], w, paint)
    stripes, post = (s.white(), s.hsv(s.u(0, 0.15), 0.9, 0.9)), s.casing()
    for z in (h - 0.1, h * 0.5)[: s.n(1, 2)]:
        for k, x in enumerate(cells(w, 7)):
            s.box(x, 0.03, around(z, 0.2), stripes[k % 2])
    for i, j in CORNERS:
        s.tube([(i * w * 0.42, j * 0.28, 0), (i * w * 0.42, 0, h)], 0.03, post)


def _wheels(s: Sketch, w: float, ys: tuple[float, ...], r: float) -> None:
    paint = s.pick(s.dark, s.wood)()
    for i in SIDES:
        for y in ys:
            s.tube([(i * w / 2, y, r), (i * (w / 2 + 0.05), y, r)], r, paint)


@builds("dumpster")
def dumpster(s: Sketch) -> None:
    w, h, slope, paint = s.u(1.3, 2.1), s.u(1, 1.25), s.u(0, 0.25), s.pick(s.leaf, s.plastic)()
    lid = s.pick(s.dark, s.plastic)()
    with s.at(rz=90):
        s.prism([(-s.u(0.35, 0.55), 0.15), (0.5, 0.15), (0.55, h + slope), (-0.55, h)], w, paint)
    for x in cells(w, s.n(1, 2), 0.01):
        with (
            s.part("lid", "revolute"),
            s.at(z=h + slope / 2, rx=math.degrees(math.atan(slope / 1.1))),
        ):
            s.box(x, 1.16, (0, 0.06), lid)
    for i in SIDES:
        s.box(around(i * (w / 2 + 0.05), 0.1), 0.8, around(h * 0.7, 0.13), paint)
    _wheels(s, w * 0.8, (-0.33, 0.4), 0.08)


@builds("cart")
def cart(s: Sketch) -> None:
    w, d, paint = s.u(0.5, 0.8), s.u(0.8, 1.3), s.finish()
    if s.p(0.4):
        r = s.u(0.22, 0.4)
        s.tray(w, d, (r, r + s.u(0.2, 0.4)), 0.025, paint)
        _wheels(s, w + 0.04, s.pick((0,), (-d * 0.35, d * 0.35)), r)
        for i in SIDES:
            s.tube([(i * w * 0.4, 0, r), (i * w * 0.35, d * 1.2, r + 0.1)], 0.025, paint)
        return
    metal, count = s.grey(), s.n(1, 3)
    for z in steps(0.15, 0.8, count):
        s.tray(w, d, (z, z + 0.05), 0.01, paint)
    if count > 1:
        legs(s, w, d, 0.85, metal, 0.025)
    s.tube(
        [
            (i * w / 2, d / 2, z)
            for i, z in ((-1, 0.15), (-1, 0.95), (-0.9, 1), (0.9, 1), (1, 0.95), (1, 0.15))
        ],
        0.016,
        metal,
    )
    _wheels(s, w * 0.85, (-d * 0.42, d * 0.42), 0.07)


@builds("tent")
def tent(s: Sketch) -> None:
    paint, h, d = s.fabric(), s.u(1, 1.7), s.u(2, 3.2)
    if s.p(0.5):
        outline = ((-1, 0), (-0.48, h * 0.47), (0, h), (0.48, h * 0.47), (1, 0))
        s.sheet([[(x, y, z) for y in (-d / 2, d / 2)] for x, z in outline], paint)
        for j in SIDES:
            s.tube([(0, j * d / 2, 0), (0, j * d / 2, h * 1.08)], 0.025, s.wood())
            if s.p(0.7):
                s.sheet([[(-1, j * d / 2, 0), (1, j * d / 2, 0)], [(0, j * d / 2, h)] * 2], paint)
    else:
        s.lathe(
            s.pick([1.2, 1.05, 0.6, 0], [1.2, 1.2, 0.4, 0]),
            [0, h * 0.45, h * 0.86, h],
            paint,
            s.pick(1, 0.4),
        )


def _facades(s: Sketch, w: float, d: float, floors: int) -> None:
    """Windows on all four walls, with floors 3 high."""
    pane, size, pitch = s.pick(s.glass, s.dark)(), s.u(0.9, 1.8), s.u(2.2, 3.5)
    for turn, length, offset in ((0, w, d), (180, w, d), (90, d, w), (270, d, w)):
        with s.at(rz=turn):
            for a, b in cells(length, max(1, int(length / pitch))):
                for floor in range(floors):
                    s.box(
                        around((a + b) / 2, size),
                        around(offset / 2, 0.12),
                        around(floor * 3 + 1.7, 1.3),
                        pane,
                    )


@builds("house")
def house(s: Sketch) -> None:
    w, d, floors, rise, wall = s.u(5, 8), s.u(6, 11), s.n(1, 2), s.u(1.5, 3.8), s.finish()
    roof = s.fabric()
    h, eave = floors * 3, s.u(0.15, 0.7)
    s.prism([(-w / 2, 0), (w / 2, 0), (w / 2, h), (0, h + rise), (-w / 2, h)], d, wall)
    for i in SIDES:
        x, z = i * (w / 2 + eave), h - eave * rise * 2 / w
        s.prism([(0, h + rise), (x, z), (x, z + 0.2), (0, h + rise + 0.2)], d + 2 * eave, roof)
    _facades(s, w, d, floors)
    with s.part("door", "revolute"):
        s.box(1.1, around(-d / 2 - 0.05, 0.14), (0, 2.1), s.finish())
    if s.p(0.6):
        s.box(around(w / 5, 0.7), around(d / 4, 0.7), (h, h + rise + 0.7), s.near(wall))


@builds("building")
def building(s: Sketch) -> None:
    w, d, floors, wall = s.u(7, 14), s.u(7, 12), s.n(2, 7), s.finish()
    s.box(w, d, (0, floors * 3), wall)
    s.tray(w + 0.3, d + 0.3, (floors * 3, floors * 3 + 0.6), 0.3, s.near(wall))
    s.box(w * s.u(0.2, 0.6), d * s.u(0.2, 0.6), (floors * 3, floors * 3 + s.u(0.8, 3)), s.grey())
    _facades(s, w, d, floors)
