"""Furniture, appliances and doorways, built in the many ways that modellers build them."""

from ...shapes.modelling import SIDES, Paint, Span, around, cells, ends, steps
from .fittings import carcass, legs
from .rigs import Pulls, Rig, X, Y, Z, controls, outline, rigs, wheels


class Facade:
    """Matching doors and drawers, mounted on the plane y = 0."""

    def __init__(self, s: Rig, paint: Paint, thick: float, *pulls: str) -> None:
        self.s, self.paint, self.pulls = s, s.near(paint), Pulls(s, *pulls)
        self.style = s.pick("flat", "flat", "flat", "boards", "sunken", "raised", "skin")
        thick *= s.chunky
        self.y = (-thick, 0.0) if s.p(0.65) else (-s.pick(0.003, thick * s.u(0.1, 0.6)), thick)
        self.gap, self.bar = s.pick(0.001, 0.002, s.u(0.002, 0.025) * s.chunky), s.u(0.03, 0.09)
        self.rounding, self.tray = s.pick(0, s.u(0.002, 0.012)), s.pick("", "", "shell", "boards")
        self.grip, self.level, self.bare = s.u(0.07, 0.3), s.u(0.15, 0.85), s.p(0.14)
        self.margin, self.across = s.u(0.03, 0.07) * s.chunky**0.7, s.p(0.2)

    def door(
        self, x: Span, z: Span, side: int, pane: Paint | None = None, shift: float = 0
    ) -> None:
        """Its handle is on the left (-1), the right (1) or the top (0). With `shift` it slides."""
        s, (a, b), (e, f) = self.s, ends(x), ends(z)
        hinge = (a if side > 0 else b, self.y[0], e)
        joint = ("prismatic", X) if shift else ("revolute", Z if side else X)
        with s.at(y=shift), s.moving("door", *joint, hinge):
            self._front(x, z, pane)
        length = min(self.grip * max(1, f - e), (f - e) * 0.7, (b - a) * 0.4 if self.across else 9)
        level = min(max(e + (f - e) * self.level, e + length * 0.7), f - length * 0.7)
        reach = (b - a) / 2 - self.margin - self.across * length / 2
        if side:
            self._pull((a + b) / 2 + side * reach, shift, level, length, 0 if self.across else 90)
        else:
            self._pull((a + b) / 2, 0, f - self.margin, (b - a) * s.u(0.5, 0.9))

    def doors(self, x: Span, z: Span, pane: Paint | None = None) -> None:
        (a, b), s = ends(x), self.s
        if b - a < s.u(0.5, 0.8):
            return self.door(x, z, s.pick(*SIDES), pane)
        if s.p(0.08):
            middle, thick = (a + b) / 2, self.y[1] - self.y[0]
            self.door((a, middle + 0.04), z, -1, pane, -1e-4)
            return self.door((middle - 0.04, b), z, 1, pane, -1.2 * thick)
        for half, side in zip(cells(x, 2), (1, -1), strict=True):
            self.door(half, z, side, pane)

    def drawers(self, x: Span, z: Span, depth: float, count: int) -> None:
        s, (a, b) = self.s, ends(x)
        spots = (0.25, 0.75) if b - a > 0.6 and s.p(0.4) else (0.5,)
        inside, back = (a + 0.03, b - 0.03), (self.y[1], depth * s.u(0.7, 0.95))
        for e, f in cells(z, count):
            pulled = -depth * s.u(0.1, 0.5) if self.tray and s.p(0.04) else 0
            with s.at(y=pulled), s.moving("drawer", "prismatic", Y):
                self._front(x, (e, f), None)
                up = e + (f - e) * 0.15, f - (f - e) * 0.2
                if self.tray == "shell":
                    s.tray(inside, back, up, 0, self.paint)
                elif self.tray:
                    for edge in inside:
                        s.box(around(edge, 0.01), back, up, self.paint)
                    s.box(inside, back, around(up[0], 0.006), self.paint)
                    s.box(inside, around(back[1], 0.01), up, self.paint)
            for spot in spots:
                level = e + (f - e) * min(max(self.level, 0.5), 0.8)
                length = min(self.grip, (b - a) * 0.6 / len(spots))
                self._pull(a + (b - a) * spot, pulled, level, length)

    def _pull(self, x: float, y: float, z: float, length: float, turn: float = 0) -> None:
        if not self.bare:
            with self.s.at(x, self.y[0] + y, z, ry=turn):
                self.pulls.draw(length)

    def _front(self, x: Span, z: Span, pane: Paint | None) -> None:
        s, (front, back), paint = self.s, self.y, self.paint
        (a, b), (e, f) = cells(x, 1, self.gap)[0], cells(z, 1, self.gap)[0]
        bar, step = min(self.bar, (f - e) / 4, (b - a) / 4), (back - front) * 0.3
        panels = cells((e + bar / 2, f - bar / 2), 1 + (f - e > 1.2), bar / 2)
        if self.style == "boards":
            s.frame((a, b), self.y, (e, f), bar, paint)
            s.box(
                (a + bar, b - bar), (front + step, back - step), (e + bar, f - bar), pane or paint
            )
        elif self.style == "planks":
            for each in cells((a, b), s.n(3, 6), 0.002):
                s.box(each, self.y, (e, f), paint)
            for share in 0.2, 0.8:
                s.box((a, b), (front - step, back), around(e + (f - e) * share, bar), s.near(paint))
        elif self.style == "sunken":
            rims = (0, back), (0, front), (bar, front), (bar, front + step)
            s.sheet([outline(a, b, e, f, *rim) for rim in rims], paint)
            rim = outline(a, b, e, f, bar, front + step)
            s.sheet([[rim[3], rim[2]], [rim[0], rim[1]]], pane or paint)
        else:
            depth = (front, front + 1e-4) if self.style == "skin" else self.y
            s.slab((a, b), depth, (e, f), paint, self.rounding * (self.style != "skin"))
            for each in panels if pane or self.style == "raised" else ():
                s.slab((a + bar, b - bar), (front - step / 2, front), each, pane or paint)


