"""The gRPC face of a `ChatService`.

On the wire, one message is a stream of one. So each method is served as a stream of bytes, and the
gate checks the key, the pace and the size of a request before anything parses it.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import asdict
from functools import partial
from io import BytesIO
from operator import methodcaller
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError

from ...shapes import MAX_BYTES, Upload
from ...shapes.limits import MAX_FILES
from .. import shapechat_pb2 as pb
from .. import wire
from ..chat import ChatService
from ..errors import EXPECTED, RequestError, check_size, status_of
from ..messages import Setup
from .gate import Gate, Ticket
from .sizes import check_protobuf, parsed

_T = TypeVar("_T")
_Pieces = AsyncIterator[bytes]
SERVICE = pb.DESCRIPTOR.services_by_name["ShapeChat"]
#: Beside the files' bytes, an upload's pieces hold their names and settings.
_MAX_UPLOAD_BYTES = MAX_BYTES + 2**26


class GrpcApi:
    def __init__(self, service: ChatService, gate: Gate) -> None:
        self._service, self._gate = service, gate
        methods = {
            method.name: grpc.stream_stream_rpc_method_handler(
                self._guarded(getattr(self, f"_{method.name.lower()}")),
                response_serializer=methodcaller("SerializeToString"),
            )
            for method in SERVICE.methods
        }
        self.handler = grpc.method_handlers_generic_handler(SERVICE.full_name, methods)

    def _guarded(self, method: Callable[[_Pieces, Ticket], Any]) -> Callable[..., Any]:
        async def handle(pieces: _Pieces, context: Any) -> None:
            authorization = dict(context.invocation_metadata()).get("authorization", "")
            try:
                with self._gate.admit("grpc", authorization) as ticket:
                    async with aclosing(method(pieces, ticket)) as messages:
                        async for message in messages:
                            await ticket.send(context.write(message))
            except EXPECTED as error:
                # The sentence travels in a header, whose size clients limit.
                context.set_details(str(error)[:600])
                context.set_code(grpc.StatusCode[status_of(error).grpc])

        return handle

    async def _chat(self, pieces: _Pieces, ticket: Ticket) -> AsyncIterator[pb.ChatEvent]:
        request = await _request(pieces, ticket, pb.ChatRequest, wire.read_request)
        async with aclosing(self._service.stream(*request)) as events:
            async for event in events:
                ticket.observe(event)
                yield wire.write_event(event)

    async def _ask(self, pieces: _Pieces, ticket: Ticket) -> AsyncIterator[pb.Reply]:
        yield [event async for event in self._chat(pieces, ticket)][-1].reply

    async def _describe(self, pieces: _Pieces, ticket: Ticket) -> AsyncIterator[pb.Observation]:
        request = await _request(pieces, ticket, pb.DescribeRequest, wire.read_description)
        yield pb.Observation(**wire.observed(await self._service.describe(*request)))

    async def _upload(self, pieces: _Pieces, ticket: Ticket) -> AsyncIterator[pb.Handle]:
        buffers: dict[str, BytesIO] = {}
        setup, size = Setup(), 0
        async for raw in ticket.receive(pieces, _MAX_UPLOAD_BYTES):
            piece = await parsed(partial(_parse, pb.UploadPiece), raw)
            setup = setup if buffers else wire.read_setup(piece)
            size += buffers.setdefault(piece.name, BytesIO()).write(piece.data)
            check_size(size, MAX_BYTES)
            if len(buffers) > MAX_FILES:
                raise RequestError(f"An upload may hold at most {MAX_FILES:,} files.")
        if not buffers:
            raise RequestError("The upload holds no file.")
        ticket.take_place()
        main, *side_files = ((name, buffer.getvalue()) for name, buffer in buffers.items())
        yield pb.Handle(id=(await self._service.upload(Upload(*main, dict(side_files)), setup)).id)

    async def _embed(self, pieces: _Pieces, ticket: Ticket) -> AsyncIterator[pb.Embeddings]:
        request = await _request(pieces, ticket, pb.EmbedRequest, wire.read_embed_request)
        vectors = await self._service.embed(*request)
        yield pb.Embeddings(vectors=[{"values": vector.tolist()} for vector in vectors])

    async def _info(self, pieces: _Pieces, ticket: Ticket) -> AsyncIterator[pb.ModelInfo]:
        await _request(pieces, ticket, pb.InfoRequest, id)
        yield pb.ModelInfo(**asdict(self._service.info))


async def _request(pieces: _Pieces, ticket: Ticket, kind: Any, read: Callable[[Any], _T]) -> _T:
    async for raw in ticket.receive(pieces, wire.MAX_MESSAGE_BYTES):
        ticket.take_place()
        return await parsed(lambda whole: read(_parse(kind, whole)), raw)
    raise RequestError("The call holds no request.")


def _parse(kind: Any, raw: bytes) -> Any:
    try:
        check_protobuf(raw, kind.DESCRIPTOR)
        return kind.FromString(raw)
    except RequestError:
        raise
    except (ValueError, DecodeError):
        raise RequestError(f"The request is not a valid {kind.DESCRIPTOR.name}.") from None
