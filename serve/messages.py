"""What a caller sends and gets back, whichever interface it uses."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from ..geometry.results import Grasp, Measurements, Part
from ..shapes.frames import Up, up_name
from ..shapes.units import check_units
from .errors import RequestError

DEFAULT_MAX_TOKENS = 512
DEFAULT_ADDRESS = "127.0.0.1:50051"


@dataclass(frozen=True)
class Handle:
    """Stands for an object that a server has already read."""

    id: str


def word_list(name: str, words: Sequence[str]) -> list[str]:
    if isinstance(words, str):
        raise RequestError(f"{name} must be a list of strings, not one string.")
    return list(words)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How an object is perceived. A `Handle` keeps what was given when it was uploaded."""

    #: The file's up axis, or a vector; None leaves it to the file or the model.
    up: Up | None = None
    #: "m", "cm", "mm" or "in"; None leaves them to the file.
    units: str | None = None
    #: How far the gripper opens, in metres; None is 0.08.
    gripper: float | None = None

    def __post_init__(self) -> None:
        if self.up is not None:
            object.__setattr__(self, "up", up_name(self.up, RequestError))
        if self.units is not None:
            check_units(self.units, RequestError)
        if self.gripper is not None:
            if not (isinstance(self.gripper, int | float) and 0 < self.gripper < math.inf):
                raise RequestError("The gripper's opening is a positive length in metres.")
            object.__setattr__(self, "gripper", float(self.gripper))

    @property
    def setup(self) -> dict[str, Any]:
        """These fields alone, as keyword arguments."""
        return {"up": self.up, "units": self.units, "gripper": self.gripper}


@dataclass(frozen=True, kw_only=True)
class Options(Setup):
    #: Earlier (question, answer) pairs about the same object, oldest first.
    history: Sequence[tuple[str, str]] = ()
    #: Words to rank in `candidates`, in place of the model's own labels.
    labels: Sequence[str] = ()
    #: What the user knows of the object. It favours the candidates that it speaks of.
    hint: str = ""
    #: Counts reasoning and answer together.
    max_tokens: int = DEFAULT_MAX_TOKENS
    reasoning: bool = True
    #: Reasoning that runs this long is closed, and the answer begins.
    max_reasoning_tokens: int | None = None
    #: Replaces the model's own system prompt.
    system: str | None = None
    #: 0 is greedy.
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "hint", (self.hint or "").strip())
        word_list("labels", self.labels)
        for name, least, most in (
            ("max_tokens", 1, 2**31 - 1),
            ("max_reasoning_tokens", 1, 2**31 - 1),
            ("temperature", 0, 2),
            ("top_p", 1e-6, 1),
            ("seed", 0, 2**63 - 1),
        ):
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise RequestError(f"{name} must lie between {least} and {most}.")


@dataclass(frozen=True)
class Candidate:
    label: str
    probability: float


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int


@dataclass(frozen=True)
class Delta:
    """Text to append to one part of the reply."""

    part: Literal["reasoning", "answer"]
    text: str


@dataclass(frozen=True)
class Observation:
    """What is known about an object without the decoder."""

    #: Best first. Empty for a model without an embedding head.
    candidates: list[Candidate]
    #: Any finer word for the best kind, any material and style, and the main colours.
    tags: list[str]
    #: The axis that was taken as up, such as "y", or a direction, such as "0,0.6,0.8".
    up: str
    #: Empty for a model without a head that locates parts.
    parts: list[Part]
    _: KW_ONLY
    #: "m", "cm", "mm" or "in"; None if they are unknown, or none of those.
    units: str | None = None
    measurements: Measurements = field(default_factory=Measurements)
    #: Best first. Empty without units, or if nothing fits the gripper.
    grasps: list[Grasp] = field(default_factory=list)
    #: Sentences for the user, such as how to give the units.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reply(Observation):
    answer: str
    reasoning: str
    #: The tokens generated.
    token_ids: list[int]
    usage: Usage
    #: "stop", or "length" if the reply was cut short.
    finish_reason: str


@dataclass(frozen=True)
class ModelInfo:
    name: str
    engine: str
    dtype: str
    #: The most tokens that a prompt and its reply may have together.
    context: int
    points: int
    prefix_length: int
    #: 0 for a model without an embedding head.
    embedding_width: int
    labels: list[str]
    #: The extensions of the files that the server reads.
    formats: list[str]
    #: The encoder reads `view_points` of the points at a time, in `groups` patches of `group_size`.
    view_points: int
    groups: int
    group_size: int
