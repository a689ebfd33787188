"""Real processes, made to misbehave by code that they `eval`."""

import os
import signal
import sys
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

import psutil
import pytest
import trimesh
from shapechat.shapes import ShapeError, Upload, load_cloud
from shapechat.shapes.workers import Workers

from .samples import e57, e57_fields


@pytest.fixture(scope="module")
def workers():
    with closing(Workers(1, memory=2**29)) as workers:
        yield workers


@pytest.fixture
def run(workers):
    return lambda code, *more: workers.call("a.stl", partial(exec, code, {}), *more)


@pytest.fixture
def pid(workers):
    return partial(workers.call, "", os.getpid)


def test_a_crash_a_hang_and_greed_each_cost_one_call(run, pid):
    faults = {
        "crashed its reader": "import ctypes; ctypes.string_at(0)",
        "longer than the limit of 0.5 s": "import ctypes; ctypes.PyDLL(None).sleep(3600)",
    }
    if sys.platform == "linux":
        faults["not enough memory"] = "bytearray(2**30)"
    for cause, code in faults.items():
        with pytest.raises(ShapeError, match=rf"^Cannot read a\.stl: .*{cause}\.$"):
            run(code, 0.5 if "limit" in cause else 60)
        assert pid() != os.getpid()


def test_an_error_comes_back_whole_and_spares_the_process(run, pid):
    before = pid()
    with pytest.raises(KeyError, match="mine"):
        run("print('noise'); raise KeyError('mine')")
    assert pid() == before


def test_a_process_that_died_idle_fails_no_call(pid):
    os.kill(before := pid(), signal.SIGKILL)
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(before).status() != psutil.STATUS_ZOMBIE:
            pass
    assert pid() != before


def test_leaks_on_damaged_files_do_not_pile_up(workers, pid):
    """libE57 keeps 2 MiB each time that a page of points fails its checksum."""
    data, sizes = bytearray(e57([e57_fields()])), []
    data[3000] ^= 255
    for _ in range(40):
        with pytest.raises(ShapeError, match="damaged"):
            workers.call("a.e57", partial(load_cloud, Upload("a.e57", bytes(data)), 8))
        sizes.append(psutil.Process(pid()).memory_info().rss)
    assert max(sizes) - sizes[0] < 48 * 2**20


def test_abandoned_work_is_stopped_or_never_begun(run, pid, tmp_path):
    before, begun, queued = pid(), tmp_path / "begun", tmp_path / "queued"
    with ThreadPoolExecutor() as threads:
        code = f"import time; open({str(begun)!r}, 'w'); time.sleep(3600)"
        first = threads.submit(run, code, 3600, begun.exists)
        assert isinstance(first.exception(), CancelledError)
        with pytest.raises(CancelledError):
            run(f"open({str(queued)!r}, 'w')", 60, lambda: True)
    assert pid() != before and not psutil.pid_exists(before) and not queued.exists()


def test_processes_start_only_as_needed_and_end_with_the_pool():
    with closing(Workers(3)) as workers:
        (only,) = {workers.call("", os.getpid) for _ in range(20)}
    assert not psutil.pid_exists(only)
    with pytest.raises(ChildProcessError, match="closed"):
        workers.call("", os.getpid)


@pytest.mark.parametrize("reader", ["stl", "obj"])
def test_more_faces_than_a_worker_can_hold_are_refused(monkeypatch, reader):
    limit = {"stl": "MAX_STL_TRIANGLES", "obj": "MAX_OBJ_FACES"}[reader]
    monkeypatch.setattr(f"shapechat.shapes.readers.{reader}.{limit}", 11)
    data = trimesh.creation.box().export(file_type=reader)
    with pytest.raises(ShapeError, match="over the limit of 11"):
        load_cloud(Upload(f"a.{reader}", data if reader == "stl" else data.encode()), 8)
