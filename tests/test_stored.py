"""What earlier releases wrote, in `stored/`, with random weights and generated boxes.

Commit 5a3d6dc wrote `decoder` and `checkpoint-1`, 9121fce `checkpoint-3`, and 1be11b9 the rest.
Each checkpoint has the outputs that its own release gave.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from shapechat.cli.main import main
from shapechat.corpus.shards import CloudReader, each_object, shard_names, shard_splits
from shapechat.corpus.store import read_records
from shapechat.model.config import FORMAT_VERSION
from shapechat.model.modeling import ShapeChatModel


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("stored"), tmp_path / "stored"))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_checkpoint_gives_the_outputs_that_it_gave(version):
    folder = Path(f"checkpoint-{version}")
    expected = load_file(folder / "outputs.safetensors")
    assert main(["export", "--model", str(folder), "--dtype", "float32", "--out", "new"]) == 0
    for source, written in (folder, version), ("new", FORMAT_VERSION):
        model = ShapeChatModel.from_pretrained(source)
        assert model.config.format_version == written
        logits = model(expected["input_ids"], expected["points"]).logits[0, -1]
        torch.testing.assert_close(logits, expected["logits"], atol=1e-4, rtol=1e-4)


def test_a_checkpoint_keeps_the_numbers_that_its_weights_were_trained_with():
    ShapeChatModel.from_pretrained("checkpoint-2", merge=False).save_pretrained("new")
    tower = json.loads(Path("new/config.json").read_text())["tower_config"]
    assert (tower["sure_probability"], tower["part_threshold"], tower["part_gain"]) == (0.7, 0.4, 8)


def test_a_corpus_opens_whole():
    corpus = Path("corpus-1")
    assert sorted(shard_splits(corpus).values()) == ["test", "train", "validation"]
    bin_, unlabelled = map(CloudReader(corpus).load, each_object(corpus, ["train-0000"]))
    assert (bin_.label, bin_.caption, bin_.size) == ("bin", "A tall bin.", [1, 2, 3])
    assert [part.name for part in bin_.parts + bin_.unplaced_parts] == ["lid", "pedal"]
    assert bin_.points[bin_.cloud.part == 1, 2].min() > 0.6
    assert unlabelled.label is None and unlabelled.points.shape == (64, 6)
    found = [(r.record.conclusion, r.review, r.turn) for r in read_records(corpus, "train-0000")]
    assert found == [("A bin.", "accepted", 0), ("It opens.", None, 1), ("It turns.", "edited", 0)]


@pytest.mark.parametrize("name", ["corpus-format-1", "corpus"])
def test_real_corpora_open_whole(data, name):
    corpus = data / name
    clouds = CloudReader(corpus)
    for shard in shard_names(corpus):
        lines = (corpus / f"{shard}.jsonl").read_text().splitlines()
        for item, row in zip(each_object(corpus, [shard]), map(json.loads, lines), strict=True):
            assert {"format": 1} | item.to_row() == {"format": 1} | row
            assert len(clouds.load(item).points) >= 2048
    assert name == "corpus" or any(r.review for r in read_records(corpus, "train-0000"))


def test_a_training_run_goes_on_from_its_last_stage_on_labels(capsys):
    command, recipe = ["train", "recipe.toml", "--corpus", "corpus-1", "--out"], Path("recipe.toml")
    assert main([*command, "run"]) == 1 and "needs records = true" in capsys.readouterr().err
    opening, _, last = recipe.read_text().split("[[stage]]")
    recipe.write_text(opening.replace("checkpoint-1", "run/labels") + "[[stage]]" + last)
    assert main([*command, "new"]) == 0
    before, now = (
        json.loads(Path(run, "records.losses.json").read_text()) for run in ("run", "new")
    )
    assert now == [pytest.approx(before[0], rel=1e-4)]

    # As that release would have recorded this run: with settings that are gone.
    then = json.loads(Path("run/records.settings.json").read_text())
    then |= {"stages": then["stages"][1:], "start": "run/labels"}
    Path("new/records.settings.json").write_text(json.dumps(then))
    assert main([*command, "new"]) == 0
    recipe.write_text(recipe.read_text().replace("epochs = 1", "epochs = 2"))
    assert main([*command, "new"]) == 1
