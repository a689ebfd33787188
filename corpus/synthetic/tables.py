"""Tables and desks."""

from ...shapes.modelling import SIDES, around, cells
from .fittings import Fronts, carcass, legs, pedestal
from .sketch import Sketch, builds


@builds("table", weight=5)
def table(s: Sketch) -> None:
    h, t = s.pick(s.u(0.68, 0.8), s.u(0.68, 0.8), s.u(0.3, 0.55), s.u(0.5, 1.05)), s.u(0.015, 0.07)
    paint = s.finish()
    under, top = s.near(paint), s.glass() if s.p(0.07) else paint
    if s.p(0.3):
        r = s.u(0.28, 0.7)
        with s.at(scale=(s.pick(1, 1, 1, s.u(1.2, 1.8)), 1, 1)):
            s.disc(r, (h, h + t), top, s.pick(1, 1, 1, 0.15))
            if s.p(0.6):
                pedestal(s, r * s.u(0.45, 0.7), h, under, s.pick(0, 0, 3, 4))
            else:
                legs(s, r * 1.3, r * 1.3, h, under)
        return
    d = s.u(0.45, 1.05)
    w, inset = d * s.pick(1, s.u(1.2, 2.4), s.u(1.2, 2.4)), s.pick(0, s.u(0.03, 0.2))
    for y in cells(d, s.pick(1, 1, 1, 1, 5), 0.003):
        s.box(w, y, (h, h + t), top)
    w, d, style = w - inset, d - inset, s.pick("legs", "legs", "legs", "legs", "slabs", "crossed")
    if style == "legs":
        legs(s, w, d, h, under, 0.06)
        if s.p(0.5):
            with s.at(rx=90):
                s.frame(w, (h - s.u(0.05, 0.11), h), d, 0.02, under)
            if s.p(0.2):
                with s.at(y=-d / 2):
                    Fronts(s, paint).drawers(w * 0.6, (h - 0.12, h), d * 0.7, 1)
    for i in SIDES if style != "legs" else ():
        if style == "slabs":
            s.box(around(i * (w - t) / 2, t), d, (0, h), under)
        for j in SIDES if style == "crossed" else ():
            s.tube([(i * w * 0.42, j * d / 2, 0), (i * w * 0.42, -j * d / 2, h)], 0.025, under)
    if h < 0.6 and s.p(0.35):
        s.box(w, d, around(h * 0.3, 0.02), under)


@builds("desk", weight=5)
def desk(s: Sketch) -> None:
    w, d, h, paint = s.u(1, 1.9), s.u(0.5, 0.85), s.u(0.7, 0.77), s.finish()
    fronts, units = Fronts(s, paint), s.pick((), (1,), (-1,), (1,), SIDES)
    unit = min(s.u(0.33, 0.48), w * 0.3)
    s.box(w + 0.04, (-0.03, d), (h, h + s.u(0.02, 0.05)), s.near(paint))
    low, panels = s.pick(0.02, 0.06, s.u(0.1, 0.5)), s.p(0.55)
    if not panels:
        with s.at(y=d / 2):
            legs(s, w, d, h, s.near(paint), 0.045)
    for i in SIDES:
        if panels:
            s.box(around(i * w / 2, 0.025), (0, d), (0, h), paint)
        if i in units:
            x = around(i * (w - unit) / 2, unit)
            carcass(s, x, d, (low, h), paint)
            if low < 0.2 and s.p(0.3):
                fronts.door(x, (low, h - 0.15), -i)
                fronts.drawers(x, (h - 0.15, h), d, 1)
            else:
                fronts.drawers(x, (low, h), d, round((h - low) / s.u(0.16, 0.25)))
    if s.p(0.3 if units else 0.6):
        for x in cells(w - 2 * unit, 1) if units else cells(w - 0.1, s.n(1, 3)):
            fronts.drawers(x, (h - 0.11, h), d * 0.8, 1)
    if panels and s.p(0.7):
        s.box(w, (d - 0.05, d - 0.03), (s.u(0, 0.45), h), paint)
    if s.p(0.12):
        s.frame(w, (d - 0.25, d), (h, h + s.u(0.2, 0.6)), 0.02, paint, sill=False)
