"""From a file to its prefix, `Observation` and embedding: once an object, above the engine."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from ..model.checkpoint import load_tower, resolve_dtype
from ..model.config import ShapeChatConfig
from ..model.heads.parts import count_votes
from ..model.modeling import pick_device
from ..model.observer import Evidence, Observer
from ..shapes import Cloud, Source, Upload, load_cloud, pack
from ..shapes.colors import PLAIN, color_words, outside
from ..shapes.frames import Up, up_name
from .errors import HandleExpiredError, RequestError
from .messages import Candidate, Handle, Observation, Part

MAX_TEXTS = 2048
MAX_TEXT_CHARACTERS = 8192
_CACHE_BYTES = 2**28
_OWN_CANDIDATES = 5


class Encoding(NamedTuple):
    #: None for a `Cloud`, which is not cached.
    handle: Handle | None
    prefix: Tensor  # [prefix_length, hidden_size]
    evidence: Evidence
    up: str
    #: Width, depth and height, in the file's units.
    size: list[float]
    parts: list[Part]
    colors: list[str]

    @property
    def nbytes(self) -> int:
        queries, views = self.evidence
        return self.prefix.nbytes + queries.nbytes + (views.embeddings.nbytes if views else 0)


#: What a question can be about. A `Cloud` must be as `Perception.load` gives it.
Subject = Source | Handle | Cloud | Encoding


def _handle_for(upload: Upload, up: str | None) -> Handle:
    """A hash of the content, so that only someone who has had the file can know its handle."""
    return Handle(hashlib.sha256(ascii((up, upload.digest())).encode()).hexdigest())


class Perception:
    """Safe to call from several threads: files decode in parallel, and the models take turns."""

    def __init__(
        self, folder: Path, config: ShapeChatConfig, dtype: str = "auto", device: str | None = None
    ) -> None:
        self._config, place = config.tower_config, torch.device(device or pick_device())
        self._tower = load_tower(folder, config)
        self._observer = Observer(self._tower, place, resolve_dtype(dtype, place))
        self._cache: LRUCache[Handle, Encoding] = LRUCache(_CACHE_BYTES, lambda held: held.nbytes)
        self._cache_lock, self._tower_lock, self._text_lock = (threading.Lock() for _ in range(3))
        self.kinds = self._observer.kinds
        views = self._config.view_head
        self.embedding_width: int = views["width"] if views else self._config.embedding_width

    def loading(self, up: Up | None = None) -> dict[str, Any]:
        """The arguments of `load_cloud` for this model."""
        return {"count": self._config.points, "up": up, "scene": self._tower.view_head is not None}

    def load(self, source: Source, up: Up | None = None) -> Cloud:
        return load_cloud(source, **self.loading(up))

    def warm_up(self) -> None:
        """Fetch and load the image model, and compile the renderer, before anyone waits on them."""
        if self._tower.view_head:
            self.encode(self.load({"xyz": np.eye(3), "faces": [[0, 1, 2]]}, "z"))
            self._observer.render(self.load(np.eye(3)), 1)

    @torch.inference_mode()
    def encode(self, source: Subject, up: Up | None = None) -> Encoding:
        up = None if up is None else up_name(up, RequestError)
        if isinstance(source, Encoding):
            return source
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
        encoding = self._perceive(self.load(upload, up), handle)
        with self._cache_lock:
            self._cache[handle] = encoding
        return encoding

    @torch.inference_mode()
    def observe(
        self, encoding: Encoding, labels: Sequence[str] = (), hint: str = ""
    ) -> tuple[Observation, Tensor]:
        """And the prefix that goes with it. `labels` are ranked in place of the model's own."""
        if self._tower.head is None and not (labels or hint):
            return Observation(
                [], encoding.colors, encoding.up, list(encoding.parts)
            ), encoding.prefix
        names, evidence = list(dict.fromkeys(labels)), encoding.evidence
        self._check_texts([*names, *filter(None, [hint])])
        with self._text_lock if names or hint else nullcontext():
            own = self._observer.probabilities(evidence, (), hint)
            ranked = self._observer.probabilities(evidence, names, hint) if names else own
        order = ranked.argsort(descending=True, stable=True).tolist()[
            : len(names) or _OWN_CANDIDATES
        ]
        candidates = [Candidate((names or self.kinds)[i], float(ranked[i])) for i in order]
        tags, head = encoding.colors, self._tower.view_head
        if head and evidence.views:
            tags = head.tags(evidence.views, self.kinds[own.argmax()], bool(tags)) + tags
        observation = Observation(candidates, list(tags), encoding.up, list(encoding.parts))
        return observation, self._observer.named(encoding.prefix, own)

    @torch.inference_mode()
    def render(self, source: Source, up: Up | None = None) -> np.ndarray:
        """The views of an object as the model stands it."""
        cloud = load_cloud(source, self._config.points, up=up, scene=True)
        with self._tower_lock:
            return self._observer.render(self._observer.stand(cloud))

    @torch.inference_mode()
    def embed_shape(self, source: Subject, up: Up | None = None) -> Tensor:
        self._check_texts([])
        return self._observer.embed(self.encode(source, up).evidence).cpu()

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        self._check_texts(texts)
        with self._text_lock:
            return self._observer.embed_texts(texts).cpu()

    def _perceive(self, cloud: Cloud, handle: Handle | None) -> Encoding:
        with self._tower_lock:
            cloud = self._observer.stand(cloud)
            features, votes = self._tower.perceive(self._observer.points(cloud), is_upright=True)
            prefix = self._tower.projector(features)[0].cpu()
            evidence = Evidence(features.queries, self._observer.look(cloud))
        parts, threshold = [], self._config.part_threshold
        for name, box in count_votes(votes.logits[0], votes.boxes[0], threshold) if votes else ():
            corners = cloud.box_in_file_frame(box.cpu().numpy())
            parts.append(Part(self._config.parts[name], corners.ravel().tolist()))
        words = color_words(cloud.points[outside(cloud.points), 3:]) if cloud.has_color else ()
        colors = [word for word in words if word != PLAIN]
        return Encoding(handle, prefix, evidence, cloud.up, cloud.upright_size, parts, colors)

    def _cached(self, handle: Handle) -> Encoding | None:
        with self._cache_lock:
            return self._cache.get(handle)

    def _check_texts(self, texts: Sequence[str]) -> None:
        if self._tower.head is None:
            raise RequestError("This model has no embedding head, so it cannot embed or rank.")
        fit = all(0 < len(text.strip()) <= MAX_TEXT_CHARACTERS for text in texts)
        if len(texts) > MAX_TEXTS or not fit:
            raise RequestError(
                f"Send at most {MAX_TEXTS} texts, each of 1 to {MAX_TEXT_CHARACTERS} characters."
            )
