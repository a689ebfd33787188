"""Furniture that holds things behind doors, in drawers or on shelves."""

from ...shapes.modelling import CORNERS, SIDES, arc, around, cells, steps
from .fittings import Fronts, carcass, handle, legs
from .sketch import Sketch, builds

Range = tuple[float, float]


def cupboard(
    s: Sketch, w: float, d: float, h: float, layouts: tuple[str, ...], top: bool = True
) -> None:
    """Columns of doors, drawers and open shelves. The front is at y = 0 and the top at `h`."""
    paint = s.finish()
    fronts, base = Fronts(s, paint), s.pick(0, s.u(0.04, 0.1), s.u(0.05, min(0.25, h * 0.35)))
    carcass(s, w, d, (base, h), paint)
    if base and s.p(0.5):
        s.box(w - 0.02, (0.04, d), (0, base), s.near(paint))
    elif base:
        with s.at(y=d / 2):
            legs(s, w - 0.03, d - 0.03, base, s.near(paint))
    if top and s.p(0.55):
        lip = s.u(0, 0.035)
        s.box(w + 2 * lip, (-lip - 0.015, d), (h, h + s.u(0.015, 0.045)), s.near(paint))
    edge = s.pick(0, 0.02, 0.03)
    low, high = base + edge, h - edge
    rows = max(1, min(6, round((high - low) / s.u(0.15, 0.32))))
    same, layout = s.p(0.5), s.pick(*layouts)
    for index, x in enumerate(cells(w - 2 * edge, max(1, round(w / s.u(0.45, 1.1))))):
        if index:
            s.box(around(x[0], 0.018), (0, d), (low, high), paint)
            layout = layout if same else s.pick(*layouts)
        band = min(s.u(0.12, 0.22), (high - low) * 0.4)
        if layout == "drawers":
            fronts.drawers(x, (low, high), d, rows)
        elif layout in ("drawer over door", "drawer over shelf"):
            fronts.drawers(x, (high - band, high), d, 1)
            if layout == "drawer over door":
                fronts.doors(x, (low, high - band))
        elif layout == "door over drawers":
            split = low + (high - low) * s.u(0.2, 0.4)
            fronts.drawers(x, (low, split), d, max(1, round((split - low) / 0.25)))
            fronts.doors(x, (split, high))
        elif layout == "stacked":
            split = low + (high - low) * s.u(0.35, 0.6)
            fronts.doors(x, (low, split))
            fronts.doors(x, (split, high), s.pick(None, s.glass()))
        elif layout == "shelf over drawer":
            fronts.drawers(x, (low, (low + high) / 2), d, 1)
        elif layout == "door":
            fronts.doors(x, (low, high), s.glass() if s.p(0.12) else None)
        if layout != "drawers" and ("shelf" in layout or s.p(0.5)):
            for z in steps(low, high, 3 + int(h > 1.2) * s.n(0, 2))[1:-1]:
                s.box(x, (0.03, d), around(z, 0.018), paint)


@builds("dresser", weight=7, w=(0.6, 1.7), d=(0.38, 0.55), h=(0.7, 1.3), layouts=("drawers",))
@builds(
    "wardrobe",
    weight=4,
    w=(0.8, 2.2),
    d=(0.5, 0.68),
    h=(1.75, 2.3),
    layouts=("door", "door", "door over drawers"),
)
@builds(
    "nightstand",
    weight=4,
    w=(0.38, 0.58),
    d=(0.33, 0.48),
    h=(0.4, 0.65),
    layouts=("drawers", "drawers", "drawer over door", "drawer over shelf", "shelf over drawer"),
)
@builds(
    "tv stand",
    weight=2,
    w=(1.1, 2.1),
    d=(0.35, 0.5),
    h=(0.35, 0.58),
    layouts=("door", "drawers", "shelf", "shelf over drawer", "shelf over drawer"),
)
@builds(
    "kitchen counter",
    w=(1.6, 3),
    d=(0.58, 0.75),
    h=(0.85, 0.95),
    layouts=("door", "drawers", "drawer over door"),
)
def _cased(s: Sketch, w: Range, d: Range, h: Range, layouts: tuple[str, ...]) -> None:
    cupboard(s, s.u(*w), s.u(*d), s.u(*h), layouts)


