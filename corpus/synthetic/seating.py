"""Things to sit or lie on."""

from ...shapes.modelling import CORNERS, SIDES, Paint, arc, around, cells, steps
from .fittings import legs, pedestal
from .sketch import Sketch, builds


def _back(s: Sketch, w: float, h: float, paint: Paint, pad: Paint) -> None:
    style, t = s.pick("rails", "spindles", "solid", "padded", "curved"), s.u(0.02, 0.045)
    if style == "padded":
        return s.soft(w, t * 2, (0, h), pad, s.pick(0, 0.2, 0.4))
    for i in SIDES:
        s.box(around(i * (w - t) / 2, t), t, (0, h), paint)
    if style == "rails":
        for z in cells((h * s.u(0.15, 0.6), h), s.n(1, 4), s.u(0.005, 0.02)):
            s.box(w, t / 2, ((z[0] + z[1]) / 2 - 0.02, z[1]), paint)
    elif style == "spindles":
        s.box(w, t, (h - s.u(0.04, 0.1), h), paint)
        bar = s.u(0.012, 0.04)
        for x in steps(-w / 2, w / 2, int(w * s.u(9, 16)) + 1)[1:-1]:
            s.box(around(x, bar), 0.014, (0, h), paint)
    elif style == "solid":
        s.box(w, t * 0.7, (h * s.u(0, 0.6), h), pad)
    else:
        low = h * s.u(0, 0.55)
        for y in (0, 0.015):
            s.sheet(
                [
                    [(x * w / 2, y + 0.06 * (1 - x * x), z) for x in steps(-1, 1, 7)]
                    for z in (low, h)
                ],
                pad,
            )


def _arms(s: Sketch, w: float, d: float, z: float, paint: Paint) -> None:
    top, t = z + s.u(0.17, 0.25), s.u(0.025, 0.06)
    for i in SIDES:
        s.box(around(i * w / 2, t), (-d * 0.45, d / 2), (top, top + 0.025), paint)
        s.box(around(i * w / 2, 0.025), around(-d * 0.38, 0.03), (z, top), paint)


@builds("chair", weight=5)
@builds("bench", bench=True)
def chair(s: Sketch, bench: bool = False) -> None:
    w, d, h = s.u(1.1, 2.1) if bench else s.u(0.38, 0.52), s.u(0.38, 0.5), s.u(0.38, 0.5)
    paint = s.finish()
    pad = s.pick(paint, s.fabric())
    if bench and s.p(0.25):
        for i in SIDES:
            s.box(around(i * w * 0.4, 0.08), d * 0.9, (0, h), paint)
    elif not bench and s.p(0.08):
        pedestal(s, 0.24, h, s.grey())
    else:
        legs(s, w, d, h, s.near(paint), 0.055 if bench else 0.035)
    if bench and s.p(0.6):
        for y in cells(d, s.n(2, 5), 0.008):
            s.box(w + 0.1, y, (h, h + 0.03), paint)
    else:
        s.soft(w + 0.02, d + 0.02, (h - 0.01, h + s.u(0.02, 0.08)), pad, s.pick(0, 0, 0.2, 0.5))
    if not bench or s.p(0.6):
        with s.at(y=d / 2 - 0.02, z=h, rx=-s.u(0, 14)):
            _back(s, w, s.u(0.33, 0.45 if bench else 0.62), paint, pad)
        if s.p(0.5 if bench else 0.2):
            _arms(s, w, d, h, paint)


@builds("office chair")
def office_chair(s: Sketch) -> None:
    w, h, tall, pad = s.u(0.44, 0.56), s.u(0.4, 0.52), s.u(0.4, 0.78), s.pick(s.dark, s.fabric)()
    frame = s.grey(0.05, 0.7)
    pedestal(s, s.u(0.27, 0.36), h, frame, s.pick(5, 5, 5, 4))
    s.soft(w, w, (h, h + s.u(0.05, 0.11)), pad, s.u(0.2, 0.6))
    with s.at(y=w / 2, z=h, rx=-s.u(0, 14)):
        s.box(0.06, (0.02, 0.05), (0, tall * 0.7), frame)
        s.soft(w * s.u(0.8, 1), s.u(0.04, 0.1), (s.u(0.03, 0.2), tall), pad, s.u(0.2, 0.6))
        if s.p(0.2):
            s.soft(w * 0.55, 0.07, (tall, tall + 0.16), pad, 0.5)
    if s.p(0.7):
        _arms(s, w + 0.05, w * 0.8, h + 0.03, frame)


@builds("stool")
def stool(s: Sketch) -> None:
    r, h, paint = s.u(0.15, 0.22), s.u(0.35, 0.8), s.finish()
    s.disc(r, (h, h + s.u(0.025, 0.09)), s.pick(paint, s.fabric()), s.pick(1, 1, 0.1, 0.4))
    if s.p(0.3):
        pedestal(s, r, h, s.grey())
        s.tube(
            [(x, y, h * 0.4) for x, _, y in arc(r * 0.8, r * 0.8, 0, s.pick(180, 360))], 0.01, paint
        )
    else:
        legs(s, r * 1.6, r * 1.6, h, paint, 0.035)


