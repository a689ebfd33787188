"""Refusing, before any weights are read, a recipe that would fail in a later stage."""

from typing import Any

from ..model.config import TowerConfig
from .stages import RecipeError, RecordStage, Stage


def check_stage(text: Any, tower: TowerConfig, stage: Stage, processes: int) -> None:
    depth, layers = text.num_hidden_layers, getattr(stage, "layers", ())
    problems: dict[str, Any] = {
        "has no records, so it runs without a launcher": processes > 1
        and not isinstance(stage, RecordStage),
        f"has a batch that does not divide between {processes} processes": stage.batch % processes,
        "needs tower.text_encoder": stage.train in ("encoder", "views") and not tower.text_encoder,
        "needs tower.parts": stage.train == "parts" and not tower.parts,
        f"names a layer past the decoder's {depth}": any(not -depth <= i < depth for i in layers),
    }
    for problem, found in problems.items():
        if found:
            raise RecipeError(f"Stage {stage.name} {problem}.")
