"""Between our messages and their protobuf forms."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from ..shapes import Source, Upload
from ..shapes.frames import Up, up_name
from . import shapechat_pb2 as pb
from .errors import RequestError
from .messages import Candidate, Delta, Handle, ModelInfo, Options, Part, Reply, Usage

MAX_MESSAGE_BYTES = 32 * 2**20
_PIECE_BYTES = 2**20


def _axis(up: Up | None) -> str | None:
    return None if up is None else up_name(up, RequestError)


def write_pieces(upload: Upload, up: Up | None) -> Iterator[pb.UploadPiece]:
    axis = _axis(up)  # checked now: gRPC would hide an error raised while it iterates
    return (
        pb.UploadPiece(name=name, data=data[start : start + _PIECE_BYTES], up=axis)
        for name, data in ((upload.name, upload.data), *upload.side_files.items())
        for start in range(0, len(data) or 1, _PIECE_BYTES)
    )


def write_shape(source: Upload | Handle, up: Up | None) -> pb.Shape:
    if isinstance(source, Handle):
        return pb.Shape(handle=source.id, up=_axis(up))
    file = pb.File(name=source.name, data=source.data, side_files=source.side_files)
    return pb.Shape(file=file, up=_axis(up))


def read_shape(shape: pb.Shape) -> tuple[Source | Handle, str | None]:
    """The source, which is never a path, and its up axis."""
    match shape.WhichOneof("source"):
        case "file":
            source = Upload(shape.file.name, shape.file.data, dict(shape.file.side_files))
        case "handle":
            source = Handle(shape.handle)
        case "points":
            values, channels = shape.points.values, shape.points.channels
            if channels not in (3, 6) or len(values) % channels:
                raise RequestError("Points need 3 or 6 channels, and that many values each.")
            source = np.array(values).reshape(-1, channels)
        case _:
            raise RequestError("The request holds no file, points or handle.")
    return source, shape.up or None


def write_request(shape: pb.Shape, question: str, options: Options) -> pb.ChatRequest:
    settings = {name: value for name, value in vars(options).items() if name != "up"}
    settings["history"] = [pb.Exchange(question=q, answer=a) for q, a in options.history]
    return pb.ChatRequest(shape=shape, question=question, **settings)


def read_request(request: pb.ChatRequest) -> tuple[Source | Handle, str, Options]:
    source, up = read_shape(request.shape)
    settings = {f.name: value for f, value in request.ListFields() if hasattr(Options, f.name)}
    settings["history"] = [(turn.question, turn.answer) for turn in request.history]
    return source, request.question, Options(up=up, **settings)


def write_event(event: Delta | Reply) -> pb.ChatEvent:
    if isinstance(event, Reply):
        return pb.ChatEvent(reply=asdict(event))
    text: dict[str, Any] = {event.part: event.text}
    return pb.ChatEvent(**text)


def read_event(event: pb.ChatEvent) -> Delta | Reply:
    part = event.WhichOneof("event")
    if part == "reasoning" or part == "answer":
        return Delta(part, getattr(event, part))
    return read_reply(event.reply)


def read_reply(reply: pb.Reply) -> Reply:
    return Reply(
        answer=reply.answer,
        reasoning=reply.reasoning,
        candidates=[Candidate(c.label, c.probability) for c in reply.candidates],
        tags=list(reply.tags),
        up=reply.up,
        parts=[Part(part.name, list(part.box)) for part in reply.parts],
        token_ids=list(reply.token_ids),
        usage=Usage(reply.usage.prompt_tokens, reply.usage.completion_tokens),
        finish_reason=reply.finish_reason,
    )


def read_embeddings(embeddings: pb.Embeddings) -> np.ndarray:
    return np.array([vector.values for vector in embeddings.vectors], np.float32)


def read_info(info: pb.ModelInfo) -> ModelInfo:
    values = {field.name: getattr(info, field.name) for field in fields(ModelInfo)}
    values.update(labels=list(info.labels), formats=list(info.formats))
    return ModelInfo(**values)
