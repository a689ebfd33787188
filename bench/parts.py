"""How well a model finds parts and joints: `python -m bench.parts [SOURCES]`.

SOURCES holds the files that train/marks.toml lists. Without it, those are left out.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from shapechat.corpus.marked import TEST_AUTHORS, UNSURE, MarkedMesh, moved, read_marks
from shapechat.corpus.splits import part_split
from shapechat.corpus.synthetic.meshes import generate_marked
from shapechat.geometry.parts.joints import Group, to_parts
from shapechat.geometry.parts.pieces import find_pieces, overlap, padded, shared_volume, volume
from shapechat.geometry.results import Joint, Part
from shapechat.model.checkpoint import load_tower, locate, read_config, resolve_dtype
from shapechat.model.config import PieceConfig
from shapechat.model.observer import Evidence, Observer
from shapechat.shapes import pack
from shapechat.shapes.frames import TO_Z_UP
from shapechat.shapes.readers import read
from shapechat.train.data.marked import MARKS

from .objects import corpus_folder

_UNSEEN_SEED = 987_654
_NAMES = PieceConfig.names
ROWS = (
    "Parts found",
    *(f"{name.capitalize()}s found" for name in _NAMES),
    "Boxes that are right",
    "Count of doors and of drawers exact",
    "Joint type right, axis within 15°",
    "Hinge on the right edge",
    "Objects without parts that get none",
)


def judge(marked, said, size):
    """Right or wrong, for each thing that a row counts in one object."""
    flags, true = defaultdict(list), [part for part in marked.parts if part.name != UNSURE]
    unsure = [part for part in marked.parts if part.name == UNSURE]
    wanted, given, doubted = (
        padded(np.reshape([part.box for part in parts], (-1, 2, 3)), size)
        for parts in (true, said, unsure)
    )
    named = np.reshape([t.name == s.name for t in true for s in said], (len(true), len(said)))
    fits = (overlap(wanted[:, None], given) >= 0.5) & named.astype(bool)
    matches = {t: s for t, s in zip(*linear_sum_assignment(-1.0 * fits), strict=True) if fits[t, s]}
    for index, name in enumerate([*(part.name for part in true), *marked.unplaced]):
        flags["Parts found"].append(index in matches)
        flags[f"{name.capitalize()}s found"].append(index in matches)
    excused = (shared_volume(given[:, None], doubted) > 0.5 * volume(given)[:, None]).any(1)
    counted = [i for i in range(len(said)) if i in matches.values() or not excused[i]]
    flags["Boxes that are right"] = [i in matches.values() for i in counted]
    counts = [
        [names.count("door"), names.count("drawer")]
        for names in ([*(t.name for t in true), *marked.unplaced], [said[i].name for i in counted])
    ]
    if any(counts[0]):
        flags["Count of doors and of drawers exact"] = [counts[0] == counts[1]]
    if not (true or marked.unplaced):
        flags["Objects without parts that get none"] = [not counted]
    for t, s in matches.items():
        if joint := true[t].joint:
            found = said[s].joint
            alike = found and found.type == joint.type
            is_right = bool(alike and abs(np.dot(found.axis, joint.axis)) > np.cos(np.radians(15)))
            flags["Joint type right, axis within 15°"].append(is_right)
            if joint.origin and joint.type == "revolute" and true[t].name == "door" and found:
                miss = np.linalg.norm(np.cross(np.subtract(found.origin, joint.origin), joint.axis))
                reach = np.linalg.norm(np.cross(wanted[t, 1] - wanted[t, 0], joint.axis))
                flags["Hinge on the right edge"].append(is_right and miss < 0.25 * reach)
    return flags


def by_size(cloud):
    """The control: each separate solid is named by the proportions of its box alone."""
    pieces, groups = find_pieces(cloud.scene, cloud.rotation), []
    for index in np.flatnonzero(pieces.cuts[:, 1] & pieces.seen.any(1)):
        low, high = (pieces.boxes[index] - pieces.bounds[0]) / pieces.size
        (thin, wide), tall = np.sort((high - low)[:2]), (high - low)[2]
        rules = {
            "wheel": low[2] < 0.01 and abs(wide - tall) < 0.05 * tall and thin < 0.7 * tall,
            "door": thin < 0.06 and tall > wide > 0.15,
            "drawer": thin < 0.06 and wide > tall > 0.08,
            "lid": low[2] > 0.6 and thin > 0.8 * wide > 0.1 and tall < wide,
            "handle": 0.03 < max(wide, tall) < 0.25 and thin < 0.05 and low[2] > 0.05,
        }
        groups += [Group(name, np.array([index]), 1) for name, fits in rules.items() if fits][:1]
    return to_parts(groups, pieces, cloud)


def source_marked():
    """Test families' meshes in the data folder, with the parts that their authors named."""
    folder, turn = corpus_folder().with_name("objects"), TO_Z_UP["y"]
    for row in map(json.loads, (folder / "index.jsonl").read_text().splitlines()):
        held = row["author"] in TEST_AUTHORS or part_split(row["family"]) == "test"
        parts = []
        for part in row.get("parts") or () if held and row["split"] == "validation" else ():
            box = np.sort(np.reshape(part["box"], (2, 3)) @ turn.T, axis=0).ravel().tolist()
            joint = part.get("axis") and Joint(
                part["joint"], list(turn @ part["axis"]), list(turn @ part["origin"])
            )
            parts += [Part(part["name"], box, joint=joint or None)] * (part["name"] in _NAMES)
        if parts:
            yield MarkedMesh(row["label"], moved(read(pack(folder / row["file"])), turn), parts)