@builds("cabinet", weight=16)
def cabinet(s: Sketch) -> None:
    if s.p(0.25):
        cupboard(
            s, s.u(0.4, 1.2), s.u(0.3, 0.55), s.u(1.1, 2), ("door", "stacked", "door over drawers")
        )
    else:
        cupboard(
            s,
            s.pick(s.u(0.35, 0.9), s.u(0.4, 1.7)),
            s.u(0.3, 0.65),
            s.u(0.5, 1),
            ("door", "door", "drawer over door", "drawer over door", "drawers"),
        )


@builds("bookcase", weight=2, books=True)
@builds("shelf", weight=2, books=False)
def shelves(s: Sketch, books: bool) -> None:
    w, d, h, t = s.u(0.5, 1.8), s.u(0.22, 0.4 if books else 0.6), s.u(0.8, 2.2), s.u(0.015, 0.045)
    paint = s.finish()
    levels = steps(s.u(0.02, 0.15), h, max(3, round(h / s.u(0.27, 0.45))))
    if books:
        for x in steps(-w / 2, w / 2, s.pick(2, 2, 2 + int(w / 0.45))):
            s.box(around(x, t), d, (0, h), paint)
        if s.p(0.75):
            s.box(w, (d / 2 - 0.008, d / 2), (0, h), s.near(paint))
    elif s.p(0.25):
        levels = levels[: s.n(1, 2)]
        for z in levels:
            for i in SIDES:
                with s.at(i * w * 0.35, z=z, rz=90):
                    s.prism([(-d * 0.3, 0), (d / 2, 0), (d / 2, -d * 0.6)], 0.02, paint)
    else:
        post = s.near(paint)
        for i, j in CORNERS:
            s.box(around(i * w / 2, 0.035), around(j * d / 2, 0.035), (0, h), post)
    filled = s.p(0.5 if books else 0.3)
    for z in levels:
        s.box(w, d, (z - t, z), paint)
        x = -w / 2 + s.u(0.02, 0.3)
        while filled and z < levels[-1] and x < w / 2 - 0.25 and s.p(0.92):
            width = s.u(0.03, 0.12) if books else s.u(0.1, 0.25)
            s.box((x, x + width), d * s.u(0.5, 0.85), (z, z + s.u(0.15, 0.26)), s.fabric())
            x += width + s.pick(0, 0, s.u(0, 0.2))


@builds("chest")
def chest(s: Sketch) -> None:
    w, d, h, paint = s.u(0.7, 1.2), s.u(0.4, 0.65), s.u(0.3, 0.5), s.pick(s.wood, s.finish)()
    band = s.grey(0.1, 0.7)
    rise = s.pick(0.02, s.u(0.1, 0.28), s.u(0.1, 0.28))
    straps = [(i * w * 0.35) for i in s.pick(SIDES, SIDES, ())]
    s.tray(w, d, (0, h), s.pick(0, 0.03), paint)
    for x in straps:
        s.tray(around(x, 0.06), d + 0.02, (0, h), 0, band)
    s.box(0.08, (-d / 2 - 0.02, -d / 2), (h - 0.1, h), band)
    outline = [(-d / 2, 0), (d / 2, 0), *[(x, z) for x, _, z in arc(d / 2, rise, 0, 180, z=0.04)]]
    with s.part("lid", "revolute"), s.at(z=h, rz=90):
        s.prism(outline, w, paint)
        for x in straps:
            s.tube([(a, x, z) for a, z in outline[1:]], 0.018, band)
    for i in s.pick(SIDES, ()):
        with s.at(i * w / 2, z=h * 0.7, rz=90 * i):
            handle(s, "bow", 0.16, band, 0.01)
