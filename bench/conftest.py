"""Record what a benchmark ran on, and nothing that identifies the machine."""

import os
import platform
from importlib import metadata

import pytest
import torch

from .clouds import source

LIBRARIES = {"flashlib", "fpsample", "numba", "numpy", "pykdtree", "scipy", "triton", "torch"}


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_update_machine_info(config, machine_info):
    cpu = machine_info["cpu"]
    widest = [name for name in ("avx512f", "avx2", "asimd") if name in cpu.get("flags", ())]
    installed = {package.name: package.version for package in metadata.distributions()}
    machine_info.clear()
    machine_info.update(
        cpu=cpu.get("brand_raw", platform.machine()),
        cpu_family=cpu.get("family"),
        vectors=os.environ.get("NUMBA_CPU_FEATURES") or next(iter(widest), "baseline"),
        gpu=torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        python=platform.python_version(),
        libraries={
            name: version
            for name, version in sorted(installed.items())
            if name in LIBRARIES or name.startswith(("torch-", "torch_"))
        },
        clouds=source(),
    )
