"""Legs, handles, doors and drawers that many kinds of object share."""

from ...shapes.modelling import CORNERS, SIDES, Paint, Span, arc, around, cells, ends, steps
from .sketch import Sketch


def legs(s: Sketch, w: float, d: float, h: float, paint: Paint, thick: float = 0.05) -> None:
    """Supports under a centred `w` by `d` top."""
    t = thick * s.u(0.5, 1.5)
    style = s.pick("square", "square", "square", "round", "round", "turned", "sled")
    x, y = w / 2 - t / 2, d / 2 - t / 2
    splay, taper = s.pick(0, 0, s.u(0, 0.2)) * h, s.u(0.5, 1)
    if style == "sled":
        for i in SIDES:
            with s.at(i * x, rz=90):
                s.frame(d, t, (0, h), min(t * 0.7, h / 3), paint)
        return
    turning = [t * s.u(0.3, 0.8) for _ in range(7)]
    for i, j in CORNERS:
        if style == "square":
            s.box(around(i * x, t), around(j * y, t), (0, h), paint)
        elif style == "round":
            s.tube(
                [(i * (x + splay), j * (y + splay), 0), (i * x, j * y, h)],
                [t * taper / 2, t / 2],
                paint,
            )
        else:
            s.tube([(i * x, j * y, z) for z in steps(0, h, 7)], turning, paint)
    if h > 0.3 and not (style == "round" and splay) and s.p(0.35):
        z = around(h * s.u(0.2, 0.5), t * 0.6)
        for i in SIDES:
            s.box(around(i * x, t * 0.5), 2 * y, z, paint)
        for j in s.pick(SIDES, (0,), ()):
            s.box(2 * x, around(j * y, t * 0.5), z, paint)


def pedestal(s: Sketch, r: float, h: float, paint: Paint, spokes: int = 0) -> None:
    stem = r * s.u(0.07, 0.22)
    if not spokes:
        s.lathe(
            [0, r, r, stem, stem * s.u(0.7, 1.5), stem],
            [0, 0, 0.02 * h, h * s.u(0.03, 0.25), h * 0.6, h],
            paint,
            s.pick(1, 1, 0.1),
        )
        return
    hub = h * s.u(0.1, 0.3)
    s.tube([(0, 0, hub), (0, 0, h)], stem, paint)
    for k in range(spokes):
        with s.at(rz=360 * k / spokes):
            s.tube([(0, 0, hub), (r, 0, r * 0.15)], r * 0.06, paint)
            s.soft(around(r, r * 0.16), r * 0.14, (0, r * 0.16), paint, 1)


def handle(s: Sketch, style: str, length: float, paint: Paint, r: float = 0.008) -> None:
    """A pull along X that stands out from the plane y = 0."""
    if style == "none":
        return
    x, out = length / 2, -4 * r
    with s.part("handle"):
        if style == "bar":
            s.tube([(-x, out, 0), (x, out, 0)], r, paint)
            for i in SIDES:
                s.box(around(i * x * 0.8, r * 1.5), (out, 0), r * 1.5, paint)
        elif style == "bow":
            s.tube([(-x, 0, 0), (-x * 0.8, out, 0), (x * 0.8, out, 0), (x, 0, 0)], r, paint)
        elif style == "pull":
            s.tube([(0, out * k, 0) for k in (0, 0.4, 0.7, 1)], [r, r, 2.4 * r, 1.6 * r], paint)
        else:
            s.box(length, (out * 0.7, 0), r * 2.5, paint)


def knobs(s: Sketch, x: Span, z: float, count: int, r: float = 0.02) -> None:
    paint = s.casing()
    for a, b in cells(x, count):
        with s.part("knob", "revolute"):
            s.tube([((a + b) / 2, 0, z), ((a + b) / 2, -r * 1.3, z)], r, paint)


def loop_handle(
    s: Sketch, x: float, z: float, reach: float, height: float, r: float, paint: Paint
) -> None:
    """The ear on the +X side of a vessel."""
    with s.part("handle"), s.at(scale=(1, s.u(1, 1.8), 1)):
        path = arc(reach, height / 2, -100, 100, x, z)
        if s.p(0.3):
            path = [
                (x + reach * a, 0, z + height * b)
                for a, b in ((-0.1, -0.5), (0.7, -0.4), (1, 0), (1, 0.45), (-0.1, 0.5))
            ]
        s.tube(path, r, paint)


