"""Recipes: TOML files that say what to train, on what, in which stages."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from ..common.reasoning import STYLES
from ..model.checkpoint import resolve_dtype
from ..model.config import TowerConfig
from ..model.modeling import pick_device
from .stages import RecipeError, Stage, check_choice, read_stage

PACKAGED_RECIPES = Path(__file__).parent / "recipes"


def _native_precision() -> str:
    """Emulating bfloat16 is many times slower than float32."""
    return "bfloat16" if resolve_dtype("auto", pick_device()) == torch.bfloat16 else "float32"


@dataclass(frozen=True)
class Recipe:
    stages: list[Stage]
    #: For a new model: the hub id or folder of its base decoder, and fields of its `TowerConfig`.
    decoder: str | None = None
    tower: dict[str, Any] = field(default_factory=dict)
    #: For a new model: a model or imported encoder to take the encoder and its sizes from.
    encoder: str | None = None
    #: Instead of those three, a whole model to go on training. "default" is the packaged one.
    start: str | None = None
    #: Take `encoder`'s heads as well.
    keep_heads: bool = False
    #: For a new model: write each object's measured size in the prompt.
    states_size: bool = False
    #: Or the whole `Observation`, with what any describer sees.
    states_observation: bool = False
    style: str = "tagged"
    #: Learn the questions about "whole" objects, their "parts", or "all".
    subset: str = "all"
    #: The share of answers given with no reasoning, which teaches the model both ways.
    direct_share: float = 0.25
    #: With `states_observation`: the share of conversations in which the parts go untold, as they
    #: are often missed, and of objects whose kind is also given as a user's hint.
    part_dropout: float = 0.3
    hint_share: float = 0.05
    precision: str = field(default_factory=_native_precision)
    seed: int = 0

    #: Shards of the corpus that no stage sees.
    test_shards: list[str] = field(default_factory=list)
    # The rest apply only to stages without `records`.
    #: Shards that a stage with `validate` does not see.
    validation_shards: list[str] = field(default_factory=list)
    #: A DINOv2-style image model whose view of each object the encoder learns from.
    teacher: str | None = None
    #: How many objects to build procedurally, and their share of the samples.
    generated: int = 0
    generated_share: float = 0.3
    #: The shares of samples shown without their colour, tipped over (if the tower `finds_up`), and
    #: replaced by noise or a room.
    color_dropout: float = 0.35
    tipped_share: float = 0.2
    nonsense_share: float = 0.0

    def __post_init__(self) -> None:
        check_choice("style", self.style, *STYLES)
        check_choice("subset", self.subset, "all", "whole", "parts")
        check_choice("precision", self.precision, "bfloat16", "float32")
        if bool(self.start) == bool(self.decoder) or (self.start and (self.tower or self.encoder)):
            raise RecipeError("it needs either start, or a decoder with any tower and encoder")
        kinds = {stage.train for stage in self.stages}
        for setting, train in ("text_encoder", "encoder"), ("finds_up", "encoder"), ("parts",) * 2:
            if self.tower.get(setting) and train not in kinds:
                raise RecipeError(
                    f'its {setting} makes a head, which needs a stage with train = "{train}"'
                )
        # A transformers config would keep a misspelt size without a word.
        if unknown := sorted(self.tower.keys() - TowerConfig.__annotations__.keys()):
            raise RecipeError(f"the tower has no setting {unknown[0]}")
        if not self.stages or len({stage.name for stage in self.stages}) < len(self.stages):
            raise RecipeError("it needs at least one stage, each with its own name")


def parse_recipe(table: dict[str, Any]) -> Recipe:
    return Recipe([read_stage(stage) for stage in table.pop("stage", [])], **table)


def read_recipe(source: str | Path) -> Recipe:
    """Read a TOML file, or the packaged recipe of that name."""
    try:
        return parse_recipe(_read_table(source))
    except RecursionError:
        raise RecipeError(f"{source} is not a valid recipe: it extends itself.") from None
    except (TypeError, ValueError) as error:
        raise RecipeError(f"{source} is not a valid recipe: {error}.") from error


def _read_table(source: str | Path) -> dict[str, Any]:
    """A recipe that `extends` another changes its settings, and its stages' settings by name."""
    packaged = {path.stem: path for path in PACKAGED_RECIPES.glob("*.toml")}
    table = tomllib.loads(packaged.get(str(source), Path(source)).read_text(encoding="utf-8-sig"))
    if "extends" not in table:
        return table
    base = _read_table(table.pop("extends"))
    stages = {stage.get("name"): stage for stage in base.get("stage", [])}
    for stage in table.get("stage", []):
        stages[stage.get("name")] = stages.get(stage.get("name"), {}) | stage
    tower = base.get("tower", {}) | table.get("tower", {})
    return base | table | {"tower": tower, "stage": list(stages.values())}
