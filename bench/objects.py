"""Real objects from a corpus folder, and the forms in which a user would send them."""

import os
import sys
from pathlib import Path

import numpy as np
import trimesh
from scipy.stats import binomtest
from shapechat.corpus.shards import labelled_objects
from shapechat.train.recipe import read_recipe


def corpus_folder():
    if "SHAPECHAT_DATA" not in os.environ:
        sys.exit("Set SHAPECHAT_DATA to a folder that holds corpus/.")
    return Path(os.environ["SHAPECHAT_DATA"], "corpus")


def objects(split):
    """One object from each family of "train", "validation" or "test", in a seeded order."""
    recipe = read_recipe("default")
    found = labelled_objects(
        corpus_folder(), test_shards=recipe.test_shards, split=split.replace("validation", "train")
    )
    if split == "validation":
        found = [item for item in found if item.shard in recipe.validation_shards]
    shuffled = [found[index] for index in np.random.default_rng(0).permutation(len(found))]
    return list({item.family: item for item in shuffled}.values())


def source(item):
    return item.points if item.has_color else item.points[:, :3]


def save(items, folder):
    """Binary PLY files, named by number."""
    paths = [Path(folder, f"{index}.ply") for index in range(len(items))]
    for item, path in zip(items, paths, strict=True):
        colors = (item.points[:, 3:] * 255).round().astype("uint8") if item.has_color else None
        trimesh.PointCloud(item.points[:, :3], colors).export(path)
    return paths


def share(flags):
    """With its 95% Wilson interval."""
    if not len(flags):
        return "none"
    low, high = binomtest(int(sum(flags)), len(flags)).proportion_ci(method="wilson")
    return f"{np.mean(flags):.1%} ({low * 100:.0f} to {high * 100:.0f}) of {len(flags)}"
