"""The scheduler on a thread of its own, behind the engine interface."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ....model.checkpoint import read_config, resolve_dtype
from ....model.modeling import ShapeChatModel, pick_device
from ...errors import EngineStoppedError, ServerError
from ...threads import on_temporary_thread
from ..interface import Sampling
from .backends.int8 import Int8Backend, suits_int8
from .llama_step import LlamaStep
from .scheduler import LocalSettings, Request, Scheduler

_log = logging.getLogger(__name__)


def _choose_dtype(name: str, text_config: Any, device: torch.device) -> torch.dtype:
    """Where "auto" would mean float32 on a CPU, 8-bit weights are several times as fast."""
    can_pack, dtype = device.type == "cpu" and suits_int8(text_config), resolve_dtype(name, device)
    if name == "int8" and not can_pack:
        raise ServerError("int8 needs a Llama decoder, run on a CPU with AVX2.")
    wanted = name == "int8" or (name == "auto" and dtype == torch.float32)
    return torch.int8 if can_pack and wanted else dtype


class LocalEngine:
    name = "local"

    def __init__(self, folder: Path, dtype: str, **settings: Any) -> None:
        text_config, device = read_config(folder).text_config, pick_device()
        self.dtype = _choose_dtype(dtype, text_config, device)

        def load() -> Scheduler:
            is_int8, step = self.dtype == torch.int8, None
            # With packed weights in the cache, the decoder's own are mapped but never read.
            held: Any = "auto" if is_int8 else self.dtype
            model = ShapeChatModel.from_pretrained(
                folder, dtype=held, merge=not is_int8, device_map=device
            ).requires_grad_(False)
            del model.tower  # requests bring their prefixes
            if is_int8:
                step = LlamaStep(model.language_model, Int8Backend(model, folder))
            return Scheduler(model, LocalSettings(**settings), step)

        self.context: int = text_config.max_position_embeddings
        self._scheduler = on_temporary_thread(load)
        self.alive = True
        self._step_began: float | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="shapechat-engine", daemon=True)
        self._thread.start()

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - began if (began := self._step_began) else 0

    async def generate(
        self, ids: list[int], prefix: Tensor, sampling: Sampling
    ) -> AsyncGenerator[list[int]]:
        loop, runs = asyncio.get_running_loop(), asyncio.Queue[tuple[list[int], bool]]()

        def emit(tokens: list[int], last: bool) -> None:
            with suppress(RuntimeError):  # the caller's loop has closed
                loop.call_soon_threadsafe(runs.put_nowait, (tokens, last))

        request, last = Request(list(ids), prefix, sampling, emit), False
        with self._changed:
            if not self.alive:
                raise EngineStoppedError
            self._scheduler.waiting.append(request)
            self._changed.notify()
        try:
            while not last:
                tokens, last = await runs.get()
                if not tokens:
                    raise request.error or EngineStoppedError
                yield tokens
        finally:
            request.ended = True

    def close(self) -> None:
        with self._changed:
            self.alive = False
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        scheduler = self._scheduler
        try:
            while self.alive:
                self._step_began = time.monotonic()
                scheduler.step()
                self._step_began = None
                with self._changed:
                    self._changed.wait_for(
                        lambda: scheduler.running or scheduler.waiting or not self.alive
                    )
        except Exception:
            _log.exception("The engine failed")
        with self._changed:
            self.alive = False
        for request in (*scheduler.running, *scheduler.waiting):
            request.emit([], True)
