"""The tower and the frozen models beside it: standing an object up, looking at it and naming it."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..geometry.parts.joints import to_parts
from ..geometry.parts.pieces import find_pieces
from ..geometry.results import Part
from ..shapes import Cloud
from ..shapes.colors import PLAIN, color_words, outside
from ..shapes.frames import TO_Z_UP, tightest_axes
from ..shapes.geometry import Surfels, Triangles
from .config import VIEWS
from .describer import Describer, Sight
from .heads.embedding import EmbeddingHead
from .heads.image_text import ImageTextModel
from .heads.parts import Votes, count_votes
from .heads.text_encoder import TextEncoder
from .heads.views import Views
from .tower import CLEARLY_UPRIGHT, TRUST_IN_FILE, UP_CHOICES, PointTower, model_input

#: How many of the point encoder's best ways up the image model looks at, and its say among them.
_POSES, _CLARITY_WEIGHT = 3, 3.0
#: A file that breaks its format's convention most often has the other of Y and Z up.
_TRUST_IN_USUAL_AXES = 0.7
#: A hint raises a label's logit by this much for each unit of cosine past an unrelated text's.
_HINT_GAIN, _UNRELATED = 20.0, 0.4


class Evidence(NamedTuple):
    queries: Tensor  # [1, queries, width]
    #: None for a model that looks at no views.
    views: Views | None


class Observer:
    """For one thread at a time."""

    def __init__(
        self,
        tower: PointTower,
        device: torch.device,
        dtype: torch.dtype,
        on_scene: Callable[..., Any] = call,
        on_texts: Callable[..., Any] = call,
    ) -> None:
        """The work whose size a user decides goes through `on_scene` and `on_texts`.

        Each takes a function and its arguments, and may run it elsewhere or in steps.
        """
        self._on_scene, self._on_texts = on_scene, on_texts
        self.tower, self.device, self._view_head = tower.to(device), device, tower.view_head
        self._images = tower.view_head and ImageTextModel(
            tower.view_head.config.model, device, dtype
        )
        describer = tower.view_head and tower.view_head.config.describer
        self.describer = Describer(describer, device, dtype) if describer else None
        self.kinds = tower.view_head.config.kinds if tower.view_head else tower.config.labels

    def stand(self, cloud: Cloud) -> Cloud:
        """A given or declared up axis is obeyed, and a format's unless the object lies askew."""
        if self.tower.up_head is None or cloud.up_from in ("user", "file"):
            return cloud
        if (axes := tightest_axes(cloud.points[:, :3])) is not None:
            cloud = cloud.turned(axes)
        elif (
            cloud.up_from == "format"
            or self.tower.encode_views(self.points(cloud))[1] >= CLEARLY_UPRIGHT
        ):
            return cloud
        poses = [cloud.turned(TO_Z_UP[axis]) for axis in UP_CHOICES]
        trust = {"y": _TRUST_IN_USUAL_AXES, "z": _TRUST_IN_USUAL_AXES, cloud.up: TRUST_IN_FILE}
        scores = self.tower.up_scores(self.points(cloud))[0].cpu().numpy()
        if axes is None:
            scores += [trust.get(pose.up, 0) for pose in poses]
        best = np.argsort(-scores, kind="stable")[:_POSES]
        if self._view_head and self._images:
            pictures = np.concatenate([self.render(poses[index], 1) for index in best])
            chances = self._view_head.probabilities(
                self._images.embed_views(pictures), self._view_head.own
            )
            weight = _CLARITY_WEIGHT * self._view_head.weights(_spacing(cloud))[0] ** 2
            scores[best] += weight * chances.amax(1).log().cpu().numpy()
        return poses[best[scores[best].argmax()]]

    def points(self, cloud: Cloud) -> Tensor:
        return model_input(cloud, self.tower.config)[None].to(self.device)

    def render(self, cloud: Cloud, count: int = VIEWS) -> np.ndarray:
        from ..shapes.render.views import SIDE, around, render_views

        side = self._images.side if self._images else SIDE
        return self._on_scene(render_views, cloud, around(count), side)

    def see(self, draw: Callable[[int, int], np.ndarray], evidence: Evidence) -> Sight | None:
        """The describer's look at the clearest view, which `draw` gives by its number and side."""
        if not (self.describer and self._view_head and evidence.views):
            return None
        index = self._view_head.clearest(evidence.views, int(self.probabilities(evidence).argmax()))
        return self.describer.see(draw(index, self.describer.model.side))

    def tags(self, evidence: Evidence, kind: str, colors: Sequence[str]) -> list[str]:
        if not (self._view_head and evidence.views):
            return list(colors)
        return [*self._view_head.tags(evidence.views, kind, bool(colors)), *colors]

    def look(self, cloud: Cloud) -> Views | None:
        return self._images and Views(self._images.embed_views(self.render(cloud)), _spacing(cloud))

    def look_at(self, draw: Callable[[int], np.ndarray]) -> Views | None:
        """At a mesh's stored views, which `draw` gives by their side."""
        return self._images and Views(self._images.embed_views(draw(self._images.side)), 0.0)

    def parts(self, cloud: Cloud, evidence: Evidence, votes: Votes | None) -> list[Part]:
        """In the file's frame, surest first, of a cloud that stands upright and has its scene."""
        if (head := self.tower.piece_head) and isinstance(cloud.scene, Triangles):
            pieces = self._on_scene(find_pieces, cloud.scene, cloud.rotation)
            chances = self.probabilities(evidence) if self.tower.head else torch.zeros(0)
            context = chances.to(self.device) @ self._contexts[: len(chances)]
            return to_parts(head.groups(pieces, context), pieces, cloud) if pieces else []
        if votes is None:
            return []
        config = self.tower.config
        found = count_votes(votes.logits[0], votes.boxes[0], config.part_threshold)
        return [
            Part(config.parts[name], cloud.box_in_file_frame(box.cpu().numpy()).ravel().tolist())
            for name, box in found
        ]

    def probabilities(
        self, evidence: Evidence, labels: Sequence[str] = (), hint: str = ""
    ) -> Tensor:
        """For `labels`, or else for `kinds`. Those may add up to less than 1."""
        head, view_head, config = self._head, self._view_head, self.tower.config
        texts = head.label_embeddings
        if labels:
            texts = _rows(labels, config.labels, texts, self._sentences)
        points = head.probabilities(evidence.queries, texts)[0]
        if view_head and evidence.views:
            words = (
                _rows(labels, self.kinds, view_head.own, self.embed_texts)
                if labels
                else view_head.own
            )
            logits = view_head.fuse(evidence.views, words, points)
        elif hint:
            logits = points.log()
        else:
            return points
        if hint:
            likeness = (texts if labels else self._kind_sentences) @ self._sentences([hint])[0]
            logits[: len(likeness)] += _HINT_GAIN * (likeness - _UNRELATED).clamp(min=0)
        return logits.softmax(0)[: len(labels or self.kinds)]

    def embed(self, evidence: Evidence) -> Tensor:
        if self._view_head and evidence.views:
            return self._view_head.embedding(evidence.views, self.probabilities(evidence))
        return self._head.embedding(evidence.queries)[0]

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        if self._view_head and self._images:
            templates = self._view_head.config.templates
            return self._on_texts(partial(self._images.embed_words, templates=templates), texts)
        return self._sentences(texts)

    def fits(self, text: str) -> bool:
        """Whether a label, or a text to embed, is read to its end."""
        if self._view_head and self._images:
            return self._images.fits(text, self._view_head.config.templates)
        return self.fits_as_hint(text)

    def fits_as_hint(self, text: str) -> bool:
        return self._text_encoder.fits(text)

    def named(self, prefix: Tensor, probabilities: Tensor) -> Tensor:
        """The prefix with the word for the likeliest of the labels that the decoder has learnt."""
        if not (self._view_head and self._view_head.config.tells_name):
            return prefix
        config, prefix = self.tower.config, prefix.clone()
        best = probabilities[: len(config.labels)].max(0)
        is_sure = int(best.values >= config.sure_probability)
        prefix[config.global_tokens.start] = self._view_head.word_tokens[best.indices, is_sure]
        return prefix

    @property
    def _head(self) -> EmbeddingHead:
        assert self.tower.head is not None
        return self.tower.head

    def _sentences(self, texts: Sequence[str]) -> Tensor:
        return self._on_texts(lambda some: self._text_encoder(some), texts).to(self.device)

    @cached_property
    def _kind_sentences(self) -> Tensor:
        return _rows(
            self.kinds, self.tower.config.labels, self._head.label_embeddings, self._sentences
        )

    @cached_property
    def _contexts(self) -> Tensor:
        assert self.tower.piece_head is not None
        return self.tower.piece_head.context(self.kinds).to(self.device)

    @cached_property
    def _text_encoder(self) -> TextEncoder:
        return TextEncoder(self._head.text_encoder)


def one_view(
    cloud: Cloud, index: int, side: int, on_scene: Callable[..., Any] = call
) -> np.ndarray:
    from ..shapes.render.views import around, render_views

    return on_scene(render_views, cloud, [around(VIEWS)[index]], side)[0]


def main_colors(cloud: Cloud) -> list[str]:
    words = color_words(cloud.points[outside(cloud.points), 3:]) if cloud.has_color else ()
    return [word for word in words if word != PLAIN]


def _spacing(cloud: Cloud) -> float:
    return cloud.scene.spacing if isinstance(cloud.scene, Surfels) else 0.0


def _rows(
    words: Sequence[str], known: list[str], table: Tensor, embed: Callable[[list[str]], Tensor]
) -> Tensor:
    """Each word's row of `table`. Only those that it lacks need a text encoder."""
    rows = dict(zip(known, table, strict=False))
    if new := [word for word in words if word not in rows]:
        rows |= zip(new, embed(new), strict=True)
    return torch.stack([rows[word] for word in words])
