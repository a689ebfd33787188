"""The settings of each kind of stage."""

from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

_DECODER_STAGES = ("projectors", "lora", "layers", "all")


class RecipeError(ValueError):
    """A recipe that cannot be run. The message is one plain sentence."""


def check_choice(setting: str, value: Any, *choices: str) -> None:
    if value not in choices:
        raise RecipeError(f"{setting} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(frozen=True)
class Stage:
    #: The stage's model is written to a folder of this name.
    name: str
    #: "encoder" or "parts" for pretraining; "projectors" for stage 1; "lora", "layers" or "all"
    #: for stage 2; "views" or "pieces" to add that head.
    train: str
    _: KW_ONLY
    #: Samples in a step, over all processes.
    batch: int
    learning_rate: float
    steps: int = 0
    #: "adamw", or "muon" for the inner matrices and AdamW for the rest.
    optimizer: str = "adamw"
    #: The projectors' learning rate, as a fraction of `learning_rate`. 0 freezes them.
    projector_rate: float = 1.0
    warmup: float = 0.03
    weight_decay: float = 0.0
    clip: float = 1.0
    checkpoint_every: int = 50

    def __post_init__(self) -> None:
        check_choice("optimizer", self.optimizer, "adamw", "muon")
        for problem, found in self._problems().items():
            if found:
                raise RecipeError(f"stage {self.name} {problem}")

    def _problems(self) -> dict[str, Any]:
        return {
            "needs a positive number of steps": self.steps <= 0,
            "needs a positive batch and checkpoint_every": min(self.batch, self.checkpoint_every)
            < 1,
        }


@dataclass(frozen=True, kw_only=True)
class AugmentedStage(Stage):
    """Learns from labelled objects, augmented afresh at each step."""

    #: The share of objects shown as a partial scan.
    scan_share: float = 0.0


@dataclass(frozen=True, kw_only=True)
class EncoderStage(AugmentedStage):
    #: Leave out the validation shards, then calibrate `candidates` on them.
    validate: bool = False
    trait_weight: float = 0.25
    up_weight: float = 0.5
    label_smoothing: float = 0.05
    teacher_temperature: float = 0.1


@dataclass(frozen=True, kw_only=True)
class PartsStage(AugmentedStage):
    #: Of each batch: real objects with parts, generated ones with parts, and objects with none.
    shares: list[float] = field(default_factory=lambda: [0.3, 0.45, 0.25])
    #: A seed point this near a box counts as on the part.
    margin: float = 0.012


@dataclass(frozen=True, kw_only=True)
class PiecesStage(Stage):
    """Gives the model a new piece head, which learns from meshes."""

    #: The folder, within the corpus's or absolute, of the files in `marks.toml`; "" to use none.
    corpus: str = ""
    #: How many meshes to generate, and how many stretched copies to cut of each real one.
    generated: int = 7000
    variants: int = 9
    #: Of each batch: real meshes with parts, real ones with none, and generated ones.
    shares: list[float] = field(default_factory=lambda: [0.3, 0.2, 0.5])
    #: Added to each feature, and the share of features and of pieces that are hidden.
    noise: float = 0.25
    #: Leave out the validation families.
    validate: bool = False
    #: Fields of the `PieceConfig`.
    head: dict[str, Any] = field(default_factory=dict)

    def _problems(self) -> dict[str, Any]:
        return super()._problems() | {
            "needs a corpus or generated meshes": not self.corpus and self.generated < 1,
            "needs three positive shares": len(self.shares) != 3 or min(self.shares) <= 0,
            "needs a noise of at least 0 and under 1": not 0 <= self.noise < 1,
        }


@dataclass(frozen=True, kw_only=True)
class RecordStage(Stage):
    """Trains the projectors, and perhaps the decoder, on the corpus's stored conversations."""

    records: bool = True
    #: In place of `steps`: passes through the records.
    epochs: float = 0.0
    #: A subfolder of the corpus folder that holds this stage's corpus.
    corpus: str = ""
    #: Draw up to this many of an object's conversations in a row. They share one pass over the
    #: start of their prompt.
    together: int = 1
    #: Learn every turn with its reasoning, and not the last alone.
    every_turn: bool = False
    #: Samples in one pass of the decoder. It bounds memory and does not change the gradient.
    micro_batch: int = 4
    #: Recompute the decoder's activations rather than keep them.
    gradient_checkpointing: bool = False
    #: Divide the decoder's layers, and their optimiser state, between the processes (FSDP).
    shard: bool = False
    #: On a CPU, in bfloat16, run the frozen layers' products in 8 bits.
    int8: bool = False
    language_weight: float = 1.0
    alignment_weight: float = 1.0
    alignment_temperature: float | None = None
    #: For "lora": arguments of `peft.LoraConfig`. An empty table keeps the model's own matrices.
    lora: dict[str, Any] = field(default_factory=lambda: {"r": 16, "lora_alpha": 32})
    #: For "layers": which decoder layers, counted from 0, or from the end if negative.
    layers: list[int] = field(default_factory=list)

    def _problems(self) -> dict[str, Any]:
        return super()._problems() | {
            "needs a positive number of steps": (self.steps or self.epochs) <= 0,
            "needs steps or epochs, not both": self.steps and self.epochs,
            "needs a positive micro_batch and together": min(self.micro_batch, self.together) <= 0,
            'needs both train = "layers" and layers, or none': (self.train == "layers")
            != bool(self.layers),
            "gives both losses a weight of 0": not (self.language_weight or self.alignment_weight),
            "cannot shard under Muon or int8": self.shard
            and (self.optimizer == "muon" or self.int8),
            "trains nothing": self.train == "projectors" and not self.projector_rate,
        }


@dataclass(frozen=True, kw_only=True)
class ViewsStage(Stage):
    """Embeds the labels and `vocabulary.toml` with an image-text model. It takes no steps."""

    batch: int = 1
    learning_rate: float = 0.0
    #: The hub id or folder of a SigLIP model.
    image_model: str
    #: The rest are those of `ViewConfig`.
    describer: str | None = None
    spacings: list[float] = field(default_factory=lambda: [0.0, 0.012, 0.045, 0.08, 0.16])
    view_weights: list[float] = field(default_factory=lambda: [1.15, 1.0, 0.55, 0.3, 0.1])
    point_weights: list[float] = field(default_factory=lambda: [0.4, 0.55, 0.85, 0.9, 1.0])

    def _problems(self) -> dict[str, Any]:
        lengths = {len(self.spacings), len(self.view_weights), len(self.point_weights)}
        return {
            "needs two weights for each spacing": len(lengths) > 1 or not self.spacings,
            "takes no steps": self.steps,
        }


_KINDS = {
    PiecesStage: 'train = "pieces"',
    ViewsStage: 'train = "views"',
    EncoderStage: 'train = "encoder"',
    PartsStage: 'train = "parts"',
    RecordStage: "a stage that trains the projectors or the decoder",
}


#: Every setting that some kind of stage has.
STAGE_SETTINGS = {each.name for kind in _KINDS for each in fields(kind)}


def read_stage(table: dict[str, Any]) -> Stage:
    """Another kind's settings may be given, as `extends` gives them, if they ask for nothing."""
    check_choice(
        "train",
        train := table.get("train"),
        "encoder",
        "parts",
        "pieces",
        "views",
        *_DECODER_STAGES,
    )
    if train in _DECODER_STAGES and not table.get("records"):
        raise RecipeError(
            f"stage {table.get('name')} needs records = true; shapechat corpus annotate or "
            "compose writes records for a labelled corpus"
        )
    kind = RecordStage
    kind = {"encoder": EncoderStage, "parts": PartsStage, "views": ViewsStage}.get(str(train), kind)
    kind = PiecesStage if train == "pieces" else kind
    owners = {each.name: owner for owner in (*_KINDS, kind) for each in fields(owner)}
    foreign = {name for name in table if owners.get(name, kind) is not kind}
    for name in sorted(filter(table.get, foreign)):
        raise RecipeError(
            f"stage {table.get('name')} sets {name}, which needs {_KINDS[owners[name]]}"
        )
    return kind(**{name: value for name, value in table.items() if name not in foreign})
