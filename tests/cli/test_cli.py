import json
import shutil
import socket

import pytest
from shapechat.cli.main import main

from ..shapes.cad_samples import crashing_step


@pytest.fixture
def run(capsys):
    def call(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def ask(run, tiny_model, meshes):
    def call(*flags, file=meshes / "mug.ply", model=tiny_model):
        return run("ask", file, "What?", "--model", model, "--max-tokens", 8, *flags)

    return call


def test_ask_prints_json(ask):
    status, out, _ = ask("--json", "--labels", "mug, cat")
    reply = json.loads(out)
    assert status == 0
    assert reply.keys() >= {"answer", "reasoning", "parts"}
    assert (len(reply["token_ids"]), reply["finish_reason"]) == (8, "length")
    assert {candidate["label"] for candidate in reply["candidates"]} == {"mug", "cat"}


@pytest.mark.parametrize("command", ["ask", "describe", "inspect", "render"])
def test_a_file_that_crashes_its_library_gets_one_sentence(command, run, tiny_model, tmp_path):
    (path := tmp_path / "a.step").write_bytes(crashing_step())
    model, picture = ["--model", tiny_model], tmp_path / "a.png"
    more = {"ask": ["What?", *model], "describe": model, "render": [*model, "--out", picture]}
    result = run(command, path, *more.get(command, []))
    assert result == (1, "", "Cannot read a.step: it crashed its reader.\n")


def test_ask_keeps_reasoning_out_of_standard_output(ask):
    _, out, err = ask("--max-tokens", 64)
    reply = json.loads(ask("--max-tokens", 64, "--json")[1])
    assert out == reply["answer"] + "\n"
    assert reply["reasoning"] and err.startswith(reply["reasoning"])
    assert not json.loads(ask("--max-tokens", 64, "--no-reasoning", "--json")[1])["reasoning"]


def test_ask_and_caption_take_a_schema(run, ask, tiny_model, meshes, tmp_path):
    (file := tmp_path / "schema.json").write_text('{"enum": [17, 23]}')
    assert ask("--schema", file)[1] in ("17\n", "23\n")
    out = tmp_path / "out.jsonl"
    command = ["caption", meshes, "--out", out, "--model", tiny_model, "--max-tokens", 8]
    assert run(*command, "--schema", file.read_text(), "--readers", 1)[0] == 0
    assert {json.loads(line)["answer"] for line in out.read_text().splitlines()} <= {"17", "23"}
    status, _, err = run(*command, "--schema", '{"const": 1}')
    assert status == 1 and "schema" in err


def test_an_export_answers_like_its_source(run, ask, tiny_model, tmp_path):
    assert run("export", "--model", tiny_model, "--out", tmp_path / "export")[0] == 0
    assert ask("--json", model=tmp_path / "export") == ask("--json")


def test_inspect(run, meshes):
    summary = json.loads(run("inspect", meshes / "table.ply", "--json")[1])
    assert summary["size"] == pytest.approx([1.4, 0.8, 0.76], abs=1e-3)
    assert summary["mean_color"] == pytest.approx([120 / 255, 78 / 255, 44 / 255], abs=0.01)
    assert "size: 1.4 0.8 0.76\n" in run("inspect", meshes / "table.ply")[1]


def test_caption_lists_every_file_and_overwrites_nothing(run, ask, tiny_model, meshes, tmp_path):
    shutil.copytree(meshes, tmp_path / "in/deep")
    (tmp_path / "in/bad.GLB").write_bytes(b"junk")
    (tmp_path / "in/readme.md").write_text("not a shape")
    out = tmp_path / "out.jsonl"
    command = ["caption", tmp_path / "in", "--out", out, "--model", tiny_model]
    assert run(*command, "--question", "What?", "--max-tokens", 8)[0] == 0
    written = out.read_text()
    lines = {line.pop("file"): line for line in map(json.loads, written.splitlines())}
    assert lines.keys() == {"bad.GLB"} | {f"deep/{path.name}" for path in meshes.iterdir()}
    assert "bad.GLB" in lines["bad.GLB"]["error"]
    assert lines["deep/mug.ply"]["token_ids"] == json.loads(ask("--json")[1])["token_ids"]
    assert run(*command)[0] == 1  # with other settings
    assert out.read_text() == written


def test_errors_are_one_line(run, ask, tiny_model, tmp_path):
    (tmp_path / "junk.stl").write_bytes(b"junk")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        serve = ["serve", "--model", tiny_model, "--grpc-port", port]
        results = {
            "absent.glb": ask(file=tmp_path / "absent.glb"),
            "junk.stl": ask(file=tmp_path / "junk.stl"),
            "not hold a shapechat model": ask(model=tmp_path),
            "not a folder": ask(model=tmp_path / "a/b"),
            "max_tokens": ask("--max-tokens", 0),
            "absent.toml": run("train", "absent.toml", "--corpus", tmp_path, "--out", tmp_path),
            "not a corpus": run("train", "default", "--corpus", tmp_path, "--out", tmp_path),
            f"{port} is already in use": run(*serve, "--grpc-port", 0, "--http-port", port),
            "may not be opened": run(*serve),
            "SHAPECHAT_API_KEY": run(*serve, "--host", "0.0.0.0"),
            "not an origin": run(*serve, "--allow-origin", "https://example.com/"),
            "must be a JSON object": ask("--schema", "{"),
            "chooses the model": ask("--server", f"127.0.0.1:{port}"),
            "no setting colour": run(*serve, "--engine-settings", '{"colour": 1}'),
            "not a PEM": run(*serve, "--tls-cert", tmp_path, "--tls-key", tmp_path),
        }
    for cause, (status, out, err) in results.items():
        assert (status, out, err.count("\n")) == (1, "", 1), cause
        assert cause in err
