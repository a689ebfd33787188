"""Keeping the frozen encoder's features, to use them more than once."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ...model.encoder import Features
from ...model.projector import Projector
from ...model.tower import PointTower


def reduced(tower: PointTower, features: Features) -> Features:
    """No more than the projectors read."""
    return tower.projector.pool(features) if isinstance(tower.projector, Projector) else features


def join(batches: Sequence[Features]) -> Features:
    return _each_stream(torch.cat, batches)


def take(features: Features, rows: list[int] | slice, device: torch.device | str) -> Features:
    return _each_stream(lambda streams: streams[0][rows].to(device), [features])


def _each_stream(function: Callable[[Any], Tensor], batches: Sequence[Features]) -> Features:
    streams: Any = [None if s[0] is None else function(s) for s in zip(*batches, strict=True)]
    return Features(*streams)
