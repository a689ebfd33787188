"""Reading OpenAI-style requests, for our own HTTP server and for vLLM's."""

import base64
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ...shapes import Upload
from ..errors import RequestError
from ..messages import DEFAULT_MAX_TOKENS, Options
from ..uploads import gather_files

_T = TypeVar("_T")


class _File(BaseModel):
    filename: str
    file_data: str

    def upload(self) -> Upload:
        """The data is base64, bare or as a data URL. It is never a path or an address."""
        encoded = self.file_data.rpartition(";base64,")[2]
        try:
            return Upload(self.filename, base64.b64decode("".join(encoded.split()), validate=True))
        except ValueError:
            raise RequestError(f"The file_data of {self.filename:.200} is not base64.") from None


class FilePart(BaseModel):
    type: Literal["file"]
    file: _File


class _TextPart(BaseModel):
    type: Literal["text"]
    text: str


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Annotated[_TextPart | FilePart, Field(discriminator="type")]]

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content if isinstance(part, _TextPart))

    @property
    def files(self) -> list[_File]:
        parts = [] if isinstance(self.content, str) else self.content
        return [part.file for part in parts if isinstance(part, FilePart)]


class _StreamOptions(BaseModel):
    include_usage: bool = False


class ChatBody(BaseModel):
    """Fields that would change the reply and that we lack are refused, and the rest ignored."""

    messages: list[_Message]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    max_completion_tokens: int | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    reasoning_effort: str | None = None
    # Our own, which the `openai` client sends through `extra_body`.
    max_reasoning_tokens: int | None = None
    labels: list[str] = []
    hint: str | None = None
    up: str | list[float] | None = None
    units: str | None = None
    gripper: float | None = None

    n: Any = None
    stop: Any = None
    tools: Any = None
    logprobs: Any = None
    logit_bias: Any = None
    response_format: Any = None
    presence_penalty: Any = None
    frequency_penalty: Any = None

    def request(self) -> tuple[Upload, str, Options]:
        neutral = {"n": 1, "response_format": {"type": "text"}}
        for name, field in ChatBody.model_fields.items():
            if (
                field.annotation is Any
                and (value := getattr(self, name))
                and value != neutral.get(name)
            ):
                raise RequestError(f"This server does not support {name}.")
        system = [m.text for m in self.messages if m.role in ("system", "developer")]
        turns = [m for m in self.messages if m.role in ("user", "assistant")]
        # The conversation is about the last object sent, and starts with it.
        start = max((index for index, turn in enumerate(turns) if turn.files), default=None)
        if start is None:
            raise RequestError('Send a 3D file as a content part of type "file".')
        turns = turns[start:]
        if [turn.role for turn in turns] != ["user", "assistant"] * (len(turns) // 2) + ["user"]:
            raise RequestError("Messages must alternate from user to assistant, and end with user.")
        limits = self.max_completion_tokens, self.max_tokens, DEFAULT_MAX_TOKENS
        texts = [turn.text for turn in turns]
        options = Options(
            history=list(zip(texts[::2], texts[1::2], strict=False)),
            system="\n".join(system) if system else None,
            max_tokens=next(limit for limit in limits if limit is not None),
            reasoning=self.reasoning_effort != "none",
            **self.model_dump(
                include={
                    "up",
                    "units",
                    "gripper",
                    "labels",
                    "hint",
                    "max_reasoning_tokens",
                    "temperature",
                    "top_p",
                    "seed",
                },
                exclude_none=True,
            ),
        )
        return gather_files([file.upload() for file in turns[0].files]), texts[-1], options


class EmbeddingsBody(BaseModel):
    input: str | list[str | FilePart]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: None = None
    up: str | list[float] | None = None


def parse(kind: type[_T], body: bytes | dict[str, Any]) -> _T:
    model = TypeAdapter(kind)
    try:
        return model.validate_json(body) if isinstance(body, bytes) else model.validate_python(body)
    except ValidationError as error:
        # Of a union's branches, the one that got deepest is the one that was meant.
        problem = max(error.errors(include_input=False), key=lambda found: len(found["loc"]))
        place = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
        raise RequestError(
            f"The request's {place or 'body'} is not valid: {problem['msg']}."
        ) from None