def _case(s: Rig, w: float, d: float, z: tuple[float, float], paint: Paint) -> None:
    if s.p(0.3):
        return s.slab(w, (0, d), z, paint, s.pick(0, 0.01))
    carcass(s, w, d, z, paint)


def _column(s: Rig, facade: Facade, x: Span, z: Span, d: float, layout: str) -> None:
    """Each letter of `layout` is a row: doors, drawers or an open shelf, from the bottom."""
    (low, high), shares = ends(z), [s.u(0.25, 0.5) if c == "w" else s.u(0.8, 1.5) for c in layout]
    for letter, share in zip(layout, shares, strict=True):
        row = low, (low := low + (high - ends(z)[0]) * share / sum(shares))
        if letter in "wW":
            count = max(1, min(6, round((row[1] - row[0]) / s.u(0.16, 0.35))))
            facade.drawers(x, row, d, count)
            continue
        if letter == "d":
            facade.doors(x, row, s.glass() if s.p(0.12) else None)
        for level in steps(*row, s.n(2, 4))[1:] if letter == "o" or s.p(0.4) else ():
            s.box(x, (0.04, d), (level - 0.018, level), facade.paint)


@rigs("cabinet", 10, w=(0.35, 1.6), h=(0.45, 2), layouts="d d d dw Wd dd do od W")
@rigs("dresser", 5, w=(0.5, 1.8), h=(0.6, 1.3), layouts="W W W Ww dw")
@rigs("wardrobe", 4, w=(0.7, 2.4), h=(1.7, 2.3), layouts="d d wd Wd")
@rigs("nightstand", 4, w=(0.35, 0.6), h=(0.35, 0.7), layouts="W W dw ow wo d")
@rigs("tv stand", 3, w=(1, 2.2), h=(0.35, 0.65), layouts="d W o o wo")
@rigs("bookcase", 2, w=(0.5, 2), h=(0.9, 2.2), layouts="o o o do wo")
@rigs("filing cabinet", 1, w=(0.38, 0.5), h=(0.6, 1.4), layouts="W")
def _cased(s: Rig, w: Span, h: Span, layouts: str) -> None:
    w, h, d, paint = s.u(*ends(w)), s.u(*ends(h)), s.u(0.3, 0.62), s.finish()
    base = _unit(s, w, d, h, paint, layouts)
    if s.p(0.6):
        lip = s.u(0, 0.04)
        s.box(w + 2 * lip, (-lip - 0.01, d), (h, h + s.u(0.015, 0.05)), s.near(paint))
        if s.p(0.15):
            s.box(w, (d - 0.02, d), (h, h + s.pick(0.1, 0.1, 0.7)), s.near(paint))
    if base and s.p(0.5):
        s.box(w - 0.02, (s.pick(0.04, 0, -0.015), d), (0, base), s.near(paint))
    elif base:
        with s.at(y=d / 2):
            legs(s, w - 0.02, d - 0.02, base, s.near(paint))


