"""From a file to its prefix and candidates: once an object, above the engine interface."""

import hashlib
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from cachetools import LRUCache
from torch import Tensor

from ..model.checkpoint import load_tower
from ..model.config import ShapeChatConfig
from ..model.modeling import pick_device
from ..model.text_encoder import TextEncoder
from ..shapes import Source, Upload, load_cloud, pack
from .messages import Candidate, RequestError

_CACHE_BYTES = 2**28
_OWN_CANDIDATES = 5


class Encoding(NamedTuple):
    prefix: Tensor  # [prefix_length, hidden_size]
    queries: Tensor  # [queries, width]


def _content_key(upload: Upload, up: str | None) -> tuple[Any, ...]:
    files = [(upload.suffix, upload.data), *sorted(upload.side_files.items())]
    return up, *((name, hashlib.sha256(data).digest()) for name, data in files)


class Perception:
    """Safe to call from several threads: files decode in parallel, and the tower takes turns."""

    def __init__(self, folder: Path, config: ShapeChatConfig) -> None:
        self._config, self._device = config.tower_config, pick_device()
        self._tower = load_tower(folder, config).to(self._device)
        self._cache: LRUCache[Any, Encoding] = LRUCache(
            _CACHE_BYTES, lambda held: sum(t.nbytes for t in held)
        )
        self._cache_lock, self._model_lock = threading.Lock(), threading.Lock()

    @torch.inference_mode()
    def encode(self, source: Source, up: str | None = None) -> Encoding:
        upload = pack(source)
        key = _content_key(upload, up)
        with self._cache_lock:
            if key in self._cache:
                return self._cache[key]
        points = torch.from_numpy(load_cloud(upload, self._config.points, up=up).points)
        with self._model_lock:
            features = self._tower.encoder(points[None].to(self._device))
            encoding = Encoding(self._tower.projector(features)[0].cpu(), features.queries[0].cpu())
        with self._cache_lock:
            self._cache[key] = encoding
        return encoding

    @torch.inference_mode()
    def candidates(self, encoding: Encoding, labels: Sequence[str] = ()) -> list[Candidate]:
        """All of `labels`, best first, or else the best few of the model's own."""
        head = self._tower.head
        if head is None:
            if labels:
                raise RequestError("This model has no embedding head to rank labels with.")
            return []
        names = list(dict.fromkeys(labels)) or self._config.labels
        texts = head.label_embeddings
        if labels:
            with self._model_lock:
                texts = self._text_encoder(names).to(self._device)
        probabilities = head.probabilities(encoding.queries[None].to(self._device), texts)[0]
        order = probabilities.argsort(descending=True, stable=True).tolist()
        kept = order if labels else order[:_OWN_CANDIDATES]
        return [Candidate(names[index], float(probabilities[index])) for index in kept]

    @cached_property
    def _text_encoder(self) -> TextEncoder:
        return TextEncoder(self._config.text_encoder)
