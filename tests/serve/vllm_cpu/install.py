"""Install vLLM's PyPI wheel beside a CPU build of torch: all that it requires but CUDA's parts."""

import re
import subprocess
import sys
from importlib.metadata import requires

# The torch add-ons on PyPI are CUDA builds, which fail to import beside a CPU torch.
CUDA_ONLY = re.compile(
    r"torch(audio|vision|codec)|pynv|flashinfer|apache-tvm|tilelang|nvidia|nvtx|fastsafetensors"
    r"|instanttensor|quack|tokenspeed|humming",
    re.IGNORECASE,
)


def pip_install(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "install", *sys.argv[1:], *arguments], check=True)


pip_install("--no-deps", "vllm==0.32.0")
needed = [line for line in requires("vllm") if "extra ==" not in line and not CUDA_ONLY.match(line)]
pip_install("--no-warn-conflicts", *needed)
