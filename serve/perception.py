"""From a file to its prefix, candidates and embedding: once an object, above the engine."""

import hashlib
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch
from cachetools import LRUCache
from torch import Tensor

from ..model.checkpoint import load_tower
from ..model.config import ShapeChatConfig
from ..model.modeling import pick_device
from ..model.text_encoder import TextEncoder
from ..model.tower import EmbeddingHead, model_input
from ..shapes import Source, Upload, pack
from .errors import HandleExpiredError, RequestError
from .messages import Candidate, Handle, check_up

MAX_TEXTS = 2048
MAX_TEXT_CHARACTERS = 8192
_CACHE_BYTES = 2**28
_OWN_CANDIDATES = 5


class Encoding(NamedTuple):
    handle: Handle
    prefix: Tensor  # [prefix_length, hidden_size]
    queries: Tensor  # [1, queries, width]


def _handle_for(upload: Upload, up: str | None) -> Handle:
    """A hash of the content, so that only someone who has had the file can know its handle."""
    files = [(upload.suffix, upload.data), *sorted(upload.side_files.items())]
    digests = [(name, hashlib.sha256(data).hexdigest()) for name, data in files]
    return Handle(hashlib.sha256(ascii((up, digests)).encode()).hexdigest())


class Perception:
    """Safe to call from several threads: files decode in parallel, and the models take turns."""

    def __init__(self, folder: Path, config: ShapeChatConfig) -> None:
        self._config, self._device = config.tower_config, pick_device()
        self._tower = load_tower(folder, config).to(self._device)
        self._cache: LRUCache[Handle, Encoding] = LRUCache(
            _CACHE_BYTES, lambda held: held.prefix.nbytes + held.queries.nbytes
        )
        self._cache_lock, self._tower_lock, self._text_lock = (threading.Lock() for _ in range(3))

    @torch.inference_mode()
    def encode(self, source: Source | Handle, up: str | None = None) -> Encoding:
        check_up(up)
        if isinstance(source, Handle):
            if up is not None:
                raise RequestError("A handle's up axis is set when the object is uploaded.")
            if encoding := self._cached(source):
                return encoding
            raise HandleExpiredError("The server no longer holds this object; upload it again.")
        upload = pack(source)
        handle = _handle_for(upload, up)
        if encoding := self._cached(handle):
            return encoding
        points = model_input(upload, self._config, up)
        with self._tower_lock:
            features = self._tower.encoder(points[None].to(self._device))
            encoding = Encoding(handle, self._tower.projector(features)[0].cpu(), features.queries)
        with self._cache_lock:
            self._cache[handle] = encoding
        return encoding

    @torch.inference_mode()
    def candidates(self, encoding: Encoding, labels: Sequence[str] = ()) -> list[Candidate]:
        """All of `labels`, best first, or else the best few of the model's own."""
        if self._tower.head is None and not labels:
            return []
        names = list(dict.fromkeys(labels)) or self._config.labels
        texts = self.embed_texts(names).to(self._device) if labels else self._head.label_embeddings
        probabilities = self._head.probabilities(encoding.queries, texts)[0]
        order = probabilities.argsort(descending=True, stable=True).tolist()
        kept = order if labels else order[:_OWN_CANDIDATES]
        return [Candidate(names[index], float(probabilities[index])) for index in kept]

    @torch.inference_mode()
    def embed_shape(self, source: Source | Handle, up: str | None = None) -> Tensor:
        return self._head.embedding(self.encode(source, up).queries)[0].cpu()

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        if len(texts) > MAX_TEXTS or not all(
            0 < len(t.strip()) <= MAX_TEXT_CHARACTERS for t in texts
        ):
            raise RequestError(
                f"Send at most {MAX_TEXTS} texts, each of 1 to {MAX_TEXT_CHARACTERS} characters."
            )
        with self._text_lock:
            return self._text_encoder(texts)

    def _cached(self, handle: Handle) -> Encoding | None:
        with self._cache_lock:
            return self._cache.get(handle)

    @property
    def _head(self) -> EmbeddingHead:
        if self._tower.head is None:
            raise RequestError("This model has no embedding head, so it cannot embed or rank.")
        return self._tower.head

    @cached_property
    def _text_encoder(self) -> TextEncoder:
        return TextEncoder(self._head.text_encoder)
