"""Hand tools, standing or lying."""

from ...shapes.modelling import around, steps
from .rigs import Rig, rigs


@rigs("hammer", 1, head="block")
@rigs("screwdriver", 1, head="shaft")
@rigs("knife", 1, head="blade")
@rigs("spatula", 1, head="paddle")
@rigs("axe", 1, head="wedge")
@rigs("shovel", 1, head="spade")
@rigs("racket", 1, head="bat")
@rigs("saw", 1, head="saw")
def _tool(s: Rig, head: str) -> None:
    length = {"block": 1, "wedge": 1, "spade": s.u(0.6, 0.8)}.get(head, s.u(0.25, 0.55))
    r, metal = s.u(0.02, 0.04) * s.chunky if length > 0.55 else s.u(0.03, 0.075), s.grey()
    with s.part("handle"), s.at(scale=(1, s.pick(1, s.u(0.5, 1)), 1)):
        radii, paint = [r * s.u(0.65, 1) for _ in range(6)], s.pick(s.wood, s.plastic)()
        if head == "saw":
            s.frame(0.22, 0.05, (0, length := s.u(0.18, 0.3)), 0.05, paint)
        else:
            s.lathe([0, *radii, 0], [0, *steps(0, length, 6), length], paint, s.pick(1, 1, 0.4))
        if head == "spade" and s.p(0.5):
            s.frame(0.14, r * 1.5, (-0.12, 0.01), r, s.plastic())
    if head in ("blade", "shaft") and s.p(0.4):
        s.box(r * s.u(1.5, 6), r * 1.6, (length, length + 0.03), metal)
    if head == "block":
        s.soft((-s.u(0.1, 0.2), s.u(0.1, 0.25)), r * 2.5, around(0.95, 0.13), metal, s.u(0, 0.5))
    elif head == "wedge":
        s.prism(
            [(-0.06, 0.86), (0.25, s.u(0.7, 0.85)), (0.25, 1.03), (-0.06, 0.98)], r * 2.2, metal
        )
    elif head in ("spade", "bat", "saw"):
        wide = s.u(0.4, 0.7) if head == "bat" else s.u(0.15, 0.28)
        s.soft(wide, s.u(0.005, 0.04), (length - 0.04, 1.05), s.plastic(), s.pick(0, s.u(0.2, 1)))
    elif head == "blade":
        s.prism(
            [(-r, length), (r * s.u(1, 4), length), (r * s.u(1, 4), 0.9), (-r, 1.1)], 0.008, metal
        )
    else:
        s.tube([(0, 0, length), (0, 0, 0.8 if head == "paddle" else 1)], r * 0.25, metal)
    if head == "paddle":
        s.soft(s.u(0.15, 0.25), 0.012, (0.78, 1.1), metal, s.u(0, 1))
    s.turn(*s.pick((0, 0), (0, 0), (180, 0), (90, 0), (90, 0), (0, 90), (0, s.u(-60, 60))))
