"""Recipes: TOML files that say what to train, on what, in which stages."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..corpus.records import STYLES
from ..model.config import TowerConfig

PACKAGED_RECIPES = Path(__file__).parent / "recipes"


class RecipeError(ValueError):
    """A recipe that cannot be run. The message is one plain sentence."""


def _choose(setting: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise RecipeError(f"{setting} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(frozen=True)
class Stage:
    #: The stage's model is written to a folder of this name.
    name: str
    #: "encoder" for pretraining, "projectors" for stage 1; "lora", "layers" or "all" for stage 2.
    train: str
    steps: int
    batch: int
    learning_rate: float
    #: Samples in one pass of the decoder. It bounds memory and does not change the gradient.
    micro_batch: int = 4
    warmup: float = 0.03
    weight_decay: float = 0.0
    clip: float = 1.0
    language_weight: float = 1.0
    alignment_weight: float = 1.0
    #: The share of objects warped past recognition. They take the head's guess as their label.
    warp_share: float = 0.0
    #: Further alignment samples for each object, made by blending its features with another's.
    blends: int = 0
    #: The projectors' learning rate, as a fraction of `learning_rate`.
    projector_rate: float = 1.0
    #: For "lora": arguments of `peft.LoraConfig`.
    lora: dict[str, Any] = field(default_factory=lambda: {"r": 16, "lora_alpha": 32})
    #: For "layers": which decoder layers, counted from 0, or from the end if negative.
    layers: list[int] = field(default_factory=list)
    checkpoint_every: int = 50

    def __post_init__(self) -> None:
        _choose("train", self.train, "encoder", "projectors", "lora", "layers", "all")
        if min(self.steps, self.batch, self.micro_batch, self.checkpoint_every) < 1:
            raise RecipeError(f"stage {self.name} needs positive step and batch counts")
        if (self.train == "layers") != bool(self.layers):
            raise RecipeError(f'stage {self.name} needs both train = "layers" and layers, or none')
        if not (self.language_weight or self.alignment_weight):
            raise RecipeError(f"stage {self.name} gives both losses a weight of 0")


@dataclass(frozen=True)
class Recipe:
    stages: list[Stage]
    #: For a new model: the hub id or folder of its base decoder, and fields of its `TowerConfig`.
    decoder: str | None = None
    tower: dict[str, Any] = field(default_factory=dict)
    #: For a new model: a model or imported encoder to take the encoder and its sizes from.
    encoder: str | None = None
    #: Instead of those three, a whole model to go on training.
    start: str | None = None
    #: Shards of the corpus that no stage sees.
    test_shards: list[str] = field(default_factory=list)
    style: str = "tagged"
    #: The share of answers given with no reasoning, which teaches the model both ways.
    direct_share: float = 0.25
    #: The share of coloured objects shown without their colour.
    color_dropout: float = 0.35
    precision: str = "bfloat16"
    seed: int = 0

    def __post_init__(self) -> None:
        _choose("style", self.style, *STYLES)
        _choose("precision", self.precision, "bfloat16", "float32")
        if bool(self.start) == bool(self.decoder) or (self.start and (self.tower or self.encoder)):
            raise RecipeError("it needs either start, or a decoder with any tower and encoder")
        if (
            self.decoder
            and self.tower.get("text_encoder")
            and "encoder" not in (s.train for s in self.stages)
        ):
            raise RecipeError(
                'its text_encoder makes a head, which needs a stage with train = "encoder"'
            )
        # A transformers config would keep a misspelt size without a word.
        if unknown := sorted(self.tower.keys() - TowerConfig.__annotations__.keys()):
            raise RecipeError(f"the tower has no setting {unknown[0]}")
        if not self.stages or len({stage.name for stage in self.stages}) < len(self.stages):
            raise RecipeError("it needs at least one stage, each with its own name")


def read_recipe(source: str | Path) -> Recipe:
    """Read a TOML file, or the packaged recipe of that name."""
    packaged = {path.stem: path for path in PACKAGED_RECIPES.glob("*.toml")}
    path = packaged.get(str(source), Path(source))
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        stages = [Stage(**stage) for stage in table.pop("stage", [])]
        return Recipe(stages=stages, **table)
    except (TypeError, ValueError) as error:
        raise RecipeError(f"{path} is not a valid recipe: {error}.") from error
