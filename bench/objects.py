"""Real objects from a corpus folder, saved as the files that a user would send."""

import os
import sys
from pathlib import Path

import numpy as np
import trimesh
from shapechat.corpus.objects import read_objects
from shapechat.train.recipe import read_recipe


def corpus_folder():
    if "SHAPECHAT_DATA" not in os.environ:
        sys.exit("Set SHAPECHAT_DATA to a folder that holds corpus/.")
    return Path(os.environ["SHAPECHAT_DATA"], "corpus")


def objects(split):
    """One object from each family, in a seeded order."""
    found = read_objects(
        corpus_folder(), test_shards=read_recipe("default").test_shards, split=split
    )
    shuffled = [found[index] for index in np.random.default_rng(0).permutation(len(found))]
    return list({item.family: item for item in shuffled}.values())


def save(items, folder):
    """Binary PLY files, named by number."""
    paths = [Path(folder, f"{index}.ply") for index in range(len(items))]
    for item, path in zip(items, paths, strict=True):
        colors = (item.points[:, 3:] * 255).round().astype("uint8") if item.has_color else None
        trimesh.PointCloud(item.points[:, :3], colors).export(path)
    return paths
