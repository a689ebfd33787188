import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from shapechat.serve import RequestError, ServerError

CLUSTER = """
import sys, ray
context = ray.init(
    "local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=2**27
)
print("address", context.address_info["address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


@pytest.fixture(autouse=True)
def ray_installed(need):
    need(find_spec("ray"), "Ray")


@pytest.fixture
def on_ray(sabotaged):
    """Run a command on a new Ray cluster that reaches nothing beyond loopback."""
    # A short path, since Ray's sockets lie under it.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        # Without this file Ray asks the clouds' metadata hosts where it is, statistics or not.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        env = os.environ | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            # On any system, this is what keeps Ray to loopback.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_raylet_start_wait_time_s": "600",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-P", "-c", CLUSTER], env=env, **pipes) as cluster:
            address = next(line for line in cluster.stdout if line.startswith("address")).split()[1]
            assert address.startswith("127.0.0.1:")
            program = Path(sys.executable).with_name("shapechat")
            yield lambda *arguments: subprocess.run(
                [program, *arguments, "--ray", address],
                env=env,
                capture_output=True,
                text=True,
                timeout=1200,
            )


def test_a_cluster_finishes_what_one_machine_began(on_ray, run, command, add, out, lines, tmp_path):
    add("first.npy", seed=1)
    run(*command)
    add("copy of first.npy", seed=1)
    add("a.npy", "m.npy", "z.npy", seed=2)
    add("b.npy", "crash.npy", "line\nbreak.npy", os.fsdecode(b"latin\xe9.npy"))
    out.write_bytes(out.read_bytes() + out.read_bytes()[:50])

    result = on_ray(*command, "--in-flight", "2")
    assert result.returncode == 0, result.stderr
    assert result.stderr.endswith("which now has 9, 1 with errors.\n")
    run(*command, "--out", tmp_path / "here.jsonl")
    there, here = lines(), lines(tmp_path / "here.jsonl")
    assert there.keys() == here.keys()
    for field in "token_ids", "digest", "error", "model", "settings":
        assert all(there[name].get(field) == here[name].get(field) for name in here)


def test_no_cluster_is_started_unasked(run, refused, command, add):
    add("a.npy")
    refused(run(*command, "--ray", "local"), "joins a running cluster")
    assert os.environ["RAY_ENABLE_AUTO_CONNECT"] == "0"


def test_a_copy_waits_for_its_original_from_any_worker(out):
    from shapechat.jobs.cluster import _filled_in
    from shapechat.jobs.output import open_output

    rows = [
        {"results": [{"file": "copy", "digest": "d"}], "failure": None},
        {"results": [{"file": "original", "answer": "A mug.", "digest": "d"}], "failure": "Gone."},
    ]
    with open_output(out, "tiny:0", {}) as output, output.appending() as append:
        with pytest.raises(ServerError, match="Gone"):
            for result in _filled_in(map(json.dumps, rows), output):
                append(result)
        assert list(output.listed) == ["original", "copy"]
    assert out.read_text().count("A mug.") == 2


def test_one_file_claims_each_content_however_often_it_asks():
    from shapechat.jobs.cluster import _Claims

    claims = _Claims({"old": "listed"})
    asked = ("a", "old"), ("a", "new"), ("b", "new"), ("a", "new")
    assert [claims.claim(*pair) for pair in asked] == [False, True, False, True]


def test_workers_share_out_the_machines():
    from shapechat.jobs.cluster import share_out

    plain, fitted = [{"CPU": 8}, {"CPU": 16}, {}], [{"CPU": 2}, {"CPU": 32, "GPU": 4}]
    assert share_out(plain, None, 1) == (2, {"num_cpus": 8, "num_gpus": 0})
    assert share_out(plain, 4, 1) == (4, {"num_cpus": 4, "num_gpus": 0})
    assert share_out(fitted, None, 1) == (4, {"num_cpus": 8, "num_gpus": 1})
    assert share_out(fitted, None, 2) == (2, {"num_cpus": 16, "num_gpus": 2})
    for machines, workers in (plain, 99), (plain, 0), (fitted, 5), ([{}], None):
        with pytest.raises(RequestError, match="room for"):
            share_out(machines, workers, 1)
