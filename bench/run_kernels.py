"""Benchmark the kernels on the device at hand, print the table, and save its JSON and a plot.

python -m bench.run_kernels [--of encoders] [--out PREFIX] [pytest's, such as -k "not 1000000"]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from . import report
from .test_kernels import DEVICE

HERE = Path(__file__).parent


def measure(subject, options):
    """Return pytest's exit status and its results, less the raw rounds and local names."""
    one_thread = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
    with tempfile.TemporaryDirectory() as folder:
        raw = Path(folder, "raw.json")
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", HERE / f"test_{subject}.py"]
        command += ["--benchmark-quiet", f"--benchmark-json={raw}", *options]
        status = subprocess.run(command, env=os.environ | one_thread).returncode
        if not raw.exists() or not raw.stat().st_size:
            sys.exit("No benchmark ran.")
        results = json.loads(raw.read_text())
    results["commit_info"] = {"id": results["commit_info"].get("id")}
    for benchmark in results["benchmarks"]:
        del benchmark["stats"]["data"], benchmark["params"]
    return status, results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path)
    parser.add_argument("--of", choices=["kernels", "encoders"], default="kernels")
    arguments, options = parser.parse_known_args()
    arguments.out = arguments.out or HERE / "results" / f"{arguments.of}-{DEVICE}"
    status, results = measure(arguments.of, options)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    Path(f"{arguments.out}.json").write_text(json.dumps(results) + "\n")
    print(report.table(results))
    if find_spec("matplotlib"):
        report.plot(results, f"{arguments.out}.png")
    return status


if __name__ == "__main__":
    sys.exit(main())
