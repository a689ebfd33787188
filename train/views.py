"""Batches of augmented objects. A step's batch depends on the seed and the step alone."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from ..corpus.appearance import FORMS, PLAIN, color_word, form_word
from ..corpus.objects import CorpusObject
from ..model.config import TowerConfig


@dataclass(frozen=True)
class View:
    """An object as one sample shows it, with the words that are true of that showing."""

    label: str
    color: str
    form: str
    points: NDArray[np.float32]
    #: False when the label is only a weak guess.
    sure: bool = True


def stack_points(views: list[View], device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.stack([view.points for view in views])).to(device)


class ViewSampler:
    def __init__(
        self, objects: list[CorpusObject], config: TowerConfig, color_dropout: float
    ) -> None:
        self._objects, self._config, self._color_dropout = objects, config, color_dropout
        self._colors = [color_word(o.points[:, 3:]) if o.has_color else PLAIN for o in objects]
        self._forms = [form_word(o.points[:, :3]) for o in objects]
        counts = Counter(o.label for o in objects)
        # Halfway between drawing objects evenly and labels evenly, so that rare labels are learnt.
        weights = np.array([counts[o.label] ** -0.5 for o in objects])
        self._chances = weights / weights.sum()
        self.labels = sorted(counts)
        self.colors = sorted({*self._colors, PLAIN})
        self.forms = sorted(FORMS)

    def draw(self, count: int, rng: np.random.Generator, warp_share: float = 0) -> list[View]:
        """The first `warp_share` of the views are warped so far that their labels may not hold."""
        chosen = rng.choice(len(self._objects), count, p=self._chances)
        return [self._view(index, rng, n < warp_share * count) for n, index in enumerate(chosen)]

    def _view(self, index: int, rng: np.random.Generator, warped: bool) -> View:
        item, color, form = self._objects[index], self._colors[index], self._forms[index]
        points = item.points[np.resize(rng.permutation(len(item.points)), self._config.points)]
        xyz = points[:, :3] @ _distortion(rng)
        if warped:
            xyz = _warp(xyz, rng)
            form = form_word(xyz)
        xyz += rng.standard_normal(xyz.shape, np.float32) * rng.uniform(0, 0.006)
        xyz -= xyz.mean(0)
        points[:, :3] = xyz / np.sqrt(np.square(xyz).sum(1).max())
        # Missing colour gives away an object's source, so any object may lose its own.
        if color == PLAIN or rng.random() < self._color_dropout:
            points[:, 3:], color = self._config.color_fill, PLAIN
        else:
            points[:, 3:] = np.clip(
                points[:, 3:] * rng.normal(1, 0.03, 3) * rng.normal(1, 0.04), 0, 1
            )
        return View(item.label, color, form, points)


def _distortion(rng: np.random.Generator) -> NDArray[np.float32]:
    """Stretch, perhaps mirror, and turn about Z, mostly by right angles as modellers do."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.25 else rng.integers(4) * np.pi / 2
    cos, sin = np.cos(angle), np.sin(angle)
    stretch = np.exp(rng.uniform(-0.15, 0.15, 3)) * [rng.choice([-1, 1]), 1, 1]
    return (stretch[:, None] * [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]).astype(np.float32)


def _warp(xyz: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """Stretch hard, taper, and often tip over."""
    xyz = xyz * np.exp(rng.normal(0, 0.35, 3))
    xyz[:, :2] *= np.exp(xyz[:, 2:] * rng.normal(0, 0.4))
    if rng.random() < 0.4:
        xyz = xyz[:, rng.permutation(3)] * rng.choice([-1, 1], 3)
    return xyz.astype(np.float32)
