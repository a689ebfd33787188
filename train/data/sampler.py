"""Batches of augmented objects. A step's batch depends on the seed and the step alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import torch

from ...corpus.appearance import Appearance, measure_appearance
from ...corpus.objects import CorpusObject
from ...corpus.synthetic import GENERATED
from ...model.config import TowerConfig
from ...model.tower import UP_CHOICES
from ...shapes.colors import PLAIN, color_words, outside
from ...shapes.frames import TO_Z_UP
from ..recipe import Recipe
from . import augment
from .augment import Array

_SPARSE_SHARE, _BENT_SHARE, _ASKEW_SHARE = 0.1, 0.5, 0.25
_CORNERS = np.array(list(product((0, 1), repeat=3)))

appearance_of = cache(lambda item: measure_appearance(item.points, item.has_color))
_outside_of = cache(lambda item: outside(item.points).astype(np.int32))


@dataclass(frozen=True)
class AugmentedCloud:
    """An object as one sample shows it, with what is true of that showing."""

    #: None for a cloud that is no one object.
    item: CorpusObject | None
    appearance: Appearance
    points: Array
    #: The axis of `points` that is the object's up.
    up: str = "z"
    #: [parts, 2, 3]: where the object's parts are now, if it was not bent.
    boxes: Array | None = None


def stack_points(views: Sequence[AugmentedCloud], device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.stack([view.points for view in views])).to(device)


def draw_chances(objects: Sequence[CorpusObject], generated_share: float) -> np.ndarray:
    """Between drawing objects evenly, families evenly and labels evenly."""
    made = np.array([item.shard == GENERATED for item in objects])
    labels = Counter(zip(made, (item.label for item in objects), strict=True))
    families = Counter(item.family for item in objects)
    weights = np.array(
        [
            labels[flag, item.label] ** -0.25 * families[item.family] ** -0.5
            for flag, item in zip(made, objects, strict=True)
        ]
    )
    if made.any() and not made.all():
        weights[made] *= generated_share / weights[made].sum()
        weights[~made] *= (1 - generated_share) / weights[~made].sum()
    return weights / weights.sum()


class AugmentingSampler:
    def __init__(
        self, objects: list[CorpusObject], config: TowerConfig, recipe: Recipe, scan_share: float
    ) -> None:
        self._scan_share = scan_share
        self.objects, self._config, self._recipe = objects, config, recipe
        self._chances = draw_chances(objects, recipe.generated_share)

    def choose(self, count: int, rng: np.random.Generator) -> list[CorpusObject]:
        return [self.objects[i] for i in rng.choice(len(self.objects), count, p=self._chances)]

    def draw(self, count: int, rng: np.random.Generator) -> list[AugmentedCloud]:
        views = []
        for item in self.choose(count, rng):
            if rng.random() < self._recipe.nonsense_share:
                clouds = [other.points for other in self.choose(int(rng.integers(3, 9)), rng)]
                points = augment.nonsense(clouds, rng)
                views.append(self._finish(None, measure_appearance(points, True), points, rng))
                continue
            points, appearance = item.points, appearance_of(item)
            if rng.random() < _BENT_SHARE:
                points[:, :3] = augment.bend(points[:, :3], rng, 0.45)
            up = "z"
            if self._config.finds_up and rng.random() < self._recipe.tipped_share:
                up = str(rng.choice([axis for axis in UP_CHOICES if axis != "z"]))
            views.append(self._finish(item, appearance, points, rng, up))
        return views

    def with_boxes(self, item: CorpusObject, rng: np.random.Generator) -> AugmentedCloud:
        boxes = np.array([part.box for part in item.parts], np.float32).reshape(-1, 2, 3)
        return self._finish(item, appearance_of(item), item.points, rng, boxes=boxes)

    def _finish(
        self,
        item: CorpusObject | None,
        appearance: Appearance,
        points: Array,
        rng: np.random.Generator,
        up: str = "z",
        boxes: Array | None = None,
    ) -> AugmentedCloud:
        gentle = 1 if boxes is None else 0.25
        rows, noise = rng.permutation(len(points)), rng.uniform(0, 0.006)
        if rng.random() < self._scan_share:
            rows = rows[augment.scanned(points[:, :3], rng, rng.choice([1, 1, 1, 2, 4]))[rows]]
            rows, noise = rows[: max(int(len(rows) * rng.uniform(0.5, 1.3)), 1)], noise * 3
        if rng.random() < _SPARSE_SHARE:
            rows = rows[: rng.integers(len(rows) // 6, len(rows) // 2 + 1) + 1]
        matrix = augment.distortion(rng, _ASKEW_SHARE * gentle) @ TO_Z_UP[up].astype(np.float32)
        xyz, rgb = points[rows, :3] @ matrix, points[rows, 3:]
        xyz += rng.standard_normal(xyz.shape, np.float32) * np.float32(noise * gentle)
        xyz -= (centre := np.ones(len(xyz), np.float32) @ xyz / len(xyz))
        xyz /= (radius := np.sqrt(np.einsum("nc,nc->n", xyz, xyz).max().clip(1e-12)))
        if boxes is not None:
            corners = (boxes[:, _CORNERS, np.arange(3)] @ matrix - centre) / radius
            boxes = np.stack([corners.min(1), corners.max(1)], axis=1)
        # Missing colour gives away an object's source, so any object may lose its own.
        if appearance.color == PLAIN or rng.random() < self._recipe.color_dropout:
            rgb, (color, accent) = np.full_like(rgb, self._config.color_fill), (PLAIN, PLAIN)
        else:
            rgb = augment.recolor(points[:, 3:], rng)
            color, accent = color_words(rgb[_outside_of(item) if item else rows])
            rgb = rgb[rows]
        points = np.resize(np.hstack([xyz, rgb]), (self._config.points, 6))
        return AugmentedCloud(
            item, appearance._replace(color=color, accent=accent), points, up, boxes
        )
