"""What a caller sends and gets back, whichever interface it uses."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from ..geometry.results import Grasp, Measurements, Part
from ..shapes.frames import Up, up_name
from ..shapes.units import check_units
from .errors import RequestError

DEFAULT_MAX_TOKENS = 512
DEFAULT_ADDRESS = "127.0.0.1:50051"
MAX_TEXTS, MAX_TEXT_CHARACTERS = 2048, 8192
_MOST_STOPS, _LONGEST_STOP = 16, 256
_LONGEST_SCHEMA = 2**16
_LEAST_TO_REASON = 64


@dataclass(frozen=True)
class Handle:
    """Stands for an object that a server has already read."""

    id: str


def word_list(name: str, words: Sequence[str]) -> list[str]:
    if isinstance(words, str):
        raise RequestError(f"{name} must be a list of strings, not one string.")
    return list(words)


def check_texts(texts: Sequence[str]) -> None:
    if len(texts) > MAX_TEXTS or not all(
        len(text) <= MAX_TEXT_CHARACTERS and text.strip() for text in texts
    ):
        raise RequestError(
            f"Send at most {MAX_TEXTS} texts, each of 1 to {MAX_TEXT_CHARACTERS} characters."
        )


def _plain_schema(schema: Any) -> dict[str, Any]:
    """A copy made of JSON's own types, from a mapping or from its JSON text."""
    try:
        text = schema if isinstance(schema, str) else json.dumps(dict(schema), allow_nan=False)
        plain = json.loads(text) if len(text) <= _LONGEST_SCHEMA else None
    except (TypeError, ValueError, RecursionError):
        plain = None
    if not isinstance(plain, dict):
        raise RequestError(
            f"The schema must be a JSON object of at most {_LONGEST_SCHEMA:,} characters."
        )
    return plain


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
    #: Counts reasoning and answer together. The reasoning leaves the answer room.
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
    #: The answer ends before the first of these.
    stop: Sequence[str] = ()
    #: The answer is JSON that follows this JSON Schema.
    schema: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "hint", (self.hint or "").strip())
        check_texts(word_list("labels", self.labels))
        check_texts([self.hint] if self.hint else [])
        stops = [self.stop] if isinstance(self.stop, str) else list(self.stop or ())
        if len(stops) > _MOST_STOPS or not all(0 < len(stop) <= _LONGEST_STOP for stop in stops):
            raise RequestError(
                f"stop takes at most {_MOST_STOPS} strings, of 1 to {_LONGEST_STOP} characters."
            )
        object.__setattr__(self, "stop", tuple(stops))
        if self.schema is not None:
            object.__setattr__(self, "schema", _plain_schema(self.schema))
        for name, least, most in (
            ("max_tokens", 1, 2**31 - 1),
            ("max_reasoning_tokens", 1, 2**31 - 1),
            ("temperature", 0, 2),
            ("top_p", 0, 1),
            ("seed", 0, 2**63 - 1),
        ):
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise RequestError(f"{name} must lie between {least} and {most}.")

    @property
    def reasons(self) -> bool:
        """A very short reply is all answer, unless the caller has shared out its tokens."""
        has_room = self.max_tokens >= _LEAST_TO_REASON or self.max_reasoning_tokens is not None
        return self.reasoning and has_room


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
