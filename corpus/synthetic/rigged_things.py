"""Vehicles, devices and lidded vessels."""

import numpy as np

from ...shapes.modelling import SIDES, arc, around, cells, steps
from .fittings import loop_handle
from .rigs import Pulls, Rig, X, Y, Z, controls, rigs, wheels


@rigs("car", 2)
@rigs("truck", 2, cargo=True)
def _vehicle(s: Rig, cargo: bool = False) -> None:
    length, r, paint = s.u(1.7, 3.2) + cargo * s.u(0, 2), s.u(0.15, 0.32), s.plastic()
    waist, width = 2 * r + s.u(0.03, 0.25), s.u(0.1, 0.25)
    s.soft(1, length, (r * 0.7, waist), paint, s.pick(0, 0.2, 0.4))
    cab = (-length * 0.48, -length * 0.22) if cargo else (-length * 0.2, length * s.u(0.25, 0.48))
    roof = waist + s.u(0.25, 0.5)
    s.soft(0.92, cab, (waist - 0.1, roof), paint, s.pick(0, 0.3))
    s.box(0.94, cells(cab, 1, 0.08)[0], (waist + 0.05, roof - 0.07), s.glass())
    if cargo:
        s.tray(1.04, (cab[1] + 0.03, length / 2), (waist, waist + s.u(0.2, 1)), 0.03, s.plastic())
    for j in SIDES:
        s.box(1.02, around(j * length / 2, 0.08), around(r, 0.12), s.grey())
        for i in SIDES:
            s.soft(
                around(i * 0.35, 0.15),
                around(j * length / 2, 0.05),
                around(waist - 0.1, 0.12),
                s.bright(),
                s.pick(0, 1),
            )
    axles = [-length * 0.32, length * 0.33, length * 0.33 - 2.2 * r][: 2 + (length > 3.4)]
    track = 0.5 + s.u(-0.4, 0.6) * width
    wheels(s, [(i * track, y) for i in SIDES for y in axles], r, width)


@rigs("cart", 2)
def _cart(s: Rig) -> None:
    w, d, r, paint = (
        s.u(0.45, 0.8),
        s.u(0.6, 1.3),
        s.pick(s.u(0.04, 0.1), s.u(0.1, 0.35)),
        s.finish(),
    )
    floor, width = (2 * r + 0.02, r * 0.6) if r < 0.1 else (r, s.u(0.04, 0.1))
    for z in steps(floor, 0.8, s.n(1, 3) if r < 0.1 else 1):
        s.tray(w, d, (z, z + s.u(0.04, 0.25)), s.pick(0, 0.02), paint)
    axles = s.pick((-0.4, 0.4), (-0.4, 0.4), (0.1,))
    wheels(s, [(i * (w + width) / 2, d * y) for i in SIDES for y in axles], r, width)
    for y in axles:
        s.tube([(-w / 2, d * y, r), (w / 2, d * y, r)], 0.012, s.grey())
    lean, metal = d / 2 + s.u(0, 0.3), s.grey()
    for i in SIDES:
        s.tube([(i * w * 0.45, d / 2, floor), (i * w * 0.45, lean, 1)], 0.014, metal)
    with s.part("handle"):
        s.tube([(-w / 2, lean, 1), (w / 2, lean, 1)], 0.02, s.plastic())


@rigs("office chair")
def _swivel_chair(s: Rig) -> None:
    paint, base, r, reach = s.fabric(), s.casing(), s.u(0.022, 0.04), s.u(0.26, 0.36)
    s.tube([(0, 0, 0.1), (0, 0, 0.45)], s.u(0.02, 0.035), base)
    s.soft(0.48, 0.46, (0.45, s.u(0.48, 0.55)), paint)
    s.soft(0.44, (0.22, 0.28), (s.u(0.5, 0.65), s.u(0.85, 1.25)), paint)
    s.box(0.06, (0.27, 0.29), (0.44, 0.8), base)
    aligned, width = s.p(0.5), s.u(0.02, 0.05)
    for turn in steps(0, 288, 5):
        x, y = reach * np.cos(np.radians(turn)), reach * np.sin(np.radians(turn))
        s.tube([(0, 0, 0.13), (x, y, 2 * r + 0.015)], 0.018, base)
        with s.at(x, y, rz=0 if aligned else turn + 90):
            wheels(s, [(0, 0)], r, width)