@builds("sofa", weight=2)
@builds("armchair", weight=2, single=True)
def sofa(s: Sketch, single: bool = False) -> None:
    w, d, pad = s.u(0.5, 0.7) if single else s.u(1.15, 2.2), s.u(0.55, 0.78), s.fabric()
    power = s.pick(0, 0.15, 0.25, 0.4)
    foot, seat = s.pick(0, s.u(0.03, 0.1), s.u(0.05, 0.22)), s.u(0.38, 0.48)
    top, arm, back = s.u(0.68, 1.1 if single else 0.95), s.u(0.08, 0.26), s.u(0.12, 0.25)
    cushion, count = s.pick(pad, pad, s.near(pad)), 1 if single else s.n(1, 3)
    if foot:
        with s.at(y=back / 2):
            legs(s, w + arm, d + back * 0.6, foot + 0.03, s.finish())
    s.soft(w + arm, d, (foot, seat - 0.1), pad, power / 2)
    with s.at(y=d / 2, z=foot, rx=-s.pick(0, s.u(0, 14))):
        s.soft(w + arm * s.pick(1, 2), (0, back), (0, top - foot), pad, power)
    pillows = s.p(0.6)
    for x in cells(w, count):
        s.soft(x, (-d / 2 - 0.02, d / 2), (seat - 0.12, seat), cushion, power)
        if pillows:
            with s.at(y=d / 2 - 0.07, z=seat, rx=-12):
                s.soft(x, 0.15, (0, top - seat + 0.04), cushion, power + 0.1)
    style = s.pick("block", "block", "block", "rolled", "open" if single else "none")
    rest = seat + s.u(0.1, 0.25)
    if style == "open":
        _arms(s, w + arm, d, seat - 0.05, s.finish())
    for i in SIDES if style in ("block", "rolled") else ():
        x = i * (w + arm) / 2
        s.soft(around(x, arm), (-d / 2, d / 2 + back), (foot, rest), pad, power)
        if style == "rolled":
            s.tube(
                [(x + i * 0.02, -d / 2, rest - 0.03), (x + i * 0.02, d / 2 + back, rest - 0.03)],
                arm * 0.6,
                pad,
            )
    if not single and s.p(0.18):
        s.soft(
            cells(w, 3)[s.pick(0, 2)],
            (-d / 2 - s.u(0.5, 0.9), -d / 2),
            (foot, seat),
            cushion,
            power,
        )


def _bedding(s: Sketch, w: float, z: float, paint: Paint) -> None:
    top = z + s.u(0.12, 0.26)
    s.box(w + 0.04, 2.04, (z - s.u(0.05, 0.2), z), paint)
    s.soft(w, 2, (z, top), s.pick(s.white, s.fabric)(), s.pick(0, 0.15))
    if s.p(0.7):
        s.soft(w + 0.06, (-1.02, s.u(0.2, 0.6)), (z - s.u(0, 0.1), top + 0.03), s.fabric(), 0.15)
    linen = s.pick(s.white, s.fabric)()
    for x in cells(w, 1 + (w > 1.25), 0.08) if s.p(0.85) else ():
        s.soft(x, (0.55, 0.95), (top - 0.02, top + 0.13), linen, 0.6)


@builds("bed", weight=2)
def bed(s: Sketch) -> None:
    w, z, paint = s.u(0.85, 1.95), s.u(0.2, 0.42), s.finish()
    _bedding(s, w, z, paint)
    legs(s, w, 2, z, paint, 0.07)
    for y, height in [(1.03, s.u(0.4, 0.9)), (-1.03, s.u(0.2, 0.45))][
        : s.pick(0, 1, 1, 1, 2, 2, 2)
    ]:
        with s.at(y=y, z=z - 0.1):
            _back(s, w + 0.06, height + 0.1, paint, paint)


@builds("bunk bed")
def bunk_bed(s: Sketch) -> None:
    w, upper, paint, t = s.u(0.85, 1.1), s.u(1.2, 1.55), s.finish(), s.u(0.04, 0.08)
    for z in (s.u(0.25, 0.4), upper):
        _bedding(s, w, z, paint)
        for j in SIDES:
            s.box(w, around(j, 0.03), (z + s.u(0.1, 0.28), z + 0.36), paint)
    for i, j in CORNERS:
        s.box(around(i * w / 2, t), around(j, t), (0, upper + 0.4), paint)
    for i in SIDES:
        s.box(around(i * w / 2, 0.03), (-0.4, 1), around(upper + 0.33, 0.07), paint)
    with s.at(w / 2 + 0.04, -0.65, rz=90):
        rungs(s, 0.4, upper + 0.3, paint)


def rungs(s: Sketch, w: float, h: float, paint: Paint) -> None:
    t, deep = s.u(0.025, 0.05), s.u(0.03, 0.08)
    for i in SIDES:
        s.box(around(i * w / 2, t), deep, (0, h), paint)
    for z in steps(0.2, h - 0.15, max(2, round(h / s.u(0.24, 0.32)))):
        s.box(w, deep * 0.8, around(z, t * 0.8), paint)
