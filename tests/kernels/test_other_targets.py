"""The contract again, in processes set up for Triton's interpreter and for older CPUs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_features


def run_tests(files, selection, **settings):
    paths = [str(Path(__file__).with_name(f"test_{name}.py")) for name in files]
    command = [sys.executable, "-m", "pytest", "-qx", "-pno:cacheprovider", "-k", selection, *paths]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert " passed" in result.stdout


def test_triton_in_its_interpreter():
    pytest.importorskip("triton")
    run_tests(["contract", "errors", "known_reports"], "triton", TRITON_INTERPRET="1")


@pytest.mark.parametrize("features", ["", "+avx2"], ids=["baseline", "avx2"])
def test_numba_with_narrower_vectors(features, tmp_path):
    if features and not get_host_cpu_features().get("avx2"):
        pytest.skip("needs AVX2")
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    run_tests(["contract", "errors"], "numba", **settings, NUMBA_CACHE_DIR=str(tmp_path))
