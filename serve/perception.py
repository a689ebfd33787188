"""From a file to its prefix, `Observation` and embedding: once an object, above the engine."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from ..geometry.grasps import find_grasps
from ..geometry.measurements import measure
from ..model.checkpoint import load_tower, resolve_dtype
from ..model.config import ShapeChatConfig
from ..model.heads.parts import Votes
from ..model.modeling import pick_device
from ..model.observer import Evidence, Observer, main_colors, one_view
from ..shapes import Cloud, Source, Upload, load_cloud, pack
from ..shapes.frames import Up
from .encoding import Encoding, to_briefing, to_observation
from .errors import HandleExpiredError, RequestError
from .messages import Candidate, Handle, Observation, Setup

MAX_TEXTS = 2048
MAX_TEXT_CHARACTERS = 8192
_CACHE_BYTES = 2**28
_OWN_CANDIDATES = 5
#: The probability that a kind needs before its usual size may cast doubt on the file's units.
_SURE_OF_KIND = 0.5


#: What a question can be about. A `Cloud` must be as `Perception.load` gives it.
Subject = Source | Handle | Cloud | Encoding


def _handle_for(upload: Upload, setup: Setup) -> Handle:
    """A hash of the content, so that only someone who has had the file can know its handle."""
    return Handle(hashlib.sha256(ascii((setup, upload.digest())).encode()).hexdigest())


class Perception:
    """Safe to call from several threads: files decode in parallel, and the models take turns."""

    def __init__(
        self,
        folder: Path,
        config: ShapeChatConfig,
        dtype: str = "auto",
        device: str | None = None,
        *,
        talks: bool = False,
    ) -> None:
        """Only one that `talks` has objects described for the decoder, the slowest step."""
        self._config, place = config.tower_config, torch.device(device or pick_device())
        self._tower = load_tower(folder, config)
        self._observer = Observer(self._tower, place, resolve_dtype(dtype, place))
        self._tower.speed_up(resolve_dtype(dtype, place))
        self._cache: LRUCache[Handle, Encoding] = LRUCache(_CACHE_BYTES, lambda held: held.nbytes)
        self._cache_lock, self._tower_lock, self._text_lock = (threading.Lock() for _ in range(3))
        self._describer = self._observer.describer if talks else None
        self._describer_lock, self._briefs = threading.Lock(), config.states_observation
        self.kinds = self._observer.kinds
        views = self._config.view_head
        self.embedding_width: int = views["width"] if views else self._config.embedding_width

    def loading(self, up: Up | None = None, units: str | None = None) -> dict[str, Any]:
        """The arguments of `load_cloud` for this model."""
        return {"count": self._config.points, "up": up, "units": units, "scene": True}

    def load(self, source: Source, up: Up | None = None, units: str | None = None) -> Cloud:
        return load_cloud(source, **self.loading(up, units))

    def warm_up(self) -> None:
        """Fetch and load the image models, and compile the loops, before anyone waits on them."""
        corner = {"xyz": 5 * np.eye(4, 3), "faces": [[0, 1, 2], [0, 3, 1], [1, 3, 2], [2, 3, 0]]}
        scatter = 5 * np.random.default_rng(0).random((1000, 3))
        mesh, scan = (self.load(source, "z", "cm") for source in (corner, scatter))
        for cloud in mesh, scan:
            find_grasps(cloud, measure(cloud).center_of_mass, [])
        if self._tower.view_head:
            self.encode(mesh)
            self._observer.render(scan, 1)

    @torch.inference_mode()
    def encode(
        self,
        source: Subject,
        up: Up | None = None,
        units: str | None = None,
        gripper: float | None = None,
    ) -> Encoding:
        """The settings are those of `Setup`. A `Cloud` already has its up axis and units."""
        setup = Setup(up=up, units=units, gripper=gripper)
        if isinstance(source, Encoding):
            return source
        if isinstance(source, Cloud):
            return self._perceive(source, None, setup)
        if isinstance(source, Handle):
            if setup != Setup():
                raise RequestError(
                    "A handle's up axis, units and gripper are set when the object is uploaded."
                )
            if encoding := self._cached(source):
                return encoding
            raise HandleExpiredError("The server no longer holds this object; upload it again.")
        upload = pack(source)
        handle = _handle_for(upload, setup)
        if encoding := self._cached(handle):
            return encoding
        encoding = self._perceive(self.load(upload, setup.up, units), handle, setup)
        with self._cache_lock:
            self._cache[handle] = encoding
        return encoding

    @torch.inference_mode()
    def observe(
        self, encoding: Encoding, labels: Sequence[str] = (), hint: str = ""
    ) -> tuple[Observation, Tensor]:
        """And the prefix that goes with it. `labels` are ranked in place of the model's own."""
        if self._tower.head is None and not (labels or hint):
            return to_observation(encoding, [], encoding.colors, None), encoding.prefix
        names, evidence = list(dict.fromkeys(labels)), encoding.evidence
        self._check_texts([*names, *filter(None, [hint])])
        with self._text_lock if names or hint else nullcontext():
            own = self._observer.probabilities(evidence, (), hint)
            ranked = self._observer.probabilities(evidence, names, hint) if names else own
        order = ranked.argsort(descending=True, stable=True).tolist()[
            : len(names) or _OWN_CANDIDATES
        ]
        candidates = [Candidate((names or self.kinds)[i], float(ranked[i])) for i in order]
        tags = self._observer.tags(
            evidence, self.kinds[own.argmax()] if len(own) else "", encoding.colors
        )
        kind = self.kinds[own.argmax()] if len(own) and own.max() >= _SURE_OF_KIND else None
        observation = to_observation(encoding, candidates, tags, kind)
        return observation, self._observer.named(encoding.prefix, own)

    def tell(self, encoding: Encoding, question: str, hint: str = "") -> dict[str, Any]:
        """What `PromptBuilder.build` takes about the object. The kinds are the model's own."""
        if not self._briefs:
            return {"size": encoding.size}
        briefing, glance = to_briefing(encoding, self.observe(encoding, (), hint)[0], hint), None
        if self._describer and encoding.sight:
            with self._describer_lock:
                (glance,) = self._describer.glance(encoding.sight, [question])
        return {"briefing": briefing, "glance": glance}

    @torch.inference_mode()
    def render(self, source: Source, up: Up | None = None) -> np.ndarray:
        """The views of an object as the model stands it."""
        cloud = load_cloud(source, self._config.points, up=up, scene=True)
        with self._tower_lock:
            return self._observer.render(self._observer.stand(cloud))

    @torch.inference_mode()
    def embed_shape(self, source: Subject, up: Up | None = None) -> Tensor:
        self._check_texts([])
        # A `Cloud` is not cached, so its geometry would be computed for nothing.
        if isinstance(source, Cloud):
            return self._observer.embed(self._look(source)[2]).cpu()
        return self._observer.embed(self.encode(source, up).evidence).cpu()

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        self._check_texts(texts)
        with self._text_lock:
            return self._observer.embed_texts(texts).cpu()

    def _look(self, cloud: Cloud) -> tuple[Cloud, Tensor, Evidence, Votes | None]:
        """The cloud as it stands, its prefix, and what the heads need."""
        with self._tower_lock:
            cloud = self._observer.stand(cloud)
            features, votes = self._tower.perceive(self._observer.points(cloud), is_upright=True)
            views = self._observer.look(cloud)
            features = features._replace(views=views and views.embeddings[None])
            prefix = self._tower.projector(features)[0].cpu()
            return cloud, prefix, Evidence(features.queries, views), votes

    def _perceive(self, cloud: Cloud, handle: Handle | None, setup: Setup) -> Encoding:
        cloud, prefix, evidence, votes = self._look(cloud)
        with self._tower_lock:
            parts = self._observer.parts(cloud, evidence, votes)
        measurements, handles = measure(cloud), [part for part in parts if part.name == "handle"]
        opening = {"opening_m": setup.gripper} if setup.gripper else {}
        sight = None
        if self._describer:
            with self._describer_lock:
                sight = self._observer.see(partial(one_view, cloud), evidence)
        return Encoding(
            handle=handle,
            prefix=prefix,
            evidence=evidence,
            up=cloud.up,
            size=cloud.upright_size,
            parts=parts,
            colors=main_colors(cloud),
            units=cloud.units,
            declared_metres=cloud.declared_metres,
            measurements=measurements,
            grasps=find_grasps(cloud, measurements.center_of_mass, handles, **opening),
            sight=sight,
        )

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
