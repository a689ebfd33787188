"""The production engine. It has run on vLLM's CPU backend only, never on a GPU."""

import os
import time
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from vllm import AsyncEngineArgs
from vllm.config import StructuredOutputsConfig
from vllm.sampling_params import RequestOutputKind, SamplingParams, StructuredOutputsParams
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.exceptions import EngineDeadError

from ...model.checkpoint import read_config, resolve_dtype
from ...model.export import cached_copy, export_model
from ...model.modeling import pick_device
from ..errors import EngineStoppedError, ServerError
from .interface import Sampling
from .vllm_plugin import vllm_prompt


def cached_export(folder: Path, dtype: torch.dtype) -> Path:
    """A self-contained copy of the model."""
    if read_config(folder).base_decoder is None:
        return folder
    return cached_copy(folder, "exports", dtype, partial(export_model, folder, dtype=dtype))


def _memory_share() -> dict[str, float]:
    """vLLM would ask for nearly the whole GPU, part of which perception holds and works in."""
    if not torch.cuda.is_available():
        return {}
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info()
    return {"gpu_memory_utilization": 0.85 * free / total}


class VllmEngine:
    name = "vllm"

    def __init__(self, folder: Path, dtype: str, **settings: Any) -> None:
        """`settings` are vLLM's own engine arguments."""
        if dtype == "int8":
            raise ServerError('int8 is for the local engine; vLLM has a "quantization" setting.')
        self.dtype = resolve_dtype(dtype, pick_device())
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        self._point_token_id = read_config(folder).point_token_id
        # The library that the local engine uses, and our service alone tells when reasoning ends.
        schemas = StructuredOutputsConfig(backend="guidance", enable_in_reasoning=True)
        ours = {
            "dtype": self.dtype,
            "disable_log_stats": True,
            "structured_outputs_config": schemas,
        }
        settings = ours | _memory_share() | settings
        self._calls, self._last_output = 0, 0.0
        self._llm = AsyncLLM.from_engine_args(
            AsyncEngineArgs(model=str(cached_export(folder, self.dtype)), **settings)
        )
        self.context: int = self._llm.model_config.max_model_len

    @property
    def alive(self) -> bool:
        return not self._llm.errored

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - self._last_output if self._calls else 0

    async def generate(
        self, ids: list[int], prefix: Tensor, sampling: Sampling
    ) -> AsyncGenerator[list[int]]:
        schema = sampling.grammar and StructuredOutputsParams(json=sampling.grammar.schema)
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
            structured_outputs=schema,
        )
        if not self._calls:
            self._last_output = time.monotonic()
        self._calls += 1
        try:
            prompt = vllm_prompt(ids, self._point_token_id, prefix)
            (inputs,) = await self._llm.renderer.render_cmpl_async([prompt])
            async with aclosing(self._llm.generate(inputs, params, uuid.uuid4().hex)) as outputs:
                async for output in outputs:
                    self._last_output = time.monotonic()
                    yield list(output.outputs[0].token_ids)
        except EngineDeadError as error:
            raise EngineStoppedError from error
        finally:
            self._calls -= 1

    def close(self) -> None:
        self._llm.shutdown()
