"""Open vessels and tableware."""

import math

import numpy as np

from ...shapes.modelling import SIDES, Paint, arc, around, steps
from .fittings import handle, loop_handle, round_lid
from .sketch import Sketch, builds


def _bowed(
    s: Sketch, foot: float, rim: float, h: float, bulge: float, paint: Paint, power: float = 1
) -> None:
    t = np.linspace(0, 1, 7)
    radii = foot + (rim - foot) * t + bulge * np.sin(np.pi * t)
    s.shell(
        radii.tolist(),
        (t * h).tolist(),
        s.pick(0, 1, 1, 1) * s.u(0.03, 0.1) * min(rim, h),
        paint,
        power,
    )


@builds("mug", weight=2, eared=1, tall=(1.8, 2.8), narrow=0.78)
@builds("cup", eared=0.4, tall=(1.3, 2.7), narrow=0.5)
@builds("drinking glass", eared=0, tall=(2.3, 4.3), narrow=0.7, clear=True)
def cup(
    s: Sketch, eared: float, tall: tuple[float, float], narrow: float, clear: bool = False
) -> None:
    h, foot = s.u(*tall), s.u(narrow, narrow + 0.25)
    paint = s.glass() if clear and s.p(0.7) else s.pick(s.plastic, s.plastic, s.white, s.print)()
    bulge = s.pick(0, s.u(0, 0.15))
    _bowed(s, foot, 1, h, bulge, paint)
    if s.p(eared):
        loop_handle(
            s,
            (foot + 1) / 2 + bulge + 0.06,
            h * 0.53,
            s.u(0.5, 0.8),
            h * s.u(0.5, 0.7),
            s.u(0.07, 0.13),
            paint,
        )
        if eared < 1 and s.p(0.4):
            s.shell([0.8, 1.7], [-0.1, 0.15], 0.05, paint)


@builds("wine glass")
def wine_glass(s: Sketch) -> None:
    stem, foot, paint = s.u(1, 2.6), s.u(0.7, 1), s.pick(s.glass, s.glass, s.plastic)()
    s.lathe([0, foot, 0.12, 0.08, 0.12], [0, 0, 0.18, stem / 2, stem], paint)
    rim = s.u(0.6, 1.2)
    with s.at(z=stem):
        s.shell(
            [0.1, 0.55 * rim, s.u(0.85, 1.15) * rim, rim * 1.1, rim * s.u(0.8, 1.2)],
            np.multiply([0, 0.1, 0.3, 0.55, 1], s.u(1.4, 2.8)).tolist(),
            s.pick(0, 0.04),
            paint,
        )


@builds("bowl")
def bowl(s: Sketch) -> None:
    h, foot = s.u(0.4, 0.95), s.u(0.3, 0.6)
    paint, wall = s.pick(s.plastic, s.plastic, s.white, s.wood, s.print)(), s.pick(0, 0.04, 0.07)
    curve = s.u(1.2, 3)
    s.shell(
        steps(foot, 1, 7),
        [h * t**curve for t in steps(0, 1, 7)],
        wall,
        paint,
        s.pick(1, 1, 1, 1, 0.5),
    )
    if s.p(0.5):
        s.lathe([foot, foot], [-0.07, 0], paint)


@builds("plate")
def plate(s: Sketch) -> None:
    h, well = s.u(0.07, 0.22), s.u(0.5, 0.8)
    s.shell(
        [well, well + 0.1, 1],
        [0, h * s.u(0.4, 0.8), h],
        s.pick(0, 0.025),
        s.pick(s.white, s.plastic, s.print)(),
        s.pick(1, 1, 1, 1, 1, 0.4),
    )


@builds("tray")
def tray(s: Sketch) -> None:
    with s.at(scale=(s.u(1.2, 1.7), 1, 1)):
        _bowed(s, s.u(0.85, 1), 1, s.u(0.08, 0.3), 0, s.finish(), s.u(0.05, 0.35))


@builds("pot")
def pot(s: Sketch) -> None:
    h, paint, grip = s.u(0.8, 1.7), s.casing(), s.casing()
    _bowed(s, s.u(0.8, 1), 1, h, s.u(0, 0.1), paint)
    if s.p(0.25):
        _long_handle(s, h, grip)
    else:
        for i in SIDES:
            with s.at(i, z=h * 0.85, rz=90 * i):
                handle(s, "bow", 0.6, grip, 0.06)
    if s.p(0.6):
        round_lid(s, 1.02, h, s.near(paint))


def _long_handle(s: Sketch, z: float, paint: Paint) -> None:
    length = s.u(1.2, 1.9)
    with s.part("handle"), s.at(scale=(1, s.u(1, 1.9), 1)):
        s.tube(
            [(0.97, 0, z * 0.85), (1.3, 0, z + 0.03), (1 + length, 0, z + s.u(0, 0.4))],
            [0.05, 0.06, 0.08],
            paint,
        )


@builds("frying pan")
def frying_pan(s: Sketch) -> None:
    h = s.u(0.22, 0.45)
    _bowed(s, s.u(0.7, 0.9), 1, h, 0.03, s.pick(s.dark, s.casing)())
    _long_handle(s, h, s.pick(s.dark, s.finish)())


