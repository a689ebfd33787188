"""Measurements against exact values, beside the simplest rivals: `python -m bench.measurements`.

With SHAPECHAT_DATA, also on the validation objects. The seeds are not those of the tests.
"""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from shapechat.geometry.measurements import measure
from shapechat.geometry.usual_sizes import doubt_units

from tests.geometry import solids
from tests.geometry.solids import loaded, measured

from .conditions import depth_scan
from .render import least_ms, torus

EACH = 6
FORMS = {
    "Meshes": (solids.as_mesh, 0.05),
    "Damaged meshes": (solids.as_damaged, 0.05),
    "16,000 points": (solids.as_points, 0.15),
    "100,000 points, 0.2% noise": (solids.as_scan, 0.15),
    "100,000 points, 0.5% noise": (partial(solids.as_points, count=100_000, noise=0.005), 0.15),
}
SCALARS = ("volume_l", "capacity_l", "tipping_degrees")


def funnel(u):
    mouth, stem, height, wall = u(0.05, 0.08), u(0.015, 0.02), u(0.08, 0.14), u(0.004, 0.006)
    side = [(stem, 0), (stem, height / 2), (mouth, height)]
    return solids.whole(solids.turned([*side, *((r - wall, z) for r, z in side[::-1]), side[0]]))


def goblet(u):
    foot, stem, top, wall = u(0.03, 0.04), u(0.005, 0.008), u(0.035, 0.045), u(0.003, 0.005)
    floor, height = u(0.05, 0.08), u(0.14, 0.18)
    inner = [(0, floor + wall), (0.6 * top - wall, floor + wall), (top - wall, height)]
    outer = [(0, 0), (foot, 0), (foot, wall), (stem, 2 * wall), (stem, floor), (0.6 * top, floor)]
    mesh = solids.turned([*outer, (top, height), *inner[::-1]])
    return solids.whole(mesh, solids.turned([*inner, (0, height)]).volume)


def steps(u):
    width, tread, rise = u(0.4, 0.8), u(0.15, 0.3), u(0.12, 0.2)
    return solids.union([[(0, i * tread, 0), (width, 3 * tread, (i + 1) * rise)] for i in range(3)])


#: The last three are in no test, and no setting was chosen on them.
FAMILIES = (*solids.FAMILIES, funnel, goblet, steps)


def error(found, exact):
    if found is None:
        return np.nan
    return abs(found / exact - 1) if exact else np.inf if found else 0.0


def errors(values, known):
    """Of a size, a centre and the scalars. The centre's is a share of the longest side."""
    size, center, *scalars = values
    extents = known.mesh.extents
    return [
        np.abs(size / extents - 1).max(),
        np.nan if center is None else np.linalg.norm(center - known.center) / extents.max(),
        *(error(value, getattr(known, name)) for value, name in zip(scalars, SCALARS, strict=True)),
    ]


def ours(source):
    found = measured(source)
    return [np.array(found.size_m), found.center_of_mass, *(getattr(found, n) for n in SCALARS)]


def by_box(known):
    size = known.mesh.extents
    tilt = np.degrees(np.arctan2(size[:2].min(), size[2]))
    return [size, known.mesh.bounds.mean(axis=0), 1000 * size.prod(), 1000 * size.prod(), tilt]


def by_hull(known):
    """Its capacity is the hull less the mesh's signed volume."""
    hull = solids.whole(known.mesh.convex_hull)
    room = max(round(1000 * (ConvexHull(known.mesh.vertices).volume - known.mesh.volume), 6), 0)
    return [known.mesh.extents, hull.center, hull.volume_l, room, hull.tipping_degrees]


def row(title, tolerance, values, objects):
    table = np.array([errors(found, known) for found, known in zip(values, objects, strict=True)])
    cells = [
        f"{right}, {nulls} null" if nulls else str(right)
        for right, nulls in zip((table <= tolerance).sum(0), np.isnan(table).sum(0), strict=True)
    ]
    print(f"| {title} | {tolerance:.0%} | {' | '.join(cells)} |")


def generated():
    rng = np.random.default_rng(2024)
    objects = [solids.make(family, rng) for family in FAMILIES for _ in range(EACH)]
    print(f"| Of {len(objects)} | Within | Size | Centre | Volume | Capacity | Tipping |")
    print("|---" * 7 + "|")
    found = {}
    for title, (form, tolerance) in FORMS.items():
        found[title] = [ours(form(known, rng)) for known in objects]
        row(title, tolerance, found[title], objects)
    row("Rival: the meshes' bounding box", 0.05, map(by_box, objects), objects)
    row("Rival: the meshes' convex hull", 0.05, map(by_hull, objects), objects)
    others = [found["Meshes"][i - i % EACH + (i + 1) % EACH] for i in range(len(objects))]
    row("Control: another mesh of the same family", 0.05, others, objects)


def real(folder):
    items = map(json.loads, (folder / "index.jsonl").read_text().splitlines())
    items = [item for item in items if item["split"] == "validation"]
    rng, unknown, volumes, boxes, partial_views = np.random.default_rng(0), 0, [], [], []
    for number, item in enumerate(items):
        path = folder / item["file"]
        found = measured(path, up="y")
        unknown += found.volume_l is None
        mesh = trimesh.load_scene(path).to_mesh()
        mesh = trimesh.Trimesh(mesh.vertices, mesh.faces)
        if mesh.is_volume and mesh.body_count == 1:
            volumes.append(error(found.volume_l, 1000 * mesh.volume))
        if number % 4 == 0:
            boxes.append(
                np.prod(found.oriented_size_m) / trimesh.bounds.oriented_bounds(mesh)[1].prod()
            )
            partial_views.append(measured(depth_scan(path, rng), up="y"))
    print(f"\nReal meshes with no volume: {unknown} of {len(items)}")
    print(f"Watertight, within 5%: {np.sum(np.array(volumes) <= 0.05)} of {len(volumes)}")
    print(f"Box at most 5% above trimesh's: {np.sum(np.array(boxes) <= 1.05)} of {len(boxes)}")
    for name in SCALARS:
        nulls = sum(getattr(found, name) is None for found in partial_views)
        print(f"One-sided scans with null {name}: {nulls} of {len(partial_views)}")
    sized = [(item["label"], max(item["size_m"])) for item in items if item["size_m"]]
    for scale in 1, 100, 0.01:
        doubted = sum(bool(doubt_units(kind, scale * length, 1)) for kind, length in sized)
        print(f"Units doubted at {scale} times the true size: {doubted} of {len(sized)}")


def timings():
    mesh = torus(160, False)
    soup = {
        "xyz": mesh.triangles.reshape(-1, 3),
        "faces": np.arange(mesh.faces.size).reshape(-1, 3),
    }
    sources = {
        f"{len(mesh.faces):,} triangles": {"xyz": mesh.vertices, "faces": mesh.faces},
        "The same, unwelded and with holes": soup
        | {"faces": np.delete(soup["faces"], np.s_[::100], 0)},
        "16,000 points": np.asarray(mesh.sample(16_000)),
        "1,000,000 points": np.asarray(mesh.sample(1_000_000)),
    }
    print("\n| Input | Processor time, ms |\n|---|---|")
    for title, source in sources.items():
        print(f"| {title} | {least_ms(partial(measure, loaded(source)))[0]:.0f} |")


if __name__ == "__main__":
    generated()
    if "SHAPECHAT_DATA" in os.environ:
        real(Path(os.environ["SHAPECHAT_DATA"], "objects"))
    timings()