@rigs("radio", 3)
@rigs("remote control", 1, flat=True)
def _device(s: Rig, flat: bool = False) -> None:
    w, d, h = (s.u(0.25, 0.7), s.u(0.08, 0.15), 1) if flat else (1, s.u(0.2, 0.8), s.u(0.2, 0.9))
    s.slab(w, (0, d), (0, h), s.casing(), s.pick(0, 0.02))
    split = h * (0.9 if flat else s.u(0.25, 0.6))
    controls(s, w * 0.9, (h * 0.05, split), 0 if flat else 0.45)
    if flat:
        return s.tip(0.8)
    if s.p(0.6):
        s.box(w * s.u(0.5, 0.9), (-0.005, 0), (split + h * 0.05, h * 0.93), s.casing())
    for i in s.pick(SIDES, ()):
        s.box(around(i * 0.4, 0.06), (d * 0.1, d * 0.9), (-0.02, 0), s.dark())
    if s.p(0.3):
        with s.at(y=d / 2, z=h, rx=-90, scale=(2.5, 3.5, 2.5)):
            Pulls(s, "bow", "arch", "staple").draw(s.u(0.12, 0.35))


@rigs("light switch")
def _switch(s: Rig) -> None:
    s.slab(1, (0, s.u(0.05, 0.4)), (0, h := s.u(0.6, 1.4)), s.casing(), s.pick(0, 0.05))
    size, paint = s.u(0.2, 0.6), s.casing()
    if s.p(0.35):
        with s.at(z=h / 2, rx=90), s.moving("knob", "revolute", Z):
            return s.disc(size / 2, (0, s.u(0.05, 0.2)), paint)
    for x in cells(size, s.n(1, 3), 0.005):
        with s.moving("button", "prismatic", Y):
            s.box(x, (-0.05, 0), around(h / 2, size * h), paint)


@rigs("cooktop")
def _cooktop(s: Rig) -> None:
    w, iron = s.u(0.3, 0.9), s.dark()
    s.box(w, (0, s.u(0.01, 0.06)), (0, 0.5), s.casing())
    controls(s, w * 0.8, (0.02, 0.09), 0.85)
    for x in cells(w, round(w / 0.28)):
        for z in 0.2, 0.39:
            with s.at(sum(x) / 2, 0, z, rx=90):
                s.disc(r := s.u(0.04, 0.085), (0, 0.01), iron)
                s.disc(r * s.u(0.4, 0.8), (0.01, s.u(0.012, 0.03)), s.grey())
    s.tip(1)


def _lid(s: Rig, r: float, z: float, power: float, hinged: bool) -> None:
    rise, skirt, paint = r * s.u(0.03, 0.45), r * s.u(0.02, 0.2), s.casing()
    joint = s.moving("lid", "revolute", X, (0, r, z)) if hinged else s.moving("lid", "prismatic", Z)
    with joint:
        heights = [z, z, z + skirt, z + skirt + rise * 0.8, z + skirt + rise]
        s.lathe([s.pick(0, r * 0.9), r, r, r * 0.6, 0], heights, paint, power)
    if s.p(0.3 if hinged else 0.9):
        with s.at(z=heights[-1] - rise * 0.05, rx=-90, scale=(7 * r,) * 3):
            Pulls(s, "pull", "ball", "stud", "arch", "bow").draw(0.09)


