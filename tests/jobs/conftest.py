import json
import os
import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import cached_assets_path
from shapechat.cli.main import main
from shapechat.shapes import Cloud

# Python loads this at start-up. It misbehaves as a format's library might, on files so named.
SABOTAGE = """
import ctypes, os, signal, sys, time

def sabotage(event, arguments):
    if event != "open":
        return
    path = str(arguments[0])
    if path.endswith("crash.npy"):
        os.kill(os.getpid(), signal.SIGKILL)
    if path.endswith("unlucky.npy") and not os.path.exists(path + ".tried"):
        os.mkdir(path + ".tried")
        os.kill(os.getpid(), signal.SIGKILL)
    if path.endswith("noisy.npy"):
        os.write(1, b"a library's warning")
    if path.endswith("hang.npy"):
        ctypes.PyDLL(None).sleep(3600)  # keeps the interpreter's lock
    while path.endswith("held.npy") and os.path.exists(path + ".hold"):
        time.sleep(0.05)

sys.addaudithook(sabotage)
"""


@pytest.fixture
def sabotaged(tmp_path, monkeypatch):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(SABOTAGE)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "in").mkdir()
    return folder


@pytest.fixture
def add(folder):
    """Save a cloud under each name: a new one each, or that of `seed`."""
    seeds = iter(range(1000, 2000))

    def save(*names, seed=None):
        for name in names:
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            random = np.random.default_rng(next(seeds) if seed is None else seed)
            with path.open("wb") as file:
                np.save(file, random.random((300, 6)) * random.uniform(0.2, 1, 6))
        return list(names)

    return save


@pytest.fixture
def run(capsys):
    def call(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture
def refused():
    def check(result, cause):
        assert (result.status, result.out, result.err.count("\n")) == (1, "", 1), result.err
        assert cause in result.err

    return check


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


@pytest.fixture
def command(folder, out, tiny_model):
    settings = ["--max-tokens", "4", "--dtype", "float32", "--engine", "local", "--readers", "2"]
    return ["caption", folder, "--out", out, "--model", tiny_model, *settings]


@pytest.fixture
def lines(out):
    """The output by file, each of which must have exactly one line."""

    def read(path=out):
        found = [json.loads(text) for text in path.read_text().splitlines()]
        by_file = {line.pop("file"): line for line in found}
        assert len(by_file) == len(found)
        return by_file

    return read


@pytest.fixture
def encoded(monkeypatch):
    """Grows by one for each file that goes through the encoder."""
    from shapechat.serve.perception import Perception

    calls = []

    def counting(method):
        def counted(self, source, *arguments, **options):
            calls.extend([source] if isinstance(source, Cloud) else [])
            return method(self, source, *arguments, **options)

        return counted

    for name in "encode", "embed_shape":
        monkeypatch.setattr(Perception, name, counting(getattr(Perception, name)))
    return calls


@pytest.fixture
def other_model(tiny_model, tmp_path):
    """The same config and file sizes, with other weights in the tower."""
    from safetensors.torch import load_file, save_file

    copy = shutil.copytree(tiny_model, tmp_path / "other" / tiny_model.name)
    tensors = load_file(tiny_model / "model.safetensors")
    tensors["tower.head.linear.weight"] = -tensors["tower.head.linear.weight"]
    save_file(tensors, copy / "model.safetensors", {"format": "pt"})
    return copy


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Where indexes are kept."""
    moved = partial(cached_assets_path, assets_dir=tmp_path / "cache")
    monkeypatch.setattr("shapechat.jobs.library.cached_assets_path", moved)
    return tmp_path / "cache"


@pytest.fixture
def model(tiny_model, tmp_path):
    """The tiny model, with no decoder to be found."""
    copy = shutil.copytree(tiny_model, tmp_path / "model")
    config = json.loads((copy / "config.json").read_text())
    (tmp_path / "no decoder").mkdir()
    config["base_decoder"] = str(tmp_path / "no decoder")
    (copy / "config.json").write_text(json.dumps(config))
    return copy
