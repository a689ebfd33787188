"""What a cloud costs on vLLM, beside a text prompt of the same length.

python -m bench.vllm_overhead ['{"vLLM": "engine arguments"}']
"""

import asyncio
import json
import sys
import tempfile
import time
import uuid
from contextlib import closing

import numpy as np
from shapechat.serve import Options

TOKENS = 48


async def compare(service, paths):
    from vllm.sampling_params import SamplingParams

    rng, ratios = np.random.default_rng(0), []
    for path in paths:
        started = time.perf_counter()
        usage = (await service.ask(path, "What is this?", Options(max_tokens=TOKENS))).usage
        middle = time.perf_counter()
        prompt = {"prompt_token_ids": rng.integers(100, 10_000, usage.prompt_tokens).tolist()}
        params = SamplingParams(temperature=0, max_tokens=usage.completion_tokens, ignore_eos=True)
        async for _ in service.engine._llm.generate(prompt, params, uuid.uuid4().hex):
            pass
        ratios.append((middle - started) / (time.perf_counter() - middle))
    return np.percentile(ratios[2:], [25, 50, 75]) - 1  # the first two warm it up


if __name__ == "__main__":
    # vLLM's workers import this file, and on a CPU fail to start with numba or trimesh loaded.
    from shapechat.serve.chat import ChatService

    from .objects import objects, save

    settings = json.loads(sys.argv[1]) if sys.argv[1:] else {}
    with (
        closing(ChatService(engine="vllm", settings=settings)) as service,
        tempfile.TemporaryDirectory() as folder,
    ):
        low, median, high = asyncio.run(compare(service, save(objects("train")[:14], folder)))
    print(f"A cloud adds {median:+.1%} (quartiles {low:+.1%} and {high:+.1%}).")
