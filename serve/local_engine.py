"""The engine that needs nothing but transformers."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor
from transformers import DynamicCache

from ..model.modeling import ShapeChatModel, pick_device


class LocalEngine:
    """Requests take turns on one thread, a token at a time."""

    def __init__(self, folder: Path, dtype: torch.dtype) -> None:
        self._device = pick_device()
        self._model = ShapeChatModel.from_pretrained(folder, dtype=dtype, device_map=self._device)
        self._thread = ThreadPoolExecutor(1, "shapechat-engine")
        self.context: int = self._model.config.text_config.max_position_embeddings

    async def generate(
        self, ids: list[int], prefix: Tensor, max_tokens: int, stop_id: int
    ) -> AsyncGenerator[int]:
        tokens = self._decode(ids, prefix)
        for _ in range(max_tokens):
            token = await asyncio.wrap_future(self._thread.submit(next, tokens))
            yield token
            if token == stop_id:
                return

    @torch.inference_mode()
    def _decode(self, ids: list[int], prefix: Tensor) -> Iterator[int]:
        model, cache = self._model, DynamicCache()
        inputs = model.embed(torch.tensor([ids], device=self._device), prefix.to(self._device))
        while True:
            output = model(inputs_embeds=inputs, past_key_values=cache, logits_to_keep=1)
            token = output.logits.argmax(-1)
            yield int(token)
            inputs = model.get_input_embeddings()(token)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
