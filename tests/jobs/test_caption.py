import asyncio
import errno
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import psutil
import pytest
from shapechat.serve.chat import ChatService
from shapechat.shapes import isolated

AWKWARD = ["a b.npy", "line\nbreak.npy", 'q"\\x.NPY', "-é椅/\u2028.npy", "dir.ply/=1+1.npy"]
if sys.platform == "linux":
    AWKWARD.append(os.fsdecode(b"latin\xe9.npy"))


def test_a_killed_job_resumes_and_lists_every_file_once(
    run, refused, command, folder, add, out, lines, encoded, sabotaged
):
    names = add(*(f"{number}.npy" for number in range(12)), "held.npy", *AWKWARD)
    (hold := folder / "held.npy.hold").touch()
    with subprocess.Popen([Path(sys.executable).with_name("shapechat"), *command]) as job:
        try:
            while not out.exists() or out.read_bytes().count(b"\n") < len(names) - 1:
                assert job.poll() is None
                time.sleep(0.05)
            refused(run(*command), "Another job")
            readers = psutil.Process(job.pid).children()
        finally:
            job.kill()
            hold.unlink()
    assert readers
    while any(map(is_alive, readers)):
        time.sleep(0.05)

    *whole, last = out.read_bytes().splitlines(keepends=True)
    out.write_bytes(b"".join(whole) + last[: len(last) // 2])
    assert run(*command).status == 0
    assert out.read_bytes().startswith(b"".join(whole))
    assert lines().keys() == set(names)
    assert all("answer" in line for line in lines().values())
    assert len(encoded) == 2


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_bad_file_costs_one_line(run, command, folder, add, lines, sabotaged):
    good = add("a.npy", "noisy.npy", "unlucky.npy", "z.npy")
    add("crash.npy")
    (folder / "junk.glb").write_bytes(b"junk")
    (folder / "link.ply").symlink_to("nowhere")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.stl")
    assert "8 lines" in run(*command, "--readers", 1).err
    errors = {name: line.get("error") for name, line in lines().items()}
    assert [errors.pop(name) for name in good] == [None] * 4
    assert errors["crash.npy"] == "Cannot read crash.npy: it crashed its reader."
    assert all(name in error for name, error in errors.items())


def test_a_file_that_hangs_costs_one_line(run, command, add, lines, sabotaged):
    add("hang.npy", "again/hang.npy")
    assert run(*command, "--time-limit", 0.2, "--readers", 1).status == 0
    errors = [line["error"] for line in lines().values()]
    assert errors == ["Cannot read hang.npy: it took longer than the limit of 0.2 s."] * 2


def test_identical_files_are_computed_once_even_across_runs(run, command, add, lines, encoded):
    copies = add("a.npy", "b.npy", "deep/c.npy", seed=1)
    add("other.npy")
    run(*command)
    copies += add("later.npy", seed=1)
    assert "Wrote 1 lines" in run(*command).err
    assert len(encoded) == 2
    assert all(lines()[name] == lines()["a.npy"] != lines()["other.npy"] for name in copies)


def test_the_same_model_with_another_texture_is_no_copy(run, command, folder, lines):
    for name, color in ("red", "1 0 0"), ("blue", "0 0 1"):
        (folder / name).mkdir()
        (folder / name / "m.mtl").write_text(f"newmtl a\nKd {color}\n")
        (folder / name / "m.obj").write_text(
            "mtllib m.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n"
        )
    run(*command)
    assert lines()["red/m.obj"]["candidates"] != lines()["blue/m.obj"]["candidates"]


def test_the_engine_gets_as_many_files_as_may_be_in_flight(run, command, add, monkeypatch):
    add(*(f"{number}.npy" for number in range(12)))
    ask, full, under_way, counts = ChatService.ask, asyncio.Event(), set(), []

    async def gated(self, source, question, options):
        if options.max_tokens == 1:
            return await ask(self, source, question, options)
        under_way.add(id(source))
        counts.append(len(under_way))
        if len(under_way) == 5:
            full.set()
        await asyncio.wait_for(full.wait(), 600)
        reply = await ask(self, source, question, options)
        under_way.remove(id(source))
        return reply

    monkeypatch.setattr(ChatService, "ask", gated)
    assert run(*command, "--in-flight", 5).status == 0
    assert max(counts) == 5


def test_a_resume_needs_the_same_job(
    run, refused, command, folder, add, out, lines, tiny_model, other_model, tmp_path, monkeypatch
):
    add("a.npy")
    run(*command, "--out", default := tmp_path / "default.jsonl")
    settings = lines(default)["a.npy"]["settings"]
    assert "one sentence" in settings["question"] and not settings["reasoning"]
    run(*(command := [*command, "--question", "What?"]))
    assert lines()["a.npy"]["model"].startswith(f"{tiny_model.name}:")
    written = out.read_bytes()
    monkeypatch.setattr(ChatService, "__init__", None)  # none of these needs the model loaded

    moved = shutil.copytree(tiny_model, tmp_path / "moved")
    assert "Wrote 0 lines" in run(*command, "--model", moved, "--readers", 1).err
    out.write_bytes(written := written + written[:30])
    for cause, flags in {
        "question": ["--question", "Why?"],
        "labels": ["--labels", "a,b"],
        "max_tokens 4, not 5": ["--max-tokens", 5],
        "reasoning": ["--no-reasoning"],
        "up": ["--up", "x"],
        "dtype": ["--dtype", "bfloat16"],
        "model": ["--model", other_model],
    }.items():
        refused(run(*command, *flags), f"was written with {cause}")
    assert out.read_bytes() == written


def test_a_refused_request_leaves_no_output(run, refused, command, folder, add, out, tmp_path):
    refused(run(*command), "holds no 3D files")
    add("a.npy")
    (folder / "0.glb").write_bytes(b"junk")
    for cause, flags in {
        "question is empty": ["--question", " "],
        "not hold a shapechat model": ["--model", folder],
        "readers": ["--readers", 0],
        "time_limit": ["--time-limit", "nan"],
        "needs --ray": ["--ray-workers", 2],
        "not an ordinary file": ["--out", tmp_path],
    }.items():
        refused(run(*command, *flags), cause)
        assert not out.exists()


def test_an_output_among_the_files_is_not_one_of_them(run, command, folder, add, lines):
    add("a.npy")
    for _ in range(2):
        run(*command, "--out", folder / "captions.txt")
    assert lines(folder / "captions.txt").keys() == {"a.npy"}


@pytest.mark.parametrize("fault", ["disk gone", "engine dead", "no readers"])
def test_a_fault_that_is_not_a_files_own_marks_no_file_as_bad(
    fault, run, refused, command, folder, add, out, monkeypatch
):
    add("a.npy", "b.npy")
    ask = ChatService.ask

    async def then_fail(self, *arguments):
        reply = await ask(self, *arguments)
        if fault == "disk gone":
            shutil.rmtree(folder)
        elif fault == "engine dead":
            self.engine.close()
        else:
            monkeypatch.setattr(sys, "executable", shutil.which("false"))
        return reply

    monkeypatch.setattr(ChatService, "ask", then_fail)
    causes = {"disk gone": "cannot be reached", "engine dead": "stopped", "no readers": "started"}
    refused(run(*command), causes[fault])
    assert not out.exists()


def test_an_output_of_the_first_release_is_left_alone(run, refused, command, add, out):
    add("a.npy", "b.npy")
    line = json.dumps({"file": "a.npy", "answer": "A chair."}) + "\n"
    for content in line, line[:-1], line[:12], line + line[:12]:
        out.write_text(content)
        refused(run(*command), "choose another --out")
        assert out.read_text() == content


def test_another_folder_with_the_same_names_is_refused(
    run, refused, command, folder, add, out, tmp_path
):
    names = add(*(f"{number}.npy" for number in range(5)))
    run(*command)
    written, copy = out.read_bytes(), shutil.copytree(folder, tmp_path / "copy")
    elsewhere = [copy if argument in (folder, str(folder)) else argument for argument in command]
    add(names[0])
    shutil.copy(folder / names[0], copy)
    refused(run(*elsewhere), "other files")
    add(*names[1:4])
    next(tmp_path.rglob(".*.versions")).unlink()
    refused(run(*command), "other files")
    assert out.read_bytes() == written


def test_a_moved_folder_is_continued(run, command, folder, add, lines, tmp_path):
    add("a.npy", "b.npy", "c.npy")
    run(*command)
    add("a.npy")
    moved = folder.rename(tmp_path / "moved")
    result = run(
        *(moved if argument in (folder, str(folder)) else argument for argument in command)
    )
    assert "Wrote 1 lines" in result.err and len(lines()) == 3


def test_edited_and_mended_files_are_redone(run, command, folder, add, lines, encoded):
    *edited, touched = add("a.npy", "b.npy", "c.npy")
    (folder / "mended.npy").write_bytes(b"junk")
    (folder / "junk.npy").write_bytes(b"junk")
    run(*command)
    before = lines()
    edited += add(*edited, "mended.npy")
    (folder / touched).touch()
    assert "Wrote 3 lines" in run(*command).err
    assert {name for name, line in lines().items() if line != before[name]} == set(edited)
    assert "Wrote 0 lines" in run(*command).err


def test_a_subfolder_that_was_away_is_tried_again(
    run, command, folder, add, lines, tmp_path, monkeypatch
):
    add("a.npy", "sub/b.npy")
    ask = ChatService.ask

    async def then_unmount(self, *arguments):
        monkeypatch.setattr(ChatService, "ask", ask)
        (folder / "sub").rename(tmp_path / "away")
        return await ask(self, *arguments)

    monkeypatch.setattr(ChatService, "ask", then_unmount)
    run(*command)
    assert "error" in lines()["sub/b.npy"]
    (tmp_path / "away").rename(folder / "sub")
    run(*command)
    assert "answer" in lines()["sub/b.npy"]


@pytest.mark.parametrize("fault", [MemoryError(), OSError(errno.EIO, "Input/output error")])
def test_an_error_that_is_not_the_files_is_never_current(folder, add, monkeypatch, fault):
    (name,) = add("a.npy")
    monkeypatch.setattr(Path, "read_bytes", Mock(side_effect=fault))
    here = SimpleNamespace(call=lambda _, work, seconds: work())
    read = isolated.read_in_worker(here, folder / name, {"count": 64}, 1)
    assert "damaged" not in read.error and not read.version.is_current(folder / name)


def test_hidden_files_are_left_out(run, command, add, lines):
    add("a.npy", "._a.npy", ".Trash/old.npy")
    run(*command)
    assert lines().keys() == {"a.npy"}


@pytest.mark.parametrize("name", ["caption", "export"])
def test_a_full_disk_gets_one_sentence(name, command, add, out, tiny_model):
    add(*(f"{number}.npy" for number in range(12)))
    arguments = command if name == "caption" else ["export", "--model", tiny_model, "--out", out]
    script = (
        "import resource, sys; from shapechat.cli.main import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 1 and re.fullmatch(r"\S*out.jsonl\S*: File too large.\n", done.stderr)


def test_units_and_the_gripper_are_part_of_the_job(run, refused, command, add, lines):
    add("a.npy")
    assert run(*command, "--units", "cm").status == 0
    line = lines()["a.npy"]
    assert line["units"] == "cm" and 0.002 < max(line["measurements"]["size_m"]) < 0.02
    assert "gripper" not in line["settings"], "or outputs from before it existed could not resume"
    refused(run(*command), 'units "cm"')
    refused(run(*command, "--units", "cm", "--gripper", "0.1"), "gripper")
