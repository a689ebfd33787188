"""From a file to its prefix, candidates, parts and embedding: once an object, above the engine."""

import hashlib
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from ..model.checkpoint import load_tower
from ..model.config import ShapeChatConfig
from ..model.heads.embedding import EmbeddingHead
from ..model.heads.parts import count_votes
from ..model.heads.text_encoder import TextEncoder
from ..model.modeling import pick_device
from ..model.tower import model_input
from ..shapes import Cloud, Source, Upload, load_cloud, pack
from ..shapes.cloud import check_up
from .errors import HandleExpiredError, RequestError
from .messages import Candidate, Handle, Part

MAX_TEXTS = 2048
MAX_TEXT_CHARACTERS = 8192
_CACHE_BYTES = 2**28
_OWN_CANDIDATES = 5

#: What a question can be about. A `Cloud` must have the model's number of points.
Subject = Source | Handle | Cloud


class Encoding(NamedTuple):
    #: None for a `Cloud`, which is not cached.
    handle: Handle | None
    prefix: Tensor  # [prefix_length, hidden_size]
    queries: Tensor  # [1, queries, width]
    #: Width, depth and height, in the file's units.
    size: list[float]
    parts: list[Part]


def _handle_for(upload: Upload, up: str | None) -> Handle:
    """A hash of the content, so that only someone who has had the file can know its handle."""
    return Handle(hashlib.sha256(ascii((up, upload.digest())).encode()).hexdigest())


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
    def encode(self, source: Subject, up: str | None = None) -> Encoding:
        check_up(up, RequestError)
        if isinstance(source, Cloud):
            return self._perceive(source, None)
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
        encoding = self._perceive(load_cloud(upload, self._config.points, up=up), handle)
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
    def embed_shape(self, source: Subject, up: str | None = None) -> Tensor:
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

    def _perceive(self, cloud: Cloud, handle: Handle | None) -> Encoding:
        points = model_input(cloud, self._config)[None].to(self._device)
        with self._tower_lock:
            features, votes = self._tower.perceive(points)
            prefix = self._tower.projector(features)[0].cpu()
        parts, threshold = [], self._config.part_threshold
        for name, box in count_votes(votes.logits[0], votes.boxes[0], threshold) if votes else ():
            corners = np.sort(cloud.to_file_frame(box.cpu().numpy()), axis=0).clip(*cloud.bounds)
            parts.append(Part(self._config.parts[name], corners.ravel().tolist()))
        return Encoding(handle, prefix, features.queries, cloud.upright_size, parts)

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
