"""Sketches whose parts have joints, and the fittings that they share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from ...geometry.results import JointType
from ...shapes.modelling import SIDES, Paint, Piece, Point, Span, arc, around, cells, ends
from .fittings import handle
from .sketch import Sketch, declare

X, Y, Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
#: The paint of a triangle that stands for a joint, so that it moves with what is drawn.
JOINT = Paint((-1, -1, -1))


class Rig(Sketch):
    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        #: Game assets and toys have fittings this many times as thick as real things do.
        self.chunky = self.pick(1, 1, self.u(1.2, 2.4))
        self._facets = self.pick(6, 8, self._facets) if self.chunky > 1 else self._facets

    @contextmanager
    def moving(
        self, name: str, joint: JointType, axis: Point, origin: Point = (0, 0, 0)
    ) -> Iterator[None]:
        with self.part(name, joint):
            marker = np.array([[origin, np.add(origin, axis), origin]], float)
            self.pieces.append(Piece(marker, JOINT, self._part))
            yield

    def slab(self, x: Span, y: Span, z: Span, paint: Paint, rounding: float = 0) -> None:
        """A board that faces the front, with its front edges chamfered by `rounding`."""
        if not rounding:
            return self.box(x, y, z, paint)
        (a, b), (front, back), (e, f) = ends(x), ends(y), ends(z)
        r = min(rounding, (b - a) / 4, (f - e) / 4, (back - front) * 0.8)
        hubs = [[((a + b) / 2, depth, (e + f) / 2)] * 5 for depth in (front, back)]
        rims = [outline(a, b, e, f, *at) for at in ((r, front), (0, front + r), (0, back))]
        self.sheet([hubs[0], *rims, hubs[1]], paint)


#: For each kind, how to draw one, and its turns in each cycle of `generate_marked`.
RIGS: dict[str, tuple[Callable[[Rig], None], int]] = {}
rigs = partial(declare, RIGS)


def outline(a: float, b: float, e: float, f: float, inset: float, y: float) -> list[Point]:
    a, b, e, f = a + inset, b - inset, e + inset, f - inset
    return [(a, y, e), (b, y, e), (b, y, f), (a, y, f), (a, y, e)]


class Pulls:
    """Matching handles along X that stand out from the plane y = 0."""

    def __init__(self, s: Rig, *styles: str) -> None:
        usual = ("bar", "bow", "block", "pull", "rod", "arch", "ball", "stud", "cup", "staple")
        usual += ("tab", "tab")
        self.s, self.style = s, s.pick(*styles or usual)
        self.paint = s.pick(s.grey, s.grey, s.dark, s.finish)()
        self.r, self.rose = s.u(0.004, 0.013) * (1 if styles else s.chunky), s.p(0.25)
        self.flat = s.pick(1, 1, s.u(0.6, 2.5))
        self.out, self.inset = self.r * s.u(2.5, 5), s.u(0.55, 0.95)

    def draw(self, length: float) -> None:
        s, r, x, out, paint = self.s, self.r, length / 2, self.out, self.paint
        if self.style in ("bar", "bow", "block", "pull", "none"):
            with s.at(scale=(1, 1, 1 if self.style == "pull" else self.flat)):
                return handle(s, self.style, length, paint, r)
        feet = [i * x * self.inset for i in SIDES] if self.style in ("rod", "arch") else [0.0]
        with s.part("handle"):
            if self.style == "rod":
                s.tube([(-x, -out, 0), (x, -out, 0)], r, paint)
                for foot in feet:
                    s.tube([(foot, 0, 0), (foot, -out, 0)], r * 0.7, paint)
            elif self.style == "arch":
                with s.at(rx=90, scale=(1, self.flat, 1)):
                    s.tube(arc(feet[1], out, 0, 180), r, paint)
            elif self.style == "staple":
                with s.at(rx=90):
                    s.frame(length, r * 2 * self.flat, (0, out), r * 0.9, paint, sill=False)
            elif self.style == "tab":
                s.box(length * self.inset, (-out * self.flat / 3, 0), r * 3.5, paint)
            elif self.style == "cup":
                s.soft(min(length, 0.1), (-out, out * 0.1), r * 4, paint, 0.7)
            elif self.style == "ball":
                s.tube([(0, 0, 0), (0, -out * 0.6, 0)], r * 0.8, paint)
                s.soft(r * 4, (-out * 0.5 - r * 3, -out * 0.5), r * 4, paint, 1)
            elif self.style == "lever":
                s.tube([(0, 0, 0), (0, -out * 1.3, 0)], r * 1.1, paint)
                s.soft((-r, 0.12), around(-out * 1.3, 2 * r), 2.2 * r, paint, self.inset - 0.55)
            else:
                s.tube([(0, 0, 0), (0, -out * 0.7, 0)], [r * 2 * self.inset, r * 2], paint)
            for foot in feet if self.rose or self.style == "lever" else ():
                s.tube([(foot, 0, 0), (foot, -r * 0.5, 0)], r * 2.2, paint)


def controls(s: Rig, x: Span, z: Span, knobs: float = 0.5) -> None:
    """Rows of knobs or buttons, and displays, over a panel in the plane y = 0."""
    (left, right), (low, high), paint = ends(x), ends(z), s.casing()
    if (right - left) > (high - low):
        zones = [(each, z) for each in cells(x, s.n(1, 3), (right - left) * 0.03)]
    else:
        zones = [(x, each) for each in cells(z, s.n(2, 3), (high - low) * 0.03)]
    for across, up in zones:
        w, h = np.diff(ends(across))[0], np.diff(ends(up))[0]
        if s.p(0.22):
            s.box(cells(across, 1, w * 0.1)[0], (-w * 0.01, 0), cells(up, 1, h * 0.2)[0], s.dark())
            continue
        turns, square, ridged = s.p(knobs), s.p(0.6), s.p(0.5)
        rows = 1 if turns or h < w / 2 else s.n(1, 3)
        columns = max(1, min(s.n(2, 6), round(w / h * rows * s.u(0.3, 1.3))))
        r = min(w / columns, h / rows) * (s.u(0.22, 0.42) if turns else s.u(0.12, 0.36))
        rise, flat, taper = r * s.u(0.5, 1.5), s.pick(1, s.u(0.4, 1)), s.u(0.7, 1)
        for row in cells(up, rows):
            for column in cells(across, columns):
                with s.at(sum(column) / 2, 0, sum(row) / 2, rx=90):
                    if turns:
                        _knob(s, r, rise, taper, paint, ridged)
                        continue
                    with s.moving("button", "prismatic", Z):
                        if square:
                            s.box(2.4 * r, 2 * r * flat, (0, rise * 0.3), paint)
                        else:
                            s.disc(r, (0, rise * 0.35), paint)


def _knob(s: Rig, r: float, rise: float, taper: float, paint: Paint, ridged: bool) -> None:
    with s.moving("knob", "revolute", Z):
        top = rise * (0.5 if ridged else 1)
        s.lathe([0, r, r * taper, 0], [0, 0, top, top], paint)
        if ridged:
            s.box(r * 0.4, 1.7 * r * taper, (top, rise * 1.1), paint)


def wheels(s: Rig, places: list[tuple[float, float]], r: float, width: float) -> None:
    """On the ground, with their axles along X."""
    tyre, hub, style = s.pick(s.dark, s.dark, s.finish)(), s.casing(), s.n(0, 3)
    inner, t, spokes = r * s.u(0.5, 0.88), width / 2, s.n(2, 5)
    for x, y in places:
        with s.at(x, y, r, ry=90), s.moving("wheel", "revolute", Z):
            if not style:
                s.disc(r, width, tyre)
                continue
            radii = [inner, r * 0.95, r, r, r * 0.95, inner, inner]
            s.lathe(radii, [-t, -t, -t / 2, t / 2, t, t, -t], tyre)
            s.disc(inner * (0.25 if style == 1 else 1), width * (0.6 + 0.17 * style), hub)
            for k in range(spokes if style == 1 else 0):
                with s.at(rz=180 * k / spokes):
                    s.box(2 * inner, r * 0.07, t * 0.5, hub)
