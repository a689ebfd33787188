"""The `path` fixture runs a test on each implementation, through the public functions."""

import os

import pytest
import torch
from shapechat.kernels import ops, reference

# Triton chooses its interpreter on import, so test_other_targets.py starts a process for it.
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
PATHS = ["triton"] if INTERPRETED else ["reference", "numba", "cuda"]


@pytest.fixture(params=PATHS)
def path(request, monkeypatch):
    """The implementation's name. Tensors made during the test are on its device."""
    name, device = request.param, torch.device("cpu")
    if name == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")
        device = torch.device("cuda")
    elif name == "reference":
        monkeypatch.setattr(ops, "choose_path", lambda device: (reference, device))
    elif name == "triton":
        from shapechat.kernels.gpu import launch as gpu

        monkeypatch.setattr(ops, "choose_path", lambda device: (gpu, device))
    with device:
        yield name


@pytest.fixture
def fast_path(path):
    """Like `path`, for clouds too large for the reference or the interpreter."""
    if path in ("reference", "triton"):
        pytest.skip("too slow on this path")
    return path
