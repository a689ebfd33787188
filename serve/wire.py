"""Between our messages and their protobuf forms."""

from dataclasses import asdict
from typing import Any

from ..shapes import MAX_BYTES, Upload
from . import shapechat_pb2 as pb
from .messages import DEFAULT_MAX_TOKENS, Candidate, Delta, Options, Reply

#: Room for the largest upload, and for the text that travels with it.
MAX_MESSAGE_BYTES = MAX_BYTES + 2**24


def write_request(upload: Upload, question: str, options: Options) -> pb.ChatRequest:
    return pb.ChatRequest(
        file=pb.File(name=upload.name, data=upload.data, side_files=upload.side_files),
        question=question,
        history=[pb.Exchange(question=asked, answer=said) for asked, said in options.history],
        up=options.up,
        labels=options.labels,
        max_tokens=options.max_tokens,
        skip_reasoning=not options.reasoning,
    )


def read_request(request: pb.ChatRequest) -> tuple[Upload, str, Options]:
    options = Options(
        history=[(turn.question, turn.answer) for turn in request.history],
        up=request.up or None,
        labels=list(request.labels),
        max_tokens=request.max_tokens if request.HasField("max_tokens") else DEFAULT_MAX_TOKENS,
        reasoning=not request.skip_reasoning,
    )
    file = request.file
    return Upload(file.name, file.data, dict(file.side_files)), request.question, options


def write_event(event: Delta | Reply) -> pb.ChatEvent:
    if isinstance(event, Reply):
        return pb.ChatEvent(reply=asdict(event))
    fields: dict[str, Any] = {event.part: event.text}
    return pb.ChatEvent(**fields)


def read_event(event: pb.ChatEvent) -> Delta | Reply:
    part = event.WhichOneof("event")
    if part == "reasoning" or part == "answer":
        return Delta(part, getattr(event, part))
    reply = event.reply
    return Reply(
        answer=reply.answer,
        reasoning=reply.reasoning,
        candidates=[Candidate(c.label, c.probability) for c in reply.candidates],
        token_ids=list(reply.token_ids),
        finish_reason=reply.finish_reason,
        prompt_tokens=reply.prompt_tokens,
    )