def cell(flags):
    """The share over objects' flags, with a 95% interval from resampling the objects."""
    sums = np.array([(sum(each), len(each)) for each in flags if each]).reshape(-1, 2)
    if not len(sums):
        return "none"
    draws = sums[np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))].sum(1)
    low, high = np.quantile(100 * draws[:, 0] / draws[:, 1], [0.025, 0.975])
    right, count = sums.sum(0)
    return f"{right / count:.0%} ({low:.0f} to {high:.0f}) of {count}"


def table(title, columns):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for row in ROWS:
        cells = [cell([flags[row] for flags in judged]) for judged in columns.values()]
        if set(cells) != {"none"}:
            print(f"| {row} | {' | '.join(cells)} |")


@torch.inference_mode()
def answers(observer, marked):
    """Each method's verdicts. The kind comes from the model's own naming, as it does in use."""
    tower = observer.tower
    cloud = marked.cloud(tower.config.points)
    features, votes = tower.perceive(observer.points(cloud), is_upright=True)
    evidence = Evidence(features.queries, observer.look(cloud))
    said = {"Piece head": observer.parts(cloud, evidence, None), "Sizes alone": by_size(cloud)}
    if votes is not None:
        head, tower.piece_head = tower.piece_head, None
        said["Box votes"], tower.piece_head = observer.parts(cloud, evidence, votes), head
    size = np.ptp(cloud.bounds, axis=0).max()
    return {method: judge(marked, parts, size) for method, parts in said.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="?")
    parser.add_argument("--model")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--generated", type=int, default=124)
    given = parser.parse_args()
    folder, cpu = locate(given.model), torch.device("cpu")
    observer = Observer(load_tower(folder, read_config(folder)), cpu, resolve_dtype("auto", cpu))
    marks = [each for each in read_marks(MARKS) if given.sources and each.split == given.split]
    real = [answers(observer, each.load(given.sources)) for each in marks]
    made = generate_marked(given.generated, _UNSEEN_SEED)
    sets = {
        "real meshes": real,
        "of those by unseen authors": [
            row for row, each in zip(real, marks, strict=True) if each.author in TEST_AUTHORS
        ],
        "generated meshes": [answers(observer, each) for each in made],
    }
    if given.split == "test":
        sets["with their authors' partial marks"] = [answers(observer, m) for m in source_marked()]
    for title, rows in sets.items():
        if rows:
            table(f"{len(rows)} {title}", {key: [row[key] for row in rows] for key in rows[0]})


if __name__ == "__main__":
    main()
