"""Kitchen and laundry machines."""

from ...shapes.modelling import CORNERS, SIDES, Paint, around, steps
from .fittings import Fronts, carcass, knobs, legs, loop_handle
from .sketch import Sketch, builds


def _body(s: Sketch, w: float, d: float, h: float) -> tuple[Fronts, Paint]:
    paint = s.casing()
    carcass(s, w, d, (0, h), paint)
    return Fronts(s, paint, plain=True), paint


def _panel(s: Sketch, w: float, z: tuple[float, float], paint: Paint, dials: int) -> None:
    s.box(w, (-0.02, 0.01), z, s.near(paint))
    with s.at(y=-0.02):
        knobs(s, w * 0.9 if dials > 2 else (0.05, w * 0.45), sum(z) / 2, dials, s.u(0.015, 0.028))


@builds("refrigerator", weight=4)
def refrigerator(s: Sketch) -> None:
    style = s.pick("single", "stacked", "stacked", "stacked", "side by side", "freezer drawer")
    w, d = s.u(0.8, 0.95) if style == "side by side" else s.u(0.55, 0.8), s.u(0.55, 0.72)
    h = s.u(0.85 if style == "single" else 1.4, 2)
    (fronts, paint), side = _body(s, w, d, h), s.pick(*SIDES)
    split = h * s.pick(s.u(0.3, 0.42), s.u(0.62, 0.75))
    if style == "single":
        fronts.door(w, (0.05, h), side)
    elif style == "stacked":
        fronts.door(w, (0.05, split), side)
        fronts.door(w, (split, h), side)
    elif style == "side by side":
        fronts.doors(w, (0.05, h))
    else:
        fronts.drawers(w, (0.05, h * 0.35), d, s.n(1, 2))
        fronts.doors(w, (h * 0.35, h))
    for z in steps(h * 0.4, h * 0.85, s.pick(0, 0, 3)):
        s.box(w - 0.04, (0.05, d), around(z, 0.01), paint)


@builds("stove", weight=3)
@builds("oven", hob=False)
def stove(s: Sketch, hob: bool = True) -> None:
    w, d = s.pick(0.6, s.u(0.5, 0.95)), s.u(0.52, 0.66)
    h = s.u(0.82, 0.92) if hob else s.u(0.45, 0.7)
    (fronts, paint), low = _body(s, w, d, h), s.pick(0.05, 0.2) if hob else 0.01
    fronts.door(w, (low, h - 0.12), 0, s.dark() if s.p(0.8) else None)
    if low > 0.1:
        fronts.drawers(w, (0.03, low), d, 1)
    _panel(s, w, (h - 0.12, h), paint, s.n(4, 6) if hob else s.n(2, 4))
    if hob:
        s.box(w, (0, d), (h, h + 0.012), s.pick(paint, s.dark()))
        iron, tall = s.dark(), s.u(0.016, 0.045)
        for i, j in CORNERS:
            with s.at(i * w / 4, d / 2 + j * d / 4.5, h):
                s.disc(s.u(0.06, 0.1), (0.012, tall), iron)
        if s.p(0.4):
            s.box(w, (d - 0.05, d), (h, h + s.u(0.05, 0.2)), paint)


@builds("microwave", weight=2)
def microwave(s: Sketch) -> None:
    w, d, h = s.u(0.45, 0.62), s.u(0.3, 0.44), s.u(0.25, 0.36)
    (fronts, paint), split = _body(s, w, d, h), w * s.u(0.2, 0.32)
    fronts.door((-w / 2, split), (0, h), 1, s.dark())
    s.box((split, w / 2), fronts.y, (0, h), s.pick(paint, s.dark()))
    with s.at(y=fronts.y[0]):
        for z in (0.25, 0.55)[: s.n(0, 2)]:
            knobs(s, (split, w / 2), h * z, 1)
    with s.at(y=d / 2, z=-0.012):
        legs(s, w * 0.9, d * 0.85, 0.012, s.dark(), 0.03)


