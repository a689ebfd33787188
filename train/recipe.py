"""Recipes: TOML files that say what to train, on what, in which stages."""

import tomllib
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from ..corpus.records import STYLES
from ..model.config import TowerConfig

PACKAGED_RECIPES = Path(__file__).parent / "recipes"
PRETRAINING = ("encoder", "parts")


class RecipeError(ValueError):
    """A recipe that cannot be run. The message is one plain sentence."""


def _choose(setting: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise RecipeError(f"{setting} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(frozen=True)
class Stage:
    #: The stage's model is written to a folder of this name.
    name: str
    #: "encoder" or "parts" for pretraining; "projectors" for stage 1; "lora", "layers" or "all"
    #: for stage 2.
    train: str
    _: KW_ONLY
    #: Samples in a step, over all processes.
    batch: int
    learning_rate: float
    steps: int = 0
    #: With `records`, in place of `steps`: passes through the records.
    epochs: float = 0.0
    #: Learn the corpus's stored records, rather than text composed from its labels.
    records: bool = False
    #: With `records`: a subfolder of the corpus folder that holds this stage's corpus.
    corpus: str = ""
    #: Samples in one pass of the decoder. It bounds memory and does not change the gradient.
    micro_batch: int = 4
    #: Recompute the decoder's activations rather than keep them.
    gradient_checkpointing: bool = False
    #: Divide the decoder's layers, and their optimiser state, between the processes (FSDP).
    shard: bool = False
    #: "adamw", or "muon" for the inner matrices and AdamW for the rest.
    optimizer: str = "adamw"
    warmup: float = 0.03
    weight_decay: float = 0.0
    clip: float = 1.0
    language_weight: float = 1.0
    alignment_weight: float = 1.0
    #: The projectors' learning rate, as a fraction of `learning_rate`.
    projector_rate: float = 1.0
    #: For "lora": arguments of `peft.LoraConfig`. An empty table keeps the model's own matrices.
    lora: dict[str, Any] = field(default_factory=lambda: {"r": 16, "lora_alpha": 32})
    #: For "layers": which decoder layers, counted from 0, or from the end if negative.
    layers: list[int] = field(default_factory=list)
    checkpoint_every: int = 50

    # The rest apply only to stages without `records`.
    #: For "encoder": leave out the validation shards, then calibrate `candidates` on them.
    validate: bool = False
    #: The share of objects shown as a partial scan.
    scan_share: float = 0.0
    #: The share of objects warped past recognition. They take the head's guess as their label.
    warp_share: float = 0.0
    #: Further alignment samples for each object, made by blending its features with another's.
    blends: int = 0
    #: Encode this many samples once and draw every batch from them; 0 encodes each batch afresh.
    pool: int = 0
    #: With `pool`: start the global projector's first layer from the embedding head.
    seed_projector: bool = False
    #: Give the decoder the alignment loss's targets in place of the projectors' output.
    words_only: bool = False

    def __post_init__(self) -> None:
        _choose("train", self.train, *PRETRAINING, "projectors", "lora", "layers", "all")
        _choose("optimizer", self.optimizer, "adamw", "muon")
        counts = self.batch, self.micro_batch, self.checkpoint_every
        labelled = self.validate, self.scan_share, self.warp_share, self.blends, self.pool
        problems = {
            "needs positive step and batch counts": min(self.steps or self.epochs, *counts) <= 0,
            "needs steps or epochs, not both": self.steps and self.epochs,
            "needs records = true for epochs, corpus or shard": not self.records
            and (self.epochs or self.corpus or self.shard),
            "has a setting that records rule out": self.records
            and (any(labelled) or self.words_only or self.train in PRETRAINING),
            'needs both train = "layers" and layers, or none': (self.train == "layers")
            != bool(self.layers),
            'needs train = "encoder" to validate': self.validate and self.train != "encoder",
            "needs a decoder to train on words only": self.words_only
            and self.train in (*PRETRAINING, "projectors"),
            "needs a pool to seed the projector": self.seed_projector and not self.pool,
            "cannot shard under Muon": self.shard and self.optimizer == "muon",
            "gives both losses a weight of 0": not (self.language_weight or self.alignment_weight),
        }
        for problem, found in problems.items():
            if found:
                raise RecipeError(f"stage {self.name} {problem}")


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
    style: str = "tagged"
    #: Learn the questions about "whole" objects, their "parts", or "all".
    subset: str = "all"
    #: The share of answers given with no reasoning, which teaches the model both ways.
    direct_share: float = 0.25
    precision: str = "bfloat16"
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
        _choose("style", self.style, *STYLES)
        _choose("subset", self.subset, "all", "whole", "parts")
        _choose("precision", self.precision, "bfloat16", "float32")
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


def read_recipe(source: str | Path) -> Recipe:
    """Read a TOML file, or the packaged recipe of that name."""
    try:
        table = _read_table(source)
        stages = [Stage(**stage) for stage in table.pop("stage", [])]
        return Recipe(stages=stages, **table)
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
