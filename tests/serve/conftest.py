import json
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from shapechat.serve import Client

VLLM_SETTINGS = {
    "enforce_eager": True,
    "block_size": 32,
    "gpu_memory_utilization": 0.3,
    "compilation_config": {"custom_ops": ["none"]},
}


@pytest.fixture(scope="session")
def vllm_env(need, tmp_path_factory):
    """What a process needs in its environment to run vLLM here."""
    need(find_spec("vllm"), "vLLM")
    env = {"HF_ASSETS_CACHE": str(tmp_path_factory.mktemp("exports"))}
    if torch.cuda.is_available():
        return env
    return env | {
        "PYTHONPATH": str(Path(__file__).with_name("vllm_cpu")),
        "VLLM_TARGET_DEVICE": "cpu",
        "VLLM_CPU_KVCACHE_SPACE": "1",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "OMP_NUM_THREADS": "1",
    }


@pytest.fixture(scope="session")
def connect(running, request):
    """Start `shapechat serve` on an engine and a model, and give a client for it."""

    def start(engine, model):
        arguments = ["serve", "--engine", engine, "--dtype", "float32", "--grpc-port", 0]
        arguments += ["--model", model, "--vllm", json.dumps(VLLM_SETTINGS)]
        env = request.getfixturevalue("vllm_env") if engine == "vllm" else None
        with (
            running(*arguments, ready="Serving gRPC on", env=env) as (_, address),
            Client(address, timeout=120) as client,
        ):
            yield client

    return start


@pytest.fixture(scope="package")
def local(connect, tiny_model):
    yield from connect("local", tiny_model)


@pytest.fixture(scope="package")
def vllm(connect, tiny_model):
    yield from connect("vllm", tiny_model)


@pytest.fixture(params=["local", "vllm"])
def client(request):
    return request.getfixturevalue(request.param)
