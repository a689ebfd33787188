"""How well the model locates parts: `python -m bench.parts`."""

import argparse

import torch
from shapechat.corpus.shards import labelled_objects
from shapechat.corpus.splits import part_test_families
from shapechat.corpus.synthetic import generate
from shapechat.model.checkpoint import locate, read_config
from shapechat.model.heads.parts import THINNEST, overlap
from shapechat.serve.perception import Perception
from shapechat.train.recipe import read_recipe

from .objects import corpus_folder, share, source

_UNSEEN_SEED = 987_654


def solid(box):
    """A part with no thickness gets the least that a predicted box has."""
    box = torch.as_tensor(box, dtype=torch.float32).view(2, 3)
    half = (box.diff(dim=0) / 2).clamp(min=THINNEST)
    return box.mean(0) + torch.cat([-half, half])


def score(perception, names, items):
    """Whether each true part has a box of its name with IoU over 0.25, and each box such a part."""
    found, right = {name: [] for name in names}, []
    for item in items:
        boxes = perception.encode(source(item)).parts
        for name in names:
            true = [solid(part.box) for part in item.parts if part.name == name]
            said = [solid(part.box) for part in boxes if part.name == name]
            found[name] += [any(overlap(t, s) > 0.25 for s in said) for t in true]
            right += [any(overlap(t, s) > 0.25 for t in true) for s in said]
    every = [flag for flags in found.values() for flag in flags]
    return {"Parts found": every} | found | {"Boxes that match a part": right}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    folder = locate(parser.parse_args().model)
    config = read_config(folder)
    perception, names = Perception(folder, config), config.tower_config.parts
    real = labelled_objects(corpus_folder(), test_shards=read_recipe("default").test_shards)
    held = part_test_families(real)
    real = [o for o in real if o.family in held and any(p.name in names for p in o.parts)]
    real = list({item.family: item for item in real}.values())
    columns = [score(perception, names, items) for items in (real, generate(400, _UNSEEN_SEED))]
    print(f"| | {len(real)} real held-out families | 400 generated objects |\n|---|---|---|")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(share(column[row]) for column in columns)} |")


if __name__ == "__main__":
    main()
