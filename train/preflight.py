"""Refusing, before any weights are read, a recipe that would fail in a later stage."""

from typing import Any

from ..model.config import TowerConfig
from .stages import LabelStage, RecipeError, RecordStage, Stage

#: The word-token loss has a word for every set of parts.
_MOST_PARTS = 12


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
    if isinstance(stage, LabelStage):
        problems |= {
            "needs a ReCon++ with a head for warp_share, blends and seed_projector": (
                stage.warp_share or stage.blends or stage.seed_projector
            )
            and not (tower.text_encoder and tower.encoder == "recon"),
            f"can align at most {_MOST_PARTS} kinds of part": len(tower.parts) > _MOST_PARTS
            and stage.alignment == "word-token",
        }
    for problem, found in problems.items():
        if found:
            raise RecipeError(f"Stage {stage.name} {problem}.")
