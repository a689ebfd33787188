"""Reading OpenAI-style requests, for our own HTTP server and for vLLM's."""

import binascii
import re
from itertools import groupby
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ...shapes import SUFFIXES, Upload
from ..errors import RequestError
from ..messages import DEFAULT_MAX_TOKENS, Options
from ..uploads import gather_files, with_extension
from .sizes import check_json

_T = TypeVar("_T")
#: A list that is refused at its first fault, since each fault that is recorded costs a kilobyte.
_List = Annotated[list[_T], Field(fail_fast=True)]
_TOKEN_IDS = re.compile(rb'"input"\s*+:\s*+\[\s*+\[?\s*+\d')


class _File(BaseModel):
    filename: str | None = Field(None, max_length=4096)
    file_data: str

    @property
    def may_be_model(self) -> bool:
        suffix = Upload(self.filename or "", b"").suffix
        return not suffix or suffix in SUFFIXES - {".txt"}

    def upload(self) -> Upload:
        """The data is base64, bare or as a data URL. It is never a path or an address."""
        name, (head, _, encoded) = self.filename or "file", self.file_data.rpartition(";base64,")
        try:
            plain = encoded.encode("ascii").translate(None, b" \t\r\n")
            data = binascii.a2b_base64(plain, strict_mode=True)
        except ValueError:
            raise RequestError(f"The file_data of {name:.200} is not base64.") from None
        return with_extension(
            name, data, head[:200].removeprefix("data:").partition(";")[0].lower()
        )


class FilePart(BaseModel):
    type: Literal["file"]
    file: _File


class _TextPart(BaseModel):
    type: Literal["text"]
    text: str


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | _List[Annotated[_TextPart | FilePart, Field(discriminator="type")]] | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        return "\n".join(part.text for part in self.content if isinstance(part, _TextPart))

    @property
    def files(self) -> list[_File]:
        parts = self.content if isinstance(self.content, list) else []
        return [part.file for part in parts if isinstance(part, FilePart)]


def _last_conversation(turns: list[_Message]) -> list[list[_Message]]:
    """From the last object sent on, with neighbours of one role together."""
    models = [i for i, turn in enumerate(turns) if any(file.may_be_model for file in turn.files)]
    places = models or [i for i, turn in enumerate(turns) if turn.files]
    if not places:
        raise RequestError('Send a 3D file as a content part of type "file".')
    start = places[-1]
    # Its question or its side files may have come just before it.
    while start and turns[start - 1].role == "user" and start - 1 not in places[-2:]:
        start -= 1
    groups = [list(group) for _, group in groupby(turns[start:], lambda turn: turn.role)]
    if groups[0][0].role != "user" or groups[-1][0].role != "user":
        raise RequestError("Messages must start with the user's file, and end with user.")
    return groups


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class _JsonSchema(BaseModel):
    definition: dict[str, Any] | None = Field(None, alias="schema")


class _ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _JsonSchema | None = None

    @property
    def definition(self) -> dict[str, Any] | None:
        if self.type == "json_schema" and not self.json_schema:
            raise RequestError("The request's response_format lacks its json_schema.")
        given = self.json_schema and self.json_schema.definition
        return None if self.type == "text" else given or {"type": "object"}


class ChatBody(BaseModel):
    """Fields that would change the reply and that we lack are refused, and the rest ignored."""

    messages: _List[_Message]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    max_completion_tokens: int | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: str | _List[str] | None = None
    response_format: _ResponseFormat | None = None
    reasoning_effort: str | None = None
    # Our own, which the `openai` client sends through `extra_body`.
    max_reasoning_tokens: int | None = None
    labels: _List[str] | None = None
    hint: str | None = None
    up: str | _List[float] | None = None
    units: str | None = None
    gripper: float | None = None

    n: Any = None
    tools: Any = None
    logprobs: Any = None
    logit_bias: Any = None
    presence_penalty: Any = None
    frequency_penalty: Any = None

    def request(self) -> tuple[Upload, str, Options]:
        for name, field in ChatBody.model_fields.items():
            value = getattr(self, name)
            if field.annotation is Any and value and (name, value) != ("n", 1):
                raise RequestError(f"This server does not support {name}.")
        system = [m.text for m in self.messages if m.role in ("system", "developer")]
        turns = _last_conversation([m for m in self.messages if m.role in ("user", "assistant")])
        limits = self.max_completion_tokens, self.max_tokens, DEFAULT_MAX_TOKENS
        texts = ["\n".join(filter(None, (message.text for message in turn))) for turn in turns]
        options = Options(
            history=list(zip(texts[::2], texts[1::2], strict=False)),
            system="\n".join(system) if system else None,
            max_tokens=next(limit for limit in limits if limit is not None),
            reasoning=self.reasoning_effort != "none",
            # Other servers take -1 for no seed, and clients know it.
            seed=None if self.seed in (None, -1) else self.seed % 2**63,
            schema=self.response_format and self.response_format.definition,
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
                    "stop",
                },
                exclude_none=True,
            ),
        )
        files = [file.upload() for turn in turns for message in turn for file in message.files]
        return gather_files(files), texts[-1], options


class EmbeddingsBody(BaseModel):
    input: str | _List[str | FilePart]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = None
    up: str | _List[float] | None = None


def parse(kind: type[_T], body: bytes | dict[str, Any]) -> _T:
    if isinstance(body, bytes):
        if kind is EmbeddingsBody and _TOKEN_IDS.search(body):
            raise RequestError(
                "Send texts as input, not token ids; "
                "in LangChain, set check_embedding_ctx_length=False."
            )
        check_json(body)
    model = TypeAdapter(kind)
    try:
        return model.validate_json(body) if isinstance(body, bytes) else model.validate_python(body)
    except ValidationError as error:
        # Of a union's branches, the one that got deepest is the one that was meant.
        problem = max(error.errors(include_input=False), key=lambda found: len(found["loc"]))
        place = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
        raise RequestError(
            f"The request's {place or 'body'} is not valid: {problem['msg']:.300}."
        ) from None