@builds("washing machine")
def washing_machine(s: Sketch) -> None:
    w, d, h, r, paint = 0.6, s.u(0.48, 0.66), s.u(0.8, 0.92), s.u(0.16, 0.24), s.casing()
    s.box(w, (0, d), (0, h), paint)
    _panel(s, w, (h - 0.13, h), paint, s.n(1, 2))
    if s.p(0.12):
        with s.part("lid", "revolute"):
            s.box(w - 0.08, (0.03, d - 0.12), (h, h + 0.025), s.near(paint))
        return s.box(w, (d - 0.1, d), (h, h + 0.13), paint)
    with s.at(z=h * s.u(0.44, 0.52), rx=90):
        out = s.u(0.025, 0.06)
        with s.part("door", "revolute"):
            s.lathe([r, r, r * 0.85, r * 0.72], [0, out * 0.7, out, out * 0.7], s.casing())
            s.disc(r * 0.72, (0, out * 0.7), s.pick(s.dark, s.glass)())
        if s.p(0.5):
            s.shell([r, r], [-d * 0.7, 0], 0, s.grey())


@builds("dishwasher")
def dishwasher(s: Sketch) -> None:
    w, d, h = s.pick(0.45, 0.6, 0.6), s.u(0.55, 0.62), s.u(0.8, 0.88)
    fronts, paint = _body(s, w, d, h)
    fronts.door(w, (s.u(0.03, 0.12), h - 0.11), 0)
    _panel(s, w, (h - 0.11, h), paint, s.n(0, 2))
    for z in s.pick((), (0.15, 0.48)):
        s.tray(w - 0.08, (0.04, d - 0.04), (z, z + 0.12), 0, s.grey())


@builds("range hood")
def range_hood(s: Sketch) -> None:
    w, d, lip, flue = s.u(0.6, 1), s.u(0.42, 0.55), s.u(0.03, 0.08), s.u(0.11, 0.16)
    paint = s.casing()
    neck = lip + s.pick(0.01, s.u(0.1, 0.35), s.u(0.1, 0.35))
    s.box(w, (-d, 0), (0, lip), paint)
    outline = ((w / 2, d, lip), (flue, flue * 2, neck))
    grid = [[(-x, 0, z), (-x, -y, z), (x, -y, z), (x, 0, z), (-x, 0, z)] for x, y, z in outline]
    s.sheet(grid, paint)
    s.box(flue * 2, (-flue * 2, 0), (neck, neck + s.u(0.15, 0.7)), paint)


@builds("toaster")
def toaster(s: Sketch) -> None:
    w, d, h, slot = s.u(0.14, 0.2), s.u(0.24, 0.34), s.u(0.16, 0.21), s.dark()
    s.soft(w, (0, d), (0, h), s.casing(), s.u(0.12, 0.45))
    s.box(w * 0.92, (0.01, d - 0.01), (-0.005, 0.015), slot)
    for i in SIDES:
        s.tray(
            around(i * w * 0.18, 0.028), (d * 0.17, d * 0.83), (h * s.pick(0.4, 0.9), h), 0, slot
        )
    s.box(0.04, (-0.025, 0.005), around(h * 0.7, 0.015), slot)
    knobs(s, w, h * 0.3, s.n(0, 1), 0.014)


@builds("coffee maker")
def coffee_maker(s: Sketch) -> None:
    w, d, h, paint = s.u(0.17, 0.26), s.u(0.22, 0.32), s.u(0.28, 0.38), s.casing()
    power = s.pick(0, 0.2, 0.35)
    s.soft(w, d, (0, 0.04), paint, power)
    s.soft(w, (d * 0.1, d / 2), (0, h), paint, power)
    s.soft(w, d, (h * s.u(0.6, 0.75), h), paint, power)
    if s.p(0.7):
        with s.at(y=-d * 0.2, z=0.04, rz=-90):
            s.shell([0.06, 0.072, 0.05], [0, 0.05, 0.13], 0, s.pick(s.glass, s.dark)())
            loop_handle(s, 0.06, 0.07, 0.045, 0.09, 0.007, s.dark())
