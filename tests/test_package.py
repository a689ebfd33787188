import ast
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from shapechat.model.checkpoint import DEFAULT_MODEL, locate, read_config

ROOT = Path(__file__).parents[1]
FOLDERS = [
    "cli",
    "common",
    "corpus",
    "demo",
    "geometry",
    "jobs",
    "judge",
    "kernels",
    "model",
    "serve",
    "shapes",
    "train",
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source") / "shapechat"
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "runs")
    return shutil.copytree(ROOT, copy, ignore=leftovers)


@pytest.fixture(scope="module")
def wheel(source):
    subprocess.run([sys.executable, "-m", "build", "-w", source], check=True, capture_output=True)
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_of_the_package(source, wheel):
    files = (path for folder in FOLDERS for path in (source / folder).rglob("*") if path.is_file())
    held = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("shapechat/")}
    assert held == {f"shapechat/{path.relative_to(source)}" for path in files}


def test_the_installed_wheel_answers_offline_from_outside_the_checkout(wheel, meshes, tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel]
    subprocess.run(install, check=True, capture_output=True)
    # Without `site`, the editable install's hook is not loaded and cannot fill a gap.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *filter(is_packages, sys.path)])}
    command = [sys.executable, "-S", site / "bin/shapechat", "ask", meshes / "chair.ply"]
    locate((config := read_config(DEFAULT_MODEL)).base_decoder)
    for name in "model", "describer":
        locate(config.tower_config.view_head[name])
    with socket.create_server(("127.0.0.1", 0)) as hub:
        env["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.getsockname()[1]}"
        command += ["What is this?", "--json"]
        out = subprocess.check_output(command, cwd=tmp_path, env=env, timeout=300)
        assert not select.select([hub], [], [], 0)[0], "a cached model needs no network"
    assert "chair" in json.loads(out)["answer"]


def is_packages(path):
    return path.endswith("-packages")


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("shapechat.serve, shapechat.cli.main", {"torch", "trimesh", "gradio"}),
        ("shapechat.train.run, shapechat.model.export", {"vllm", "trimesh", "gradio"}),
    ],
)
def test_imports_stay_light(modules, absent):
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert absent.isdisjoint(loaded.split())


MAY_IMPORT = {
    "common": set(),
    "kernels": set(),
    "shapes": set(),
    "geometry": {"shapes"},
    "model": {"kernels", "shapes", "geometry"},
    "corpus": {"shapes", "geometry"},
    "train": {"model", "corpus", "kernels", "shapes", "geometry"},
    "serve": {"model", "kernels", "shapes", "geometry"},
    "jobs": {"serve", "model", "kernels", "shapes", "geometry"},
    "judge": {"train", "serve", "model", "corpus", "kernels", "shapes", "geometry"},
    "demo": {"serve", "shapes", "geometry", "kernels"},
    "cli": set(FOLDERS),
}


def test_imports_run_one_way():
    paths = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]
    modules = {path.relative_to(ROOT).with_suffix("").parts: path for path in paths}
    graph = {module: set() for module in modules}
    for module, path in modules.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
                assert base[0] in {module[0], "common", *MAY_IMPORT[module[0]]}, path
                graph[module] |= {base, *((*base, each.name) for each in node.names)} & graph.keys()
    assert len(list(TopologicalSorter(graph).static_order())) == len(modules)
