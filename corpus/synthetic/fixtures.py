"""What is built into a house: openings, plumbing and stairs."""

from ...shapes.modelling import SIDES, Paint, arc, around, cells, steps
from .fittings import handle, legs
from .seating import rungs
from .sketch import Sketch, builds
from .storage import cupboard


@builds("door", weight=5)
def door(s: Sketch) -> None:
    count, h, t, paint = s.pick(1, 1, 1, 1, 2), s.u(1.95, 2.25), s.u(0.035, 0.07), s.finish()
    metal = s.pick(s.grey, s.wood)()
    w, style = s.u(0.7, 1) * count, s.pick("flush", "panelled", "panelled", "glazed")
    rows, level = s.n(1, 4), s.u(0.9, 1.1)
    if s.p(0.8):
        bar = s.u(0.04, 0.12)
        s.frame(w + 2 * bar, s.u(0.07, 0.22), (0, h + bar), bar, s.near(paint), sill=False)
    grip = s.pick("lever", "lever", "pull", "bar")
    pane = s.glass() if style == "glazed" else s.near(paint)
    for index, (a, b) in enumerate(cells(w, count, 0.003)):
        with s.part("door", "revolute"):
            if style == "flush":
                s.box((a, b), t, (0, h), paint)
            for z in cells((0, h), rows) if style != "flush" else ():
                s.frame((a, b), t, z, 0.1, paint)
                s.box((a + 0.1, b - 0.1), t * 0.3, (z[0] + 0.1, z[1] - 0.1), pane)
        for j in SIDES:
            with s.at(
                a + 0.07 if index else b - 0.07, j * t / 2, level, scale=(1 if index else -1, -j, 1)
            ):
                if grip == "lever":
                    with s.part("handle", "revolute"):
                        s.box(0.04, (-0.008, 0), s.pick(0.05, 0.16), metal)
                        s.tube([(0, 0, 0), (0.005, -0.05, 0), (0.12, -0.05, 0)], 0.011, metal)
                else:
                    with s.at(ry=90):
                        handle(s, grip, 0.3, metal, 0.013)


@builds("window")
def window(s: Sketch) -> None:
    w, h, t, bar = s.u(0.5, 1.9), s.u(0.7, 1.7), s.u(0.05, 0.2), s.u(0.03, 0.08)
    paint = s.pick(s.white, s.finish)()
    s.frame(w, t, h, bar, paint)
    rows, glass = s.pick(1, 1, 2, 3), s.glass()
    for x in cells(w - 2 * bar, max(1, round(w / s.u(0.5, 1)))):
        for z in cells(h - 2 * bar, rows):
            s.frame(x, 0.04, z, bar / rows, paint)
    if s.p(0.85):
        s.box(w - bar, 0.006, h - bar, glass)
    if s.p(0.4):
        s.box(w + 0.1, (-t / 2 - 0.08, t / 2), around(-h / 2, 0.035), paint)
    if s.p(0.4):
        with s.at(s.pick(0, w / 2 - bar), -0.02, ry=90):
            handle(s, "bar", 0.12, s.grey())


@builds("toilet")
def toilet(s: Sketch) -> None:
    paint, h, power = s.white() if s.p(0.85) else s.plastic(), s.u(0.38, 0.44), s.pick(1, 1, 0.6)
    with s.at(scale=(1, s.u(1.15, 1.4), 1)):
        foot = s.u(0.1, 0.16)
        s.lathe(
            [0, foot, foot * 0.9, 0.17, 0.19, 0.14, 0.1, 0],
            [0, 0, h * 0.4, h * 0.75, h, h, h * 0.6, h * 0.5],
            paint,
            power,
        )
        if s.p(0.65):
            with s.part("lid", "revolute"):
                s.disc(0.19, (h + 0.01, h + 0.035), s.near(paint), power)
        elif s.p(0.7):
            with s.part("lid", "revolute"):
                s.soft(0.36, around(0.165, 0.025), (h, h + 0.45), paint, 0.7)
    s.soft(0.22, (0.05, 0.38), (0, h), paint, 0.2)
    if s.p(0.85):
        w, top = s.u(0.34, 0.48), s.u(0.7, 0.85)
        s.soft(w, (0.23, 0.42), (h, top), paint, s.pick(0, 0.2, 0.3))
        s.box(w + 0.01, (0.22, 0.43), around(top, 0.025), paint)


def _tap(s: Sketch, y: float, z: float) -> None:
    metal, rise, reach = s.grey(), s.u(0.08, 0.25), s.u(0.05, 0.09)
    with s.at(y=y, z=z, rz=-90):
        s.tube([(0, 0, 0), *arc(reach, reach * s.u(0.3, 1), 180, 10, reach, rise)], 0.013, metal)
    for i in s.pick(SIDES, ()):
        with s.part("knob", "revolute"):
            s.tube([(i * 0.09, y, z), (i * 0.09, y, z + 0.05)], 0.02, metal)


