"""Between our messages and their protobuf forms."""

import json
from collections.abc import Iterator
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from google.protobuf.message import Message

from ..geometry.results import Grasp, Joint, Measurements, Part
from ..shapes import Source, Upload
from ..shapes.frames import Up
from . import shapechat_pb2 as pb
from .errors import RequestError
from .messages import Candidate, Delta, Handle, ModelInfo, Observation, Options, Reply, Setup, Usage

MAX_MESSAGE_BYTES = 32 * 2**20
_PIECE_BYTES = 2**18


def write_pieces(upload: Upload, setup: Setup) -> Iterator[pb.UploadPiece]:
    return (
        pb.UploadPiece(name=name, data=data[start : start + _PIECE_BYTES], **setup.setup)
        for name, data in ((upload.name, upload.data), *upload.side_files.items())
        for start in range(0, len(data) or 1, _PIECE_BYTES)
    )


def write_shape(source: Upload | Handle, setup: Setup) -> pb.Shape:
    if isinstance(source, Handle):
        return pb.Shape(handle=source.id, **setup.setup)
    file = pb.File(name=source.name, data=source.data, side_files=source.side_files)
    return pb.Shape(file=file, **setup.setup)


def read_setup(message: pb.Shape | pb.UploadPiece) -> Setup:
    return Setup(**_known(message, Setup))


def _known(message: Message, record: type) -> dict[str, Any]:
    """The fields of a dataclass that are set in a message, with lists for repeated ones."""
    names = {field.name for field in fields(record)}
    return {
        f.name: list(v) if f.is_repeated else v for f, v in message.ListFields() if f.name in names
    }


def read_shape(shape: pb.Shape) -> Source | Handle:
    """Never a path."""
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
    return source


def write_request(shape: pb.Shape, question: str, options: Options) -> pb.ChatRequest:
    settings = {name: value for name, value in vars(options).items() if name not in options.setup}
    settings["history"] = [pb.Exchange(question=q, answer=a) for q, a in options.history]
    if options.schema is not None:
        settings["schema"] = json.dumps(options.schema)
    return pb.ChatRequest(shape=shape, question=question, **settings)


def read_request(request: pb.ChatRequest) -> tuple[Source | Handle, str, Options]:
    source, setup = read_shape(request.shape), read_setup(request.shape).setup
    settings = _known(request, Options)
    settings["history"] = [(turn.question, turn.answer) for turn in request.history]
    return source, request.question, Options(**setup, **settings)


def write_description(shape: pb.Shape, options: Options) -> pb.DescribeRequest:
    return pb.DescribeRequest(shape=shape, labels=options.labels, hint=options.hint)


def read_description(request: pb.DescribeRequest) -> tuple[Source | Handle, Options]:
    setup = read_setup(request.shape).setup
    return read_shape(request.shape), Options(**setup, **_known(request, Options))


def read_embed_request(
    request: pb.EmbedRequest,
) -> tuple[list[tuple[Source | Handle, Up | None]], list[str]]:
    return [(read_shape(each), read_setup(each).up) for each in request.shapes], list(request.texts)


def observed(seen: Observation) -> dict[str, Any]:
    """The fields of a `Reply` or an `Observation`, as its message takes them."""
    values = asdict(seen)
    for grasp in values["grasps"]:
        grasp["contacts"] = [{"xyz": point} for point in grasp["contacts"]]
    return values


def write_event(event: Delta | Reply) -> pb.ChatEvent:
    if isinstance(event, Reply):
        return pb.ChatEvent(reply=observed(event))
    text: dict[str, Any] = {event.part: event.text}
    return pb.ChatEvent(**text)


def read_event(event: pb.ChatEvent) -> Delta | Reply:
    part = event.WhichOneof("event")
    if part == "reasoning" or part == "answer":
        return Delta(part, getattr(event, part))
    return read_reply(event.reply)


def read_reply(reply: pb.Reply) -> Reply:
    return Reply(
        **vars(read_observation(reply)),
        answer=reply.answer,
        reasoning=reply.reasoning,
        token_ids=list(reply.token_ids),
        usage=Usage(reply.usage.prompt_tokens, reply.usage.completion_tokens),
        finish_reason=reply.finish_reason,
    )


def read_observation(reply: pb.Observation | pb.Reply) -> Observation:
    return Observation(
        candidates=[Candidate(c.label, c.probability) for c in reply.candidates],
        tags=list(reply.tags),
        up=reply.up,
        parts=[_read_part(part) for part in reply.parts],
        units=reply.units or None,
        measurements=Measurements(**_known(reply.measurements, Measurements)),
        grasps=[
            Grasp([list(point.xyz) for point in g.contacts], list(g.approach), g.width_m, g.score)
            for g in reply.grasps
        ],
        notes=list(reply.notes),
    )


def _read_part(part: pb.Part) -> Part:
    kind: Any = part.joint.type
    joint = Joint(kind, list(part.joint.axis), list(part.joint.origin)) if kind else None
    return Part(part.name, list(part.box), part.score if part.HasField("score") else None, joint)


def read_embeddings(embeddings: pb.Embeddings) -> np.ndarray:
    return np.array([vector.values for vector in embeddings.vectors], np.float32)


def read_info(info: pb.ModelInfo) -> ModelInfo:
    values = {field.name: getattr(info, field.name) for field in fields(ModelInfo)}
    values.update(labels=list(info.labels), formats=list(info.formats))
    return ModelInfo(**values)
