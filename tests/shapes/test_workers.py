"""Real processes, made to misbehave by code that they `eval`."""

import os
import signal
import sys
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

import psutil
import pytest
from shapechat.shapes import ShapeError
from shapechat.shapes.workers import Workers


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


def test_leaks_on_damaged_files_do_not_pile_up(run, pid):
    sizes = []
    for _ in range(40):
        with suppress(ValueError):
            run("import sys; vars(sys).setdefault('kept', []).append(b'x' * 2**22); int('')")
        sizes.append(psutil.Process(pid()).memory_info().rss)
    assert max(sizes) - min(sizes) < 48 * 2**20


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
