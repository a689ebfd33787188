"""The README's examples, as written. `make` and `pip` are what CI and test_package.py run."""

import json
import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import trimesh
from huggingface_hub import cached_assets_path
from shapechat.cli.main import main

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()


def test_the_examples_work(meshes, running, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    moved = partial(cached_assets_path, assets_dir=tmp_path / "cache")
    monkeypatch.setattr("shapechat.jobs.library.cached_assets_path", moved)
    shutil.copytree(meshes, "assets")
    # glTF has Y up.
    turn = trimesh.transformations.rotation_matrix(-1.5708, [1, 0, 0])
    trimesh.load(meshes / "chair.ply").apply_transform(turn).export("chair.glb")
    lines = re.findall(r"^shapechat (.*)", README, re.MULTILINE)
    *commands, serve = (shlex.split(line, comments=True) for line in lines)
    printed = {}
    for command in commands:
        assert main(command) == 0
        printed[command[0]] = capsys.readouterr().out
    assert "chair" in printed["ask"] and "sit" in printed["ask"].lower()
    assert printed["search"].splitlines()[0].endswith("chair.ply")
    assert "chair.ply" in Path(printed["gallery"].strip()).read_text()
    captions = [json.loads(line) for line in Path("captions.jsonl").read_text().splitlines()]
    assert {line["file"] for line in captions if line["answer"]} == {
        p.name for p in meshes.iterdir()
    }

    (script,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    free_ports = "--grpc-port", 0, "--http-port", 0
    with running("shapechat", *serve, *free_ports, ready="Serving gRPC on") as (_, addresses):
        exec(script.replace("127.0.0.1:50051", addresses.split()[0]))
    assert "chair" in capsys.readouterr().out


def test_every_link_in_the_manual_leads_somewhere():
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = {re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles}
                assert anchor in slugs, (page.name, path, anchor)
