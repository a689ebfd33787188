"""From a file to its prefix, `Observation` and embedding: once an object, above the engine."""

import hashlib
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from ..geometry.grasps import find_grasps
from ..geometry.measurements import measure
from ..geometry.rehearsal import CUP, rehearse
from ..model.checkpoint import load_tower, resolve_dtype
from ..model.config import ShapeChatConfig
from ..model.heads.parts import Votes
from ..model.modeling import pick_device
from ..model.observer import Evidence, Observer, main_colors, one_view
from ..shapes import Cloud, Source, Upload, pack
from ..shapes.frames import Up
from ..shapes.isolated import digest_and_cloud, digest_of
from ..shapes.limits import MAX_SECONDS
from ..shapes.workers import shared_workers
from .encoding import Encoding, to_briefing, to_observation
from .errors import HandleExpiredError, RequestError
from .messages import Candidate, Handle, Observation, Setup, check_texts
from .turns import Turns, is_abandoned

_CACHE_BYTES = 2**28
#: Texts in one turn. A text encoder takes about half a second for as many on a CPU.
_TEXTS_A_TURN = 4
_OWN_CANDIDATES = 5
#: The probability that a kind needs before its usual size may cast doubt on the file's units.
_SURE_OF_KIND = 0.5

_T = TypeVar("_T")

#: What a question can be about. A `Cloud` must be as `Perception.load` gives it.
Subject = Source | Handle | Cloud | Encoding


def _handle_for(digest: str, setup: Setup) -> Handle:
    """A hash of the content, so that only someone who has had the file can know its handle."""
    return Handle(hashlib.sha256(ascii((setup, digest)).encode()).hexdigest())


