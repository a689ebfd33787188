"""Starting the engine that was asked for."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from ..errors import ServerError
from .interface import Engine


def open_engine(name: str, folder: Path, dtype: str, settings: dict[str, Any]) -> Engine:
    """Start "local" or "vllm"; "auto" takes vLLM when it is installed and there is a GPU."""
    installed = find_spec("vllm") is not None
    engine: Any
    if name == "local" or (name == "auto" and not (installed and torch.cuda.is_available())):
        from .local.engine import LocalEngine as engine
        from .local.engine import LocalSettings as known
    elif installed:
        from vllm import AsyncEngineArgs as known

        from .vllm_engine import VllmEngine as engine
    else:
        raise ServerError('vLLM is not installed; add it with pip install ".[vllm]".')
    if unknown := sorted(settings.keys() - known.__dataclass_fields__.keys()):
        raise ServerError(f"This engine has no setting {unknown[0]}.")
    return engine(folder, dtype, **settings)
