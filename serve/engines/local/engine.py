"""The scheduler on a thread of its own, behind the engine interface."""

import asyncio
import logging
import threading
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ....model.checkpoint import read_config
from ....model.modeling import ShapeChatModel, pick_device
from ...errors import EngineStoppedError
from ...threads import on_temporary_thread
from ..interface import Sampling
from .scheduler import LocalSettings, Request, Scheduler

_log = logging.getLogger(__name__)


class LocalEngine:
    name = "local"

    def __init__(self, folder: Path, dtype: torch.dtype, **settings: Any) -> None:
        def load() -> Scheduler:
            model = ShapeChatModel.from_pretrained(folder, dtype=dtype, device_map=pick_device())
            del model.tower  # requests bring their prefixes
            return Scheduler(model.requires_grad_(False), LocalSettings(**settings))

        self.context: int = read_config(folder).text_config.max_position_embeddings
        self._scheduler = on_temporary_thread(load)
        self.alive = True
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="shapechat-engine", daemon=True)
        self._thread.start()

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
                scheduler.step()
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