def round_lid(s: Sketch, r: float, z: float, paint: Paint, power: float = 1) -> None:
    top = z + r * s.u(0.08, 0.4)
    with s.part("lid"):
        s.lathe([r, r, r * 0.6, 0], [z, z + r * 0.06, top, top + r * 0.04], paint, power)
    with s.at(z=top, rx=-90):
        handle(s, s.pick("pull", "bow", "none"), r * 0.6, s.casing(), r * 0.06)


class Fronts:
    """Matching doors and drawers, mounted on the plane y = 0."""

    def __init__(self, s: Sketch, paint: Paint, *, plain: bool = False) -> None:
        self.s, self.paint = s, s.near(paint)
        self.metal = s.pick(s.grey, s.grey, s.dark, s.finish)()
        self.style = s.pick(
            "bar",
            "bar",
            "bow",
            "block",
            "block" if plain else "pull",
            "bow" if plain else "pull",
            "none",
        )
        thick = s.u(0.025, 0.06) if plain else s.u(0.014, 0.035)
        self.y = (-thick, 0.0) if plain or s.p(0.7) else (-0.003, thick)
        self.gap = s.pick(0.002, 0.004, s.u(0.004, 0.02))
        self.panelled, self.trays = not plain and s.p(0.3), s.p(0.75)
        self.grip, self.r = s.u(0.08, 0.25), s.u(0.005, 0.012)
        self.level = s.pick(0.5, 0.5, 0.8, s.u(0.2, 0.85))

    def door(self, x: Span, z: Span, side: int, window: Paint | None = None) -> None:
        """The handle is on the left (-1), on the right (1) or along the top (0)."""
        s, (a, b), (e, f) = self.s, ends(x), ends(z)
        with s.part("door", "revolute"):
            self._slab(x, z, window)
        if side:
            length = min(self.grip * max(1, f - e), (f - e) * 0.7)
            level = min(max(e + (f - e) * self.level, e + length * 0.6), f - length * 0.6)
            with s.at(b - 0.045 if side > 0 else a + 0.045, self.y[0], level, ry=90):
                handle(s, self.style, length, self.metal, self.r)
        else:
            with s.at((a + b) / 2, self.y[0], f - 0.05):
                handle(s, self.style, (b - a) * s.u(0.5, 0.9), self.metal, self.r)

    def doors(self, x: Span, z: Span, window: Paint | None = None) -> None:
        a, b = ends(x)
        if b - a > self.s.u(0.5, 0.8):
            for half, side in zip(cells(x, 2), (1, -1), strict=True):
                self.door(half, z, side, window)
        else:
            self.door(x, z, self.s.pick(*SIDES), window)

    def drawers(self, x: Span, z: Span, depth: float, count: int) -> None:
        s, (a, b) = self.s, ends(x)
        wall, fill = s.pick(0, 0.012), s.u(0.7, 0.92)
        spots = (0.25, 0.75) if b - a > 0.7 and s.p(0.5) else (0.5,)
        for e, f in cells(z, count):
            with s.part("drawer", "prismatic"):
                self._slab(x, (e, f), None)
                if self.trays:
                    s.tray(
                        (a + 0.02, b - 0.02),
                        (self.y[1], depth * 0.92),
                        (e + 0.015, e + (f - e) * fill),
                        wall,
                        self.paint,
                    )
            for spot in spots:
                with s.at(a + (b - a) * spot, self.y[0], e + (f - e) * max(self.level, 0.5)):
                    handle(s, self.style, min(self.grip, (b - a) * 0.6), self.metal, self.r)

    def _slab(self, x: Span, z: Span, window: Paint | None) -> None:
        (a, b), (e, f) = cells(x, 1, self.gap)[0], cells(z, 1, self.gap)[0]
        if not (self.panelled or window):
            return self.s.box((a, b), self.y, (e, f), self.paint)
        bar = min(0.06, (f - e) / 4, (b - a) / 4)
        self.s.frame((a, b), self.y, (e, f), bar, self.paint)
        self.s.box(
            (a + bar, b - bar),
            (self.y[0] + 0.008, self.y[1]),
            (e + bar, f - bar),
            window or self.paint,
        )


def carcass(s: Sketch, x: Span, d: float, z: Span, paint: Paint) -> None:
    """A body from y = 0 back to `d`: a closed block, or boards that are open to the front."""
    if s.p(0.3):
        return s.box(x, (0, d), z, paint)
    if s.p(0.3):
        low, high = ends(z)
        with s.at(rx=90):
            return s.tray(x, (low, high), (-d, 0), 0, paint)
    s.frame(x, (0, d), z, s.u(0.015, 0.035), paint)
    s.box(x, (d - 0.01, d), z, paint)
