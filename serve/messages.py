"""What a caller sends and gets back, whichever interface it uses."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from ..shapes import UP_AXES

DEFAULT_MAX_TOKENS = 512
DEFAULT_ADDRESS = "127.0.0.1:50051"


class RequestError(ValueError):
    """The request is at fault. The message is one plain sentence."""


class ServerError(RuntimeError):
    """The server is at fault, or out of reach. The message is one plain sentence."""


@dataclass(frozen=True, kw_only=True)
class Options:
    #: Earlier (question, answer) pairs about the same object, oldest first.
    history: Sequence[tuple[str, str]] = ()
    #: The file's up axis; None follows the format's convention.
    up: str | None = None
    #: Words to rank in `candidates`, in place of the model's own labels.
    labels: Sequence[str] = ()
    #: Counts reasoning and answer together.
    max_tokens: int = DEFAULT_MAX_TOKENS
    reasoning: bool = True

    def __post_init__(self) -> None:
        if not 0 < self.max_tokens < 2**31:
            raise RequestError("max_tokens must be a positive number.")
        if self.up not in (None, *UP_AXES):
            raise RequestError(f"The up axis is one of {', '.join(UP_AXES)}, not {self.up!r:.40}.")
        if isinstance(self.labels, str):
            raise RequestError("labels must be a list of words, not one string.")


@dataclass(frozen=True)
class Candidate:
    label: str
    probability: float


@dataclass(frozen=True)
class Delta:
    """Text to append to one part of the reply."""

    part: Literal["reasoning", "answer"]
    text: str


@dataclass(frozen=True)
class Reply:
    answer: str
    reasoning: str
    #: Best first. Empty for a model without an embedding head.
    candidates: list[Candidate]
    #: The tokens generated.
    token_ids: list[int]
    #: "stop", or "length" if the reply was cut short.
    finish_reason: str
    prompt_tokens: int

    def to_json(self) -> dict[str, Any]:
        # No model has a head that locates parts yet.
        return asdict(self) | {"parts": []}
