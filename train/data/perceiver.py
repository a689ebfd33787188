"""What the frozen models make of each stored object. It serves all of the object's records."""

import hashlib
import zlib
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from accelerate import Accelerator
from cachetools import LRUCache

from ...common.atomic import replacing
from ...corpus.objects import CorpusObject
from ...corpus.views import object_views
from ...model.briefing import Briefing, Glance
from ...model.checkpoint import resolve_dtype
from ...model.config import VIEWS
from ...model.encoder import Features
from ...model.heads.views import Views
from ...model.modeling import ShapeChatModel
from ...model.observer import Evidence, Observer, main_colors
from ...model.tower import model_input
from ...shapes import Cloud, load_cloud
from ..recipe import Recipe
from .features import reduced, take
from .stream import StoredConversation

_CACHE_BYTES = 2**31
_CANDIDATES = 3


class Perceived(NamedTuple):
    features: Features
    size: list[float]
    briefing: Briefing | None
    #: By question.
    glances: dict[str, Glance]


class Perceiver:
    def __init__(
        self, model: ShapeChatModel, recipe: Recipe, accelerator: Accelerator, folder: Path
    ) -> None:
        """The image models' results take seconds an object, and are kept in `folder`."""
        self._tower, self._recipe, self._accelerator = model.tower, recipe, accelerator
        self._briefs, self._folder = model.config.states_observation, folder
        device = accelerator.device
        self._observer = Observer(model.tower, device, resolve_dtype("auto", device))
        self._cache: LRUCache[tuple[str, str], Perceived] = LRUCache(
            _CACHE_BYTES, lambda held: sum(x.nbytes for x in held.features if x is not None)
        )

    @torch.no_grad()
    def perceive(self, drawn: list[StoredConversation], at_once: int) -> list[Perceived]:
        tower, keys = self._tower, [(each.item.shard, each.item.id) for each in drawn]
        found = {key: self._cache[key] for key in keys if key in self._cache}
        new = list({k: each for k, each in zip(keys, drawn, strict=True) if k not in found}.items())
        for start in range(0, len(new), at_once):
            some = dict(new[start : start + at_once])
            items = [each.clouds.load(each.item) for each in some.values()]
            clouds = [load_cloud(item.source, tower.config.points) for item in items]
            points = torch.stack([model_input(cloud, tower.config) for cloud in clouds])
            with self._accelerator.autocast():
                features = reduced(
                    tower, tower.perceive(points.to(self._accelerator.device)).features
                )
            for row, (key, stored) in enumerate(some.items()):
                own = take(features, [row], "cpu")
                found[key] = self._cache[key] = self._observe(
                    items[row], clouds[row], own, stored.questions
                )
        return [found[key] for key in keys]

    def _observe(
        self, item: CorpusObject, cloud: Cloud, features: Features, questions: list[str]
    ) -> Perceived:
        observer, device = self._observer, self._accelerator.device
        evidence, seen = Evidence(features.queries.float().to(device), None), {}
        if self._tower.view_head and (self._briefs or self._tower.config.view_tokens):
            seen = self._look(item, evidence, questions)
            evidence = evidence._replace(views=Views(seen["views"].to(device), 0.0))
            features = features._replace(views=seen["views"][None])
        if not self._briefs:
            return Perceived(features, cloud.upright_size, None, {})
        # Records that were written for given candidates keep them, whatever the encoder says.
        candidates = [(kind, chance) for kind, chance in item.extra.get("candidates", ())]
        if not candidates and self._tower.head:
            chances = observer.probabilities(evidence)
            best = chances.argsort(descending=True, stable=True)[:_CANDIDATES].tolist()
            candidates = [(observer.kinds[index], float(chances[index])) for index in best]
        kind = candidates[0][0] if candidates else ""
        is_hinted = zlib.crc32(ascii(item.id).encode()) / 2**32 < self._recipe.hint_share
        briefing = Briefing(
            candidates,
            observer.tags(evidence, kind, main_colors(cloud)),
            item.size or cloud.upright_size,
            item.measurements,
            item.part_names,
            item.grasp_width,
            seen.get("description", ""),
            seen.get("printed", ""),
            (item.label or "") if is_hinted else "",
        )
        glances = {question: Glance(*each) for question, each in seen.get("glances", {}).items()}
        return Perceived(features, cloud.upright_size, briefing, glances)

    def _look(self, item: CorpusObject, evidence: Evidence, questions: list[str]) -> dict[str, Any]:
        path = self._path(item, questions)
        if path.exists():
            return torch.load(path, weights_only=True)
        observer, draw = self._observer, partial(object_views, item, VIEWS)
        views = observer.look_at(draw)
        assert views is not None
        seen: dict[str, Any] = {"views": views.embeddings.cpu().clone()}
        sight = observer.see(lambda i, side: draw(side)[i], evidence._replace(views=views))
        if sight and observer.describer:
            glances = observer.describer.glance(sight, questions)
            seen |= {"description": sight.description, "printed": sight.printed}
            seen["glances"] = {
                q: (g.text, g.probability) for q, g in zip(questions, glances, strict=True)
            }
        with replacing(path) as draft:
            torch.save(seen, draft)
        return seen

    def _path(self, item: CorpusObject, questions: list[str]) -> Path:
        assert self._tower.view_head is not None
        config = self._tower.view_head.config
        digest = hashlib.sha256(ascii((config.model, config.describer, questions)).encode())
        digest.update(item.points.tobytes())
        return self._folder / f"{digest.hexdigest()[:32]}.pt"