def _unit(s: Rig, w: float, d: float, h: float, paint: Paint, layouts: str) -> float:
    base, edge = s.pick(0, s.u(0.04, 0.1), s.u(0.05, 0.3 * min(h, 1))), s.pick(0, 0.02, 0.04)
    edge *= s.chunky
    if "o" in layouts:
        s.frame(w, (0, d), (base, h), s.u(0.015, 0.035), paint)
        s.box(w, (d - 0.01, d), (base, h), paint)
    else:
        _case(s, w, d, (base, h), paint)
    facade, layout = Facade(s, paint, s.u(0.012, 0.035)), s.pick(*layouts.split())
    for index, x in enumerate(cells(w - 2 * edge, max(1, round(w / s.u(0.4, 1.1))))):
        if index:
            s.box(around(x[0], 0.018), (0.002, d), (base, h), paint)
        _column(s, facade, x, (base + edge, h - edge), d, layout)
        layout = s.pick(layout, s.pick(*layouts.split()))
    return base


@rigs("desk", 4)
@rigs("table", 2, pedestals=False)
def _desk(s: Rig, pedestals: bool = True) -> None:
    w, d, h, paint = s.u(0.6 + 0.4 * pedestals, 1.7), s.u(0.45, 0.8), s.u(0.55, 0.78), s.finish()
    s.box(w + 0.04, (-0.03, d + 0.02), (h, h + s.u(0.02, 0.05)), s.near(paint))
    if not pedestals or s.p(0.2):
        apron, facade = (h - s.u(0.1, 0.16), h), Facade(s, paint, 0.015)
        _case(s, w - 0.03, d, apron, paint)
        for x in cells(w - 0.18, s.n(1, 3))[: s.pick(0, 3, 3)]:
            facade.drawers(x, cells(apron, 1, 0.012)[0], d, 1)
        with s.at(y=d / 2):
            return legs(s, w, d, h, paint)
    unit, sides = s.u(0.33, 0.45), s.pick((-1,), (1,), SIDES)
    for i in SIDES:
        if i in sides:
            with s.at(i * (w - unit) / 2):
                _unit(s, unit, d, h, paint, "W W dw d")
        s.box(around(i * (w / 2 + 0.002), 0.02), (0, d), (0, h), paint)
    s.box(w, (d - 0.02, d), (h * s.u(0.2, 0.8), h), paint)
    if s.p(0.15):
        wheels(s, [(i * w / 2, y) for i in SIDES for y in (0.05, d - 0.05)], 0.03, 0.03)


@rigs("sink", 3)
def _vanity(s: Rig) -> None:
    w, d, h, metal = s.u(0.5, 1.4), s.u(0.4, 0.6), s.u(0.65, 0.8), s.grey()
    _unit(s, w, d, h, s.finish(), "d d dw W")
    s.tray(w + 0.02, (-0.02, d), (h, top := h + s.u(0.04, 0.15)), s.u(0.05, 0.09), s.casing())
    rise, reach, r = s.u(0.05, 0.25), s.u(0.08, 0.2), s.u(0.008, 0.02)
    with s.at(y=d - 0.04, z=top):
        bend = [(0, -reach * k, rise + reach * up) for k, up in ((0.2, 0.3), (0.8, 0.3), (1, 0))]
        with s.part("spout"):
            s.tube([(0, 0, 0), (0, 0, rise), *s.pick(bend, [(0, -reach, rise)])], r, metal)
        for i in s.pick(SIDES, ()):
            with s.at(i * 0.09), s.moving("knob", "revolute", Z):
                s.lathe([0, 0.015, 0.012, 0.025, 0.025, 0], [0, 0, 0.03, 0.03, 0.05, 0.05], metal)