def _basin(s: Sketch, w: float, d: float, depth: float, paint: Paint, skirt: bool) -> None:
    """Its rim is at z = 0."""
    foot = 1 if skirt else s.u(0.55, 0.85)
    with s.at(scale=(w / 2, d / 2, depth)):
        s.lathe(
            [0, 0.55, 0.76, 0.85, 1, 1, foot, 0],
            [-0.88, -0.85, -0.5, 0, 0, -0.2, -1, -1],
            paint,
            s.pick(0.12, 0.3, 0.6, 0.9),
        )
    _tap(s, d * 0.45, 0)


@builds("sink", weight=3)
def sink(s: Sketch) -> None:
    w, d, depth = s.u(0.45, 0.75), s.u(0.38, 0.52), s.u(0.12, 0.2)
    paint, style = s.pick(s.white, s.white, s.grey)(), s.pick("wall", "pedestal", "unit", "unit")
    if style == "unit":
        wide, layouts = w + s.u(0.06, 0.7), ("door", "door", "drawers", "drawer over door")
        with s.at(y=-d / 2 - 0.03, z=-0.7 - depth):
            cupboard(s, wide, d + 0.06, 0.7, layouts, top=False)
        if s.p(0.7):
            worktop = s.near(paint)
            for i in SIDES:
                s.box(around(i * (wide + w) / 4, (wide - w) / 2), d + 0.06, (-depth, 0), worktop)
                s.box(w, around(i * (d + 0.03) / 2, 0.03), (-depth, 0), worktop)
    elif style == "pedestal":
        s.lathe([s.u(0.09, 0.15), 0.08, 0.11], [-0.85, -0.5, -depth], paint, s.pick(1, 0.4))
    else:
        s.tube(
            [(0, 0, -depth), (0, 0.02, -depth - 0.18), (0, d / 2, -depth - 0.16)], 0.02, s.grey()
        )
    _basin(s, w, d, depth, paint, s.p(0.25))


@builds("bathtub")
def bathtub(s: Sketch) -> None:
    w, d, h, skirt = s.u(0.7, 0.95), s.u(1.5, 1.9), s.u(0.42, 0.6), s.p(0.55)
    _basin(s, w, d, h, s.white() if s.p(0.85) else s.plastic(), skirt)
    if not skirt:
        with s.at(z=-h - 0.1):
            legs(s, w * 0.55, d * 0.55, 0.13, s.grey(), 0.07)


@builds("staircase")
def staircase(s: Sketch) -> None:
    count, w, run, paint = s.n(4, 15), s.u(0.8, 1.6), s.u(0.23, 0.32), s.finish()
    style = s.pick("solid", "solid", "open", "open", "spiral")
    if style == "spiral":
        s.disc(0.06, (0, 2.9), paint)
        for k in range(14):
            with s.at(z=k * 0.2, rz=k * 26), s.at(rx=90):
                s.prism([(0, 0), (0.85, -0.2), (0.85, 0.2)], 0.04, paint)
                s.box(around(0.83, 0.02), (0, 0.9), 0.02, paint)
        return
    rail, length, height = s.near(paint), count * run, count * 0.18
    if style == "solid":
        profile = [((k + 1) // 2 * 0.18, k // 2 * run) for k in range(2 * count + 1)]
        grid = [[(x, y, z) for x in (-w / 2, w / 2)] for z, y in [*profile, (0, length), (0, 0)]]
        s.sheet(grid, paint)
    for i in SIDES:
        if style == "solid":
            outline = [((k // 2 + 1) * 0.18, (k + 1) // 2 * run) for k in range(2 * count)]
            s.sheet([[(i * w / 2, y, z * k) for k in (0, 1)] for z, y in outline], paint)
        else:
            s.tube([(i * w / 2, 0, 0.05), (i * w / 2, length, height)], 0.06, rail)
    for k in range(count) if style == "open" else ():
        s.box(w, (k * run, (k + 1) * run), around((k + 1) * 0.18, 0.04), paint)
    for i in s.pick((), (1,), SIDES):
        s.tube([(i * w / 2, 0, 1), (i * w / 2, length, height + 0.95)], 0.025, rail)
        for t in steps(0, 1, count):
            s.box(
                around(i * w / 2, 0.025),
                around(t * length, 0.025),
                (t * height, t * height + 0.95),
                rail,
            )


@builds("ladder")
def ladder(s: Sketch) -> None:
    w, h, paint = s.u(0.38, 0.55), s.u(1.2, 3.5), s.finish()
    for lean in s.pick((0,), (0,), (14,), (-15, 15)):
        with s.at(rx=lean), s.at(z=-h):
            rungs(s, w, h, paint)


@builds("radiator")
def radiator(s: Sketch) -> None:
    w, h, t, paint = s.u(0.45, 1.4), s.u(0.45, 0.9), s.u(0.05, 0.16), s.pick(s.white, s.casing)()
    power = s.pick(0, 0.4)
    for x in cells(w, int(w / s.u(0.05, 0.09)), s.u(0.004, 0.014)):
        s.soft(x, t, h, paint, power)
    for j in SIDES:
        s.tube([(-w / 2, 0, j * h * 0.4), (w / 2 + 0.06, 0, j * h * 0.4)], 0.02, paint)
