"""Lift real objects in MuJoCo by their first grasp: `python -m bench.grasps [FILE ...]`.

Without files, the smallest validation objects of $SHAPECHAT_DATA/objects that have real sizes.
Files are meshes in metres. Nothing is rescaled, and what does not stand by itself is left out.
"""

import argparse
import json
import os
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import trimesh
from shapechat.geometry import gripper
from shapechat.geometry.grasps import find_grasps
from shapechat.geometry.measurements import measure
from shapechat.shapes import load_cloud

from . import lifting
from .lifting import HAND
from .objects import share
from .render import least_ms

STEADY_DEGREES = 15
FIRST, CENTRE = "First grasp", "Through the centre"
#: The fingers' friction for the same grasp. With the last, only what is hooked should rise.
FRICTIONS = {FIRST: lifting.FRICTION, f"{FIRST}, friction 0.3": 0.3, f"{FIRST}, slippery": 0.001}


def validation_files():
    if "SHAPECHAT_DATA" not in os.environ:
        sys.exit("Name some meshes, or set SHAPECHAT_DATA to a folder that holds objects/.")
    folder = Path(os.environ["SHAPECHAT_DATA"], "objects")
    rows = map(json.loads, (folder / "index.jsonl").read_text().splitlines())
    sized = [row for row in rows if row["split"] == "validation" and row["size_m"]]
    return [folder / row["file"] for row in sorted(sized, key=lambda row: max(row["size_m"]))]


def standing(paths):
    """Each one's path, cloud, mesh on the table, and the table's height in the upright frame."""
    for path in paths:
        cloud = load_cloud(path, 2048, units="m", scene=True)
        vertices = cloud.scene.vertices @ cloud.rotation.T * cloud.radius
        mesh = trimesh.Trimesh(vertices, cloud.scene.faces, process=False)
        mesh.remove_unreferenced_vertices()
        floor = np.array([0, 0, mesh.bounds[0, 2]])
        if lifting.stands(mesh.apply_translation(-floor)):
            yield path, cloud, mesh, floor
        else:
            print(f"{path.name} does not stand", file=sys.stderr)


def pose(grasp, cloud, floor):
    """The fingertips' midpoint, the frame and the gap, by the conventions of docs/grasps.md."""
    first, second = cloud.from_file_frame(np.array(grasp.contacts)) * cloud.radius - floor
    center, closing = (first + second) / 2, (second - first) / np.linalg.norm(second - first)
    frame = gripper.frames(closing, cloud.rotation @ grasp.approach)
    tips = center + frame[2] * HAND.tip(frame, grasp.width_m, center[2])
    return tips, frame, HAND.gap(grasp.width_m)


def through_the_centre(mesh, center):
    """From above, wide open, across the narrowest way, as near the centre as the palm allows."""
    yaws = np.radians(np.arange(0, 180, 2))
    axes = np.column_stack([np.cos(yaws), np.sin(yaws), 0 * yaws])
    closing = axes[np.ptp(axes @ mesh.vertices.T, axis=1).argmin()]
    under_palm = mesh.bounds[1, 2] - gripper.FINGER_LENGTH + 0.002
    height = max(center[2] - gripper.TIP_REACH, under_palm, gripper.GROUND_GAP)
    frame = gripper.frames(closing, np.array([0.0, 0, -1]))
    return np.array([*center[:2], height]), frame, HAND.opening


def trial(cloud, mesh, floor, cache):
    """The first grasp or None, the milliseconds that finding it takes, and each way's outcome."""
    center = measure(cloud).center_of_mass
    milliseconds, grasps = least_ms(lambda: find_grasps(cloud, center, []))
    model = lifting.cached(mesh, cache)
    outcomes = {CENTRE: lifting.lift(model, *through_the_centre(mesh, model.body("object").ipos))}
    for way, friction in FRICTIONS.items() if grasps else ():
        outcomes[way] = lifting.lift(model, *pose(grasps[0], cloud, floor), friction)
    return next(iter(grasps), None), milliseconds, outcomes


def report(trials):
    grasps, times, outcomes = zip(*trials, strict=True)
    grasped = [each for each in outcomes if FIRST in each]
    print(f"Get a grasp: {share([grasp is not None for grasp in grasps])}")
    print(f"CPU ms to find them: median {np.median(times):.0f}, most {max(times):.0f}\n")
    print(f"| Grasp | Objects | Holds | And turns under {STEADY_DEGREES}° |\n|---|---|---|---|")
    rows = [(way, "with a grasp", grasped) for way in (*FRICTIONS, CENTRE)]
    for way, title, chosen in [*rows, *((way, "all", outcomes) for way in (FIRST, CENTRE))]:
        found = [each.get(way, lifting.Outcome(False, 0)) for each in chosen]
        steady = [each.held and each.degrees < STEADY_DEGREES for each in found]
        print(f"| {way} | {title} | {share([each.held for each in found])} | {share(steady)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--cache", type=Path, default=Path("runs/lifting"), help="of scenes")
    options, trials = parser.parse_args(), []
    for path, *thing in islice(standing(options.files or validation_files()), options.count):
        trials.append(trial(*thing, options.cache))
        grasp, _, outcomes = trials[-1]
        size = thing[1].extents.round(3)
        ways = [f"{way}: {each.held}, {each.degrees:.0f}°" for way, each in outcomes.items()]
        print(path.name, size, grasp and grasp.score, *ways, sep="  ", file=sys.stderr)
    if not trials:
        sys.exit("None of the objects stands by itself.")
    report(trials)


if __name__ == "__main__":
    main()