@rigs("refrigerator", 3)
@rigs("stove", 3, kind="stove")
@rigs("dishwasher", 1, kind="dishwasher")
@rigs("microwave", 2, kind="microwave")
def _appliance(s: Rig, kind: str = "") -> None:
    w, d, paint = s.u(0.5, 0.95), s.u(0.5, 0.7), s.casing()
    h = {"": s.u(0.85, 2), "microwave": w * s.u(0.5, 0.65)}.get(kind, s.u(0.6, 0.92))
    facade = Facade(s, paint, s.u(0.015, 0.07), "bar", "bow", "block", "rod", "arch", "staple")
    facade.style = s.pick("flat", "flat", "sunken" if kind else "flat")
    _case(s, w, d, (0, h), paint)
    w -= s.pick(0, 0, s.u(0.02, 0.1))
    low, top = s.u(0, 0.1), h - s.u(0.08, 0.16)
    if not kind:
        return _column(s, facade, w, (low, h), d, s.pick("d", "dd", "dd", "wd"))
    if kind == "microwave":
        facade.door((-w / 2, split := w * s.u(0.2, 0.32)), (0, h), 1, s.dark())
        panel = (split, w / 2), (0.0, h)
    else:
        if kind == "stove" and s.p(0.4):
            facade.drawers(w, (low, low := low + 0.16), d, 1)
        facade.door(w, (low, top), 0, s.dark() if kind == "stove" and s.p(0.8) else None)
        panel = (-w / 2, w / 2), (top, h)
    s.box(panel[0], facade.y, panel[1], s.near(paint))
    with s.at(y=facade.y[0]):
        controls(s, *panel, 0.85 if kind == "stove" else 0.35)
    for i in SIDES if kind == "stove" else ():
        for y in 0.28, 0.72:
            with s.at(i * w / 4, d * y, h):
                s.disc(s.u(0.04, 0.1), (0, 0.015), Paint((0.1, 0.1, 0.1)))


@rigs("door", 4)
def _doorway(s: Rig) -> None:
    count, h, t, paint = s.pick(1, 1, 1, 2), s.u(1.9, 2.3), s.u(0.03, 0.08), s.finish()
    t, w = t * s.chunky, s.u(0.7, 1) * count * s.pick(1, s.chunky**0.5)
    bar, depth = s.u(0.04, 0.12) * s.chunky, s.u(0.08, 0.25) * s.chunky
    facade = Facade(s, paint, t)
    facade.y, facade.bare, facade.gap, facade.bar = (-t / 2, t / 2), True, 0.003, s.u(0.08, 0.16)
    facade.style = s.pick("flat", "boards", "sunken", "raised", "planks")
    if s.p(0.85):
        with s.at(y=s.pick(0, depth / 2 - t / 2)):
            s.frame(w + 2 * bar, depth, (0, h + bar), bar, s.near(paint), sill=s.p(0.15))
    pulls, level = Pulls(s, "lever", "lever", "lever", "ball", "pull", "rod"), s.u(0.9, 1.1)
    pane, hinged = s.glass() if s.p(0.3) else None, s.p(0.5)
    for x, side in zip(cells(w, count), (1, -1), strict=False):
        facade.door(x, (0, h), side, pane)
        for j in s.pick(SIDES, SIDES, SIDES, (-1,), ()):
            place, upright = (x[side > 0] - side * 0.07, j * t / 2, level), pulls.style == "rod"
            with s.at(*place, ry=90 * upright, scale=(-side, -j, 1)):
                pulls.draw(0.3)
        for z in (0.25, h - 0.25) if hinged else ():
            s.tube([(x[side < 0], -t / 2, z + k * 0.05) for k in SIDES], 0.008, pulls.paint)
