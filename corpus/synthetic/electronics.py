"""Screens, computers and sound."""

from ...shapes.modelling import Span, arc, around, cells
from .sketch import Sketch, builds


@builds("monitor", television=False)
@builds("television", television=True)
def screen(s: Sketch, television: bool) -> None:
    h, t = s.u(0.56, 0.62 if television else 0.8), s.u(0.02, 0.08)
    paint = s.pick(s.dark, s.dark, s.casing)()
    if television and s.p(0.2):
        h, t = 0.8, 0.35
        s.soft(0.8, (0.2, 0.8), (0.02, 0.68), paint, 0.2)
    s.box(1, (0, t), (0, h), paint)
    grid = [[(x, -0.003, z) for x in (-0.46, 0.46)] for z in (0.05, h - 0.04)]
    s.sheet(grid, s.pick(s.dark, s.dark, s.print)())
    if t < 0.3 and (not television or s.p(0.8)):
        lift = s.u(0.04, 0.1) if television else s.u(0.12, 0.3)
        s.box(s.u(0.06, 0.18), (t, t + 0.04), (-lift, h * 0.4), paint)
        s.soft(
            s.u(0.3, 0.55),
            around(t, s.u(0.2, 0.38)),
            around(-lift, 0.025),
            paint,
            s.pick(0, 0.3, 0.9),
        )


def _keys(s: Sketch, x: Span, y: Span, z: float, columns: int, rise: float) -> None:
    paint = s.casing()
    for row in cells(y, 5, 0.004):
        for column in cells(x, columns, 0.004):
            s.tray(column, row, (z + rise, z), 0, paint)


@builds("laptop")
def laptop(s: Sketch) -> None:
    d, t, paint = s.u(0.62, 0.78), s.u(0.02, 0.06), s.casing()
    s.box(1, (-d, 0), (0, t), paint)
    s.box(0.88, (-d * 0.58, -d * 0.1), (t, t + 0.004), s.dark())
    with s.part("lid", "revolute"), s.at(z=t, rx=-s.u(0, 35)):
        s.box(1, (0, t * 0.5), (0, d), paint)
        grid = [[(x, -0.003, z) for x in (-0.46, 0.46)] for z in (0.05, d - 0.04)]
        s.sheet(grid, s.pick(s.dark, s.print)())


@builds("keyboard")
def keyboard(s: Sketch) -> None:
    d, t = s.u(0.28, 0.42), s.u(0.015, 0.045)
    s.box(1, d, (0, t), s.casing())
    _keys(s, 0.95, d * 0.85, t, s.n(12, 17), s.u(0.006, 0.018))


@builds("computer")
def computer(s: Sketch) -> None:
    w, d, trim = s.u(0.38, 0.52), s.u(0.85, 1.15), s.casing()
    s.box(w, (0, d), (0, 1), s.pick(s.dark, s.casing)())
    for z in cells((0.6, 0.95), s.n(2, 4), 0.008):
        s.box(w * 0.8, (-0.012, 0), z, trim)
    s.tube([(0, 0, 0.4), (0, -0.015, 0.4)], 0.025, s.plastic())


@builds("speaker")
def speaker(s: Sketch) -> None:
    h, cone = s.u(1.3, 4), s.casing()
    s.box(1, (0, s.u(0.8, 1.3)), (0, h), s.pick(s.dark, s.dark, s.finish)())
    for index, (low, high) in enumerate(cells((h * 0.1, h), 2 + (h > 2.6))):
        r = min(0.42, (high - low) * 0.48) * 0.75**index
        with s.at(z=(low + high) / 2, rx=90):
            s.lathe([r, r * 0.9, r * 0.3, 0], [0, 0.06, 0.01, 0.05], cone)


@builds("phone")
def phone(s: Sketch) -> None:
    w, t, paint = s.u(0.44, 0.54), s.u(0.05, 0.11), s.plastic()
    if s.p(0.3):
        with s.at(rz=90):
            s.prism([(-0.5, 0), (0.5, 0), (0.5, 0.35), (0.15, 0.35), (-0.5, 0.12)], 0.85, paint)
        with s.at(y=0.3):
            s.tube(arc(0.48, 0.17, 0, 180, z=0.33), [0.14, 0.13, *[0.08] * 7, 0.13, 0.14], paint)
        return
    s.soft(w, t, 1, paint, s.u(0.1, 0.3))
    s.box(w * 0.88, around(-t / 2, 0.002), 0.85, s.dark())
    s.tip(0.6)