class Perception:
    """Safe to call from several threads.

    Workers decode, draw and measure a file, so this process runs only the models. They are used in
    short turns, and a call that has been cancelled gets no more of those.
    """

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
        self._workers = shared_workers()
        #: Seconds for each step of a worker's.
        self.time_limit = MAX_SECONDS
        self._config, place = config.tower_config, torch.device(device or pick_device())
        self._tower, number_type = load_tower(folder, config), resolve_dtype(dtype, place)
        self._observer = Observer(self._tower, place, number_type, self._on_scene, self._on_texts)
        self._tower.speed_up(number_type)
        self._cache: LRUCache[Handle, Encoding] = LRUCache(_CACHE_BYTES, lambda held: held.nbytes)
        self._cache_lock = threading.Lock()
        self._looking, self._reading, self._describing = Turns(), Turns(), Turns()
        # Each object holds its scene until it is encoded.
        self._objects = Turns(self._workers.count)
        self._describer = self._observer.describer if talks else None
        self._briefs = config.states_observation
        self.kinds = self._observer.kinds
        views = self._config.view_head
        self.embedding_width: int = views["width"] if views else self._config.embedding_width

    @property
    def stalled_seconds(self) -> float:
        """How long a model has been at its present step."""
        return max(each.held_seconds for each in (self._looking, self._reading, self._describing))

    def loading(self, up: Up | None = None, units: str | None = None) -> dict[str, Any]:
        """The arguments of `load_cloud` for this model."""
        return {"count": self._config.points, "up": up, "units": units, "scene": True}

    def load(self, source: Source, up: Up | None = None, units: str | None = None) -> Cloud:
        return self._on_file(digest_and_cloud, source, self.loading(up, units))[1]

    def warm_up(self) -> Encoding:
        """Load every model and compile every loop, before anyone waits on them."""
        self._workers.preparation = rehearse
        self._on_scene(rehearse)
        encoding = self.encode(self.load(CUP, units="cm"))
        if self._tower.head:
            with torch.inference_mode():
                self._observer.probabilities(encoding.evidence, ["anything"], "anything")
                self._observer.probabilities(encoding.evidence, (), "anything")
        return encoding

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
            with self._objects.turn():
                return self._perceive(source, None, setup)
        if isinstance(source, Handle):
            if setup != Setup():
                raise RequestError(
                    "A handle's up axis, units and gripper are set when the object is uploaded."
                )
            if encoding := self._cached(source):
                return encoding
            raise HandleExpiredError("The server no longer holds this object; upload it again.")
        # A path is read to be recognised, which would be for nothing while the cache is empty.
        if self._cache and (encoding := self._cached(_handle_for(self._digest(source), setup))):
            return encoding
        with self._objects.turn():
            digest, cloud = self._on_file(digest_and_cloud, source, self.loading(setup.up, units))
            encoding = self._perceive(cloud, handle := _handle_for(digest, setup), setup)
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
        self._check([hint] if hint else [], "The hint", self._observer.fits_as_hint)
        own = self._observer.probabilities(encoding.evidence, (), hint)
        best = self.kinds[own.argmax()] if len(own) else ""
        tags = self._observer.tags(encoding.evidence, best, encoding.colors)
        kind = best if best and own.max() >= _SURE_OF_KIND else None
        seen = to_observation(encoding, _ranked(self.kinds, own)[:_OWN_CANDIDATES], tags, kind)
        prefix = self._observer.named(encoding.prefix, own)
        return self.relabel(encoding, seen, labels, hint), prefix

    @torch.inference_mode()
    def relabel(
        self, encoding: Encoding, seen: Observation, labels: Sequence[str], hint: str
    ) -> Observation:
        """`seen`, with any `labels` ranked in place of the model's own."""
        if not (names := list(dict.fromkeys(labels))):
            return seen
        self._check(names, "A label", lambda name: name in self.kinds or self._observer.fits(name))
        chances = self._observer.probabilities(encoding.evidence, names, hint)
        return replace(seen, candidates=_ranked(names, chances))

    def tell(
        self, encoding: Encoding, question: str, hint: str = "", seen: Observation | None = None
    ) -> dict[str, Any]:
        """What `PromptBuilder.build` takes about the object. The kinds are the model's own.

        `seen` spares the work of `observe`, and is what that gave for this hint without labels.
        """
        if not self._briefs:
            return {"size": encoding.size}
        seen = seen or self.observe(encoding, (), hint)[0]
        briefing, glance = to_briefing(encoding, seen, hint), None
        if self._describer and encoding.sight:
            with self._describing.turn():
                (glance,) = self._describer.glance(encoding.sight, [question])
        return {"briefing": briefing, "glance": glance}

    @torch.inference_mode()
    def render(self, source: Source, up: Up | None = None) -> np.ndarray:
        """The views of an object as the model stands it."""
        cloud = self.load(source, up)
        with self._looking.turn():
            return self._observer.render(self._observer.stand(cloud))

    @torch.inference_mode()
    def embed_shape(self, source: Subject, up: Up | None = None) -> Tensor:
        self._check_head()
        # A `Cloud` is not cached, so its geometry would be computed for nothing.
        if isinstance(source, Cloud):
            return self._observer.embed(self._look(source)[2]).cpu()
        return self._observer.embed(self.encode(source, up).evidence).cpu()

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        self._check(texts, "A text", self._observer.fits)
        return self._observer.embed_texts(texts).cpu()

    def _look(self, cloud: Cloud) -> tuple[Cloud, Tensor, Evidence, Votes | None]:
        """The cloud as it stands, its prefix, and what the heads need."""
        with self._looking.turn():
            cloud = self._observer.stand(cloud)
            features, votes = self._tower.perceive(self._observer.points(cloud), is_upright=True)
            views = self._observer.look(cloud)
            features = features._replace(views=views and views.embeddings[None])
            prefix = self._tower.projector(features)[0].cpu()
            return cloud, prefix, Evidence(features.queries, views), votes

    def _perceive(self, cloud: Cloud, handle: Handle | None, setup: Setup) -> Encoding:
        cloud, prefix, evidence, votes = self._look(cloud)
        with self._looking.turn():
            parts = self._observer.parts(cloud, evidence, votes)
        measurements, grasps, sight = self._on_scene(measure, cloud), [], None
        if cloud.metres:
            handles = [part for part in parts if part.name == "handle"]
            opening = {"opening_m": setup.gripper} if setup.gripper else {}
            center = measurements.center_of_mass
            grasps = self._on_scene(partial(find_grasps, **opening), cloud, center, handles)
        if self._describer:
            with self._describing.turn():
                draw = partial(one_view, cloud, on_scene=self._on_scene)
                sight = self._observer.see(draw, evidence)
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
            grasps=grasps,
            sight=sight,
        )

    def _cached(self, handle: Handle) -> Encoding | None:
        with self._cache_lock:
            return self._cache.get(handle)

    def _digest(self, source: Source) -> str:
        is_path = isinstance(source, str | os.PathLike)
        return self._on_file(digest_of, source) if is_path else pack(source).digest()

    def _on_file(self, function: Callable[..., _T], source: Source, *arguments: Any) -> _T:
        sent: Path | Upload
        sent = Path(source).absolute() if isinstance(source, str | os.PathLike) else pack(source)
        work = partial(function, sent, *arguments)
        return self._workers.call(sent.name, work, self.time_limit, is_abandoned)

    def _on_scene(self, function: Callable[..., _T], *arguments: Any) -> _T:
        work = partial(function, *arguments)
        with self._looking.aside(), self._describing.aside():
            return self._workers.call("the object", work, self.time_limit, is_abandoned)

    def _on_texts(
        self, function: Callable[[Sequence[str]], Tensor], texts: Sequence[str]
    ) -> Tensor:
        return torch.cat(self._in_turns(function, texts))

    def _in_turns(self, function: Callable[[Sequence[str]], _T], texts: Sequence[str]) -> list[_T]:
        """Whoever has the fewest texts left goes first."""
        results = []
        for start in range(0, len(texts), _TEXTS_A_TURN):
            with self._reading.turn(len(texts) - start):
                results.append(function(texts[start : start + _TEXTS_A_TURN]))
        return results

    def _check(self, texts: Sequence[str], what: str, fits: Callable[[str], bool]) -> None:
        def check(some: Sequence[str]) -> None:
            if not all(map(fits, some)):
                raise RequestError(f"{what} is longer than this model can read; shorten it.")

        self._check_head()
        check_texts(texts)
        self._in_turns(check, texts)

    def _check_head(self) -> None:
        if self._tower.head is None:
            raise RequestError("This model has no embedding head, so it cannot embed or rank.")


def _ranked(names: Sequence[str], chances: Tensor) -> list[Candidate]:
    values = chances.tolist()
    order = sorted(range(len(values)), key=values.__getitem__, reverse=True)
    return [Candidate(names[index], values[index]) for index in order]