@rigs("teapot", 3, spouted=True)
@rigs("pot", 2)
def _pot(s: Rig, spouted: bool = False) -> None:
    h, paint = s.u(0.9, 2.4) if spouted else s.u(0.6, 1.7), s.pick(s.plastic, s.casing)()
    foot, rim = (s.u(0.55, 1), s.u(0.45, 0.85)) if spouted else (s.u(0.8, 1), 1)
    t = np.linspace(0, 1, s.n(4, 12))
    radii = foot + (rim - foot) * t + s.u(0, 0.45 if spouted else 0.1) * np.sin(np.pi * t)
    if spouted and s.p(0.5):
        s.lathe([0, *radii, 0], [0, *t * h, h], paint)
    else:
        s.shell(radii.tolist(), (t * h).tolist(), s.pick(0, 0.04), paint)
    if s.p(0.9 if spouted else 0.65):
        _lid(s, rim * s.u(0.85 if spouted else 1, 1.06), h, 1, False)
    elif s.p(0.5):
        s.lathe([rim, rim * 1.08, rim * 1.08, rim], [h - 0.1, h - 0.1, h, h], s.near(paint))
    belly, grip = radii[len(t) // 2], s.pick(paint, s.dark())
    if not spouted:
        pulls = Pulls(s, "bow", "arch", "staple", "block")
        for i in SIDES:
            with s.at(i, z=h * 0.85, rz=90 * i, scale=(7, 7, 6)):
                pulls.draw(0.09)
        return
    reach, start, r = s.u(0.4, 1), h * s.u(0.3, 0.65), s.u(0.12, 0.28)
    path = [(0.1 - belly - reach * k, 0, start + (h - start) * k**1.5) for k in steps(0, 1, 5)]
    with s.part("spout"):
        s.tube(path, steps(r, r * s.u(0.3, 0.7), 5), paint)
    if s.p(0.35):
        with s.part("handle"):
            s.tube(arc(rim + 0.12, s.u(0.8, 1.3), 0, 180, z=h * 0.9), s.u(0.04, 0.1), grip)
    else:
        loop_handle(
            s, belly * 0.9, h * 0.55, s.u(0.5, 0.9), h * s.u(0.5, 0.7), s.u(0.05, 0.1), grip
        )


@rigs("trash can", 2)
def _bin(s: Rig) -> None:
    h, paint, power = s.u(1.8, 3.8), s.plastic(), s.pick(1, 1, 0.15, 0.35)
    s.shell([s.u(0.7, 1), 1], [0, h], s.pick(0, 0.04), paint, power)
    for z in s.pick((), (h - 0.12,), (0, h - 0.12)):
        s.lathe([1, 1.05, 1.05, 1], [z, z, z + 0.12, z + 0.12], s.near(paint), power)
    if s.p(0.7):
        _lid(s, s.u(1, 1.1), h, power, hinged=power < 1)
    if power < 1 and s.p(0.5):
        wheels(s, [(i * 1.05, 0.85) for i in SIDES], s.u(0.25, 0.42), 0.2)
    elif s.p(0.4):
        s.box(0.5, (-1.3, -0.8), (0.05, 0.13), s.dark())


@rigs("toolbox", 2)
@rigs("box", 1)
@rigs("suitcase", 1, lidded=False)
def _case(s: Rig, lidded: bool = True) -> None:
    w, d, h, paint = s.u(0.4, 0.8), s.u(0.15, 0.35), s.u(0.15, 0.35) * (2 - lidded), s.finish()
    rise, lip, opened = (
        s.u(0.015, 0.12) * lidded * s.chunky,
        s.pick(0, 0.008),
        s.pick(0, 0, s.u(30, 130)),
    )
    if lidded:
        s.tray(w, (-d, 0), (0, h), s.pick(0, 0.01), paint)
        with s.at(z=h, rx=-opened), s.moving("lid", "revolute", X):
            s.soft(w + lip, (-d - lip, lip), (0, rise), s.near(paint), s.pick(0, 0, 0.2))
    else:
        s.soft(w, (-d, 0), (0, h), paint, s.u(0.1, 0.35))
    for i in s.pick(SIDES, (0,), ()):
        s.box(around(i * w * 0.3, 0.04), (-d - 0.012, -d), (h - 0.05, h), s.grey())
    if not lidded or (not opened and s.p(0.5)):
        with s.at(y=-d / 2, z=h + rise, rx=-90):
            Pulls(s, "bow", "arch", "staple", "rod").draw(s.u(0.1, 0.2))


@rigs("washing machine", 2)
def _washer(s: Rig) -> None:
    d, h, r, out, paint = (
        s.u(0.45, 0.65),
        s.u(0.8, 0.92),
        s.u(0.15, 0.25),
        s.u(0.02, 0.06),
        s.casing(),
    )
    s.slab(0.6, (0, d), (0, h), paint, s.pick(0, 0.01))
    s.box(0.6, (-0.006, d), (h - 0.14, h + 0.005), s.near(paint))
    with s.at(y=-0.006):
        controls(s, (s.pick(-0.27, -0.05), 0.27), (h - 0.12, h - 0.02))
    inner = r * s.u(0.6, 0.85)
    with s.at(z=h * s.u(0.42, 0.5), rx=90), s.moving("door", "revolute", Y, (-r, 0, 0)):
        s.lathe([r, r, (r + inner) / 2, inner], [0, out * 0.7, out, out * 0.6], s.casing())
        s.lathe([inner, inner * 0.6, 0], [out * 0.6, *[out * s.u(0, 1.2)] * 2], s.glass())
