import json
from dataclasses import replace

import numpy as np
import pytest
from shapechat.corpus.marked import STEPS, TEST_AUTHORS, UNSURE, Marks, read_marks
from shapechat.corpus.objects import CorpusError
from shapechat.corpus.synthetic.meshes import generate_marked
from shapechat.model.checkpoint import load_tower, read_config
from shapechat.model.config import PieceConfig
from shapechat.train.data.marked import MARKS
from shapechat.train.recipe import Recipe
from shapechat.train.run import run_recipe
from shapechat.train.stages import RecipeError, read_stage

STAGE = {"name": "pieces", "train": "pieces", "steps": 40, "batch": 6, "learning_rate": 5e-3}
STAGE |= {"generated": 16, "head": {"width": 32, "depth": 1}}


def test_the_stage_adds_a_head_that_learns(tiny_model, tmp_path):
    recipe = Recipe([read_stage(STAGE)], start=str(tiny_model), precision="float32")
    folder = run_recipe(recipe, tmp_path / "no corpus", tmp_path)
    assert load_tower(folder, read_config(folder)).piece_head.config.width == 32
    losses = [row["pieces"] for row in json.loads((tmp_path / "pieces.losses.json").read_text())]
    assert np.mean(losses[-10:]) < 0.6 * np.mean(losses[:5])


def test_missing_meshes_are_refused_before_any_training(tiny_model, tmp_path):
    recipe = Recipe([read_stage(STAGE | {"corpus": "meshes"})], start=str(tiny_model))
    with pytest.raises(CorpusError, match="lacks the marked mesh"):
        run_recipe(recipe, tmp_path, tmp_path / "run")
    with pytest.raises(RecipeError, match="needs a corpus or generated"):
        read_stage(STAGE | {"generated": 0})


def test_no_family_or_test_author_is_in_two_splits():
    marks, splits = list(read_marks(MARKS)), {}
    for each in marks:
        assert splits.setdefault(each.family, each.split) == each.split
        assert each.split == "test" or each.author not in TEST_AUTHORS
        assert {row[0] for row in each.parts} <= {*PieceConfig.names, UNSURE}
    assert set(splits.values()) == {"train", "validation", "test"}


def test_marks_follow_a_mesh_that_is_stood_up_and_stretched(meshes):
    top = [0, 0, STEPS // 2, STEPS, STEPS, STEPS]
    marks = Marks("mug.ply", "mug", "mug", "", [["lid", top, "revolute", "z"]], up="z")
    marked = replace(marks, size=[2, 3, 4]).load(meshes)
    bounds, (lid,) = marked.cloud().bounds, marked.parts
    assert np.ptp(bounds, axis=0) == pytest.approx([2, 3, 4])
    assert lid.box == pytest.approx([*bounds[0, :2], bounds[0, 2] + 2, *bounds[1]])
    assert lid.joint.axis == [0, 0, 1]


def test_generated_meshes_repeat_and_have_every_kind_of_part():
    meshes = list(generate_marked(140, 1))
    assert [m.parts for m in generate_marked(9, 1)] == [m.parts for m in meshes[:9]]
    assert {part.name for mesh in meshes for part in mesh.parts} == set(PieceConfig.names)
