"""The production engine. It has run on vLLM's CPU backend only, never on a GPU."""

import hashlib
import os
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from huggingface_hub import cached_assets_path
from torch import Tensor
from vllm import AsyncEngineArgs
from vllm.sampling_params import RequestOutputKind, SamplingParams
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.exceptions import EngineDeadError

from ...model.checkpoint import locate, read_config
from ...model.export import export_model
from ..errors import EngineStoppedError
from .interface import Sampling
from .vllm_plugin import vllm_prompt


def cached_export(folder: Path, dtype: torch.dtype) -> Path:
    """A self-contained copy of the model, written again only when one of its files changes."""
    base = read_config(folder).base_decoder
    if base is None:
        return folder
    files = sorted([*folder.resolve().iterdir(), *locate(base).iterdir()])
    stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    name = hashlib.sha256(repr((stamps, dtype)).encode()).hexdigest()[:24]
    out = cached_assets_path("shapechat", "exports") / name
    with FileLock(out.with_suffix(".lock")):
        if not out.exists():
            export_model(folder, out, dtype)
    return out


class VllmEngine:
    name = "vllm"

    def __init__(self, folder: Path, dtype: torch.dtype, **settings: Any) -> None:
        """`settings` are vLLM's own engine arguments."""
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        self._point_token_id = read_config(folder).point_token_id
        settings = {"dtype": dtype, "disable_log_stats": True} | settings
        self._llm = AsyncLLM.from_engine_args(
            AsyncEngineArgs(model=str(cached_export(folder, dtype)), **settings)
        )
        self.context: int = self._llm.model_config.max_model_len

    @property
    def alive(self) -> bool:
        return not self._llm.errored

    async def generate(
        self, ids: list[int], prefix: Tensor, sampling: Sampling
    ) -> AsyncGenerator[list[int]]:
        params = SamplingParams(
            max_tokens=sampling.max_tokens,
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            seed=sampling.seed if sampling.temperature else None,
            # The decoder's other end tokens would stop it where the local engine goes on.
            ignore_eos=True,
            stop_token_ids=[sampling.stop_id],
            detokenize=False,
            output_kind=RequestOutputKind.DELTA,
        )
        try:
            prompt = vllm_prompt(ids, self._point_token_id, prefix)
            (inputs,) = await self._llm.renderer.render_cmpl_async([prompt])
            async with aclosing(self._llm.generate(inputs, params, uuid.uuid4().hex)) as outputs:
                async for output in outputs:
                    yield list(output.outputs[0].token_ids)
        except EngineDeadError as error:
            raise EngineStoppedError from error

    def close(self) -> None:
        self._llm.shutdown()