@builds("pitcher")
@builds("kettle", spouted=True)
def pitcher(s: Sketch, spouted: bool = False) -> None:
    h, rim, bulge = s.u(1.2, 2.4) if spouted else s.u(2.2, 3.4), s.u(0.5, 0.85), s.u(0, 0.3)
    paint = s.plastic()
    _bowed(s, 0.9, rim, h, bulge, paint)
    if spouted:
        round_lid(s, rim, h, s.near(paint))
        s.tube(
            [(-0.8, 0, h * 0.4), (-1.25, 0, h * 0.6), (-s.u(1.3, 1.7), 0, h * 0.95)],
            [0.25, 0.16, 0.1],
            paint,
        )
    else:
        s.tube([(-rim * 0.8, 0, h * 0.85), (-rim - 0.2, 0, h)], [0.1, 0.2], paint)
    if spouted and s.p(0.5):
        with s.part("handle"):
            s.tube(arc(rim + 0.1, s.u(0.8, 1.2), 0, 180, z=h * 0.92), 0.08, s.dark())
    else:
        loop_handle(
            s, (0.9 + rim) / 2 + bulge * 0.5, h * 0.55, s.u(0.65, 0.95), h * 0.62, 0.09, paint
        )


@builds("vase")
def vase(s: Sketch) -> None:
    t, neck = np.linspace(0, 1, 17), s.u(0.25, 0.7)
    radii = np.interp(
        t, [0, s.u(0.2, 0.6), s.u(0.72, 0.9), 1], [s.u(0.4, 0.8), 1.1, neck, neck * s.u(1, 1.8)]
    )
    radii[1:-1] = np.convolve(radii, [0.3, 0.4, 0.3], "valid")
    s.shell(
        radii.tolist(),
        (t * s.u(2.2, 5)).tolist(),
        s.pick(0, 0.05),
        s.pick(s.plastic, s.print, s.wood)(),
    )


@builds("bucket")
@builds("basket", woven=True)
def bucket(s: Sketch, woven: bool = False) -> None:
    h = s.u(0.7, 1.5) if woven else s.u(1.6, 2.3)
    paint = s.pick(s.wood, s.finish)() if woven else s.plastic()
    power, stretch = (s.pick(1, 0.3), s.u(1, 1.5)) if woven else (1, 1)
    with s.at(scale=(1, stretch, 1)):
        _bowed(s, s.u(0.68, 0.88), 1, h, s.u(0, 0.12) * woven, paint, power)
        s.lathe([1, 1.06, 1.06, 1], [h - 0.1, h - 0.1, h, h], paint, power)
    if s.p(0.6 if woven else 0.9):
        with (
            s.part("handle", "fixed" if woven else "revolute"),
            s.at(z=h - 0.08, rx=0 if woven else s.pick(0, 0, 100)),
        ):
            s.tube(
                arc(1.04, s.u(1, 1.3), 0, 180),
                0.06 if woven else 0.03,
                paint if woven else s.grey(),
            )


@builds("trash can", weight=2)
def trash_can(s: Sketch) -> None:
    h, paint, power = s.u(2, 3.8), s.plastic(), s.pick(1, 1, 0.15, 0.35)
    style = s.pick("open", "open", "lid", "pedal", "dome", "wheeled")
    power = 0.2 if style == "wheeled" else power
    _bowed(s, 0.98 if style == "pedal" else s.u(0.7, 1), 1, h, 0, paint, power)
    s.lathe([1, 1.06, 1.06, 1], [h - 0.15, h - 0.15, h, h], s.near(paint), power)
    if style == "lid":
        round_lid(s, 1.07, h, s.near(paint), power)
    elif style != "open":
        rise = s.u(0.5, 0.9) if style == "dome" else s.u(0.1, 0.25)
        with s.part("lid", "revolute"):
            s.lathe(
                [1.06, 1, 0.65, 0],
                [h, h + rise / 2, h + rise * 0.9, h + rise],
                s.near(paint),
                power,
            )
    if style == "pedal":
        s.box(0.5, (-1.3, -0.9), (0.05, 0.13), s.dark())
    for i in SIDES if style == "wheeled" else ():
        s.tube([(i * 0.85, 0.85, 0.3), (i * 1.05, 0.85, 0.3)], 0.38, s.dark())


@builds("flower pot")
@builds("potted plant", planted=True)
def flower_pot(s: Sketch, planted: bool = False) -> None:
    h, paint, power = s.u(1.3, 2.2), s.finish(), s.pick(1, 1, 1, 0.1)
    _bowed(s, s.u(0.55, 0.85), 1, h, s.pick(0, s.u(0, 0.25)), paint, power)
    if s.p(0.6):
        s.lathe([0.95, 1.1, 1.1, 0.95], [h * 0.82, h * 0.82, h, h], paint, power)
    if not planted:
        return
    s.lathe([0, 0.92], [h * 0.88] * 2, s.hsv(0.07, 0.5, 0.2), power)
    green, trunk, size, width = s.leaf(), s.pick(0, 0, s.u(1, 5)), s.u(1.5, 4), s.u(0.06, 0.22)
    s.tube([(0, 0, h * 0.8), (0, 0, h + trunk)], 0.08, s.wood())
    if trunk and s.p(0.3):
        return s.soft(size, size, around(h + trunk, size), green, 1)
    for _ in range(s.n(8, 24)):
        turn, reach, rise = s.u(0, 6.3), s.u(0.2, 0.8) * size, s.u(0.4, 1.1) * size
        z = h * 0.9 + trunk * s.u(0.4, 1)
        c, n = math.cos(turn), math.sin(turn)
        s.sheet(
            [
                [
                    (
                        reach * t * c - k * b * n,
                        reach * t * n + k * b * c,
                        z + rise * t * (2 - t * (0.8 + reach / size)),
                    )
                    for k in SIDES
                ]
                for t, b in zip(
                    steps(0, 1, 5),
                    np.multiply([0.1, 0.4, 1, 0.8, 0], width * size * 0.7),
                    strict=True,
                )
            ],
            green,
        )
