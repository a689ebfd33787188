"""The gRPC face of a `ChatService`."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import asdict
from io import BytesIO
from typing import Any

import grpc

from ...shapes import MAX_BYTES, Upload
from ...shapes.limits import MAX_FILES
from .. import shapechat_pb2 as pb
from .. import wire
from ..chat import ChatService
from ..errors import EXPECTED, RequestError, status_of
from ..messages import Setup
from .gate import Gate, Ticket


class GrpcApi:
    def __init__(self, service: ChatService, gate: Gate) -> None:
        self._service, self._gate = service, gate

    async def Chat(self, request: pb.ChatRequest, context: Any) -> AsyncIterator[pb.ChatEvent]:
        async with (
            self._admitted(context) as ticket,
            aclosing(self._service.stream(*wire.read_request(request))) as events,
        ):
            async for event in events:
                ticket.observe(event)
                yield wire.write_event(event)

    async def Ask(self, request: pb.ChatRequest, context: Any) -> pb.Reply:
        return [event async for event in self.Chat(request, context)][-1].reply

    async def Upload(self, pieces: AsyncIterator[pb.UploadPiece], context: Any) -> pb.Handle:
        async with self._admitted(context) as ticket:
            buffers: dict[str, BytesIO] = {}
            setup = Setup()
            async for piece in pieces:
                setup = setup if buffers else wire.read_setup(piece)
                is_new = piece.name not in buffers
                ticket.hold(len(piece.data) + len(piece.name) * is_new, MAX_BYTES)
                buffers.setdefault(piece.name, BytesIO()).write(piece.data)
                if len(buffers) > MAX_FILES:
                    raise RequestError(f"An upload may hold at most {MAX_FILES:,} files.")
            if not buffers:
                raise RequestError("The upload holds no file.")
            main, *side_files = ((name, buffer.getvalue()) for name, buffer in buffers.items())
            handle = await self._service.upload(Upload(*main, dict(side_files)), setup)
            return pb.Handle(id=handle.id)

    async def Embed(self, request: pb.EmbedRequest, context: Any) -> pb.Embeddings:
        async with self._admitted(context):
            shapes = [
                (wire.read_shape(shape), wire.read_setup(shape).up) for shape in request.shapes
            ]
            vectors = await self._service.embed(shapes, list(request.texts))
            return pb.Embeddings(vectors=[{"values": vector.tolist()} for vector in vectors])

    async def Info(self, request: pb.InfoRequest, context: Any) -> pb.ModelInfo:
        async with self._admitted(context):
            return pb.ModelInfo(**asdict(self._service.info))

    @asynccontextmanager
    async def _admitted(self, context: Any) -> AsyncIterator[Ticket]:
        authorization = dict(context.invocation_metadata()).get("authorization", "")
        try:
            with self._gate.admit("grpc", authorization) as ticket:
                yield ticket
        except EXPECTED as error:
            # The sentence travels in a header, whose size clients limit.
            await context.abort(grpc.StatusCode[status_of(error).grpc], str(error)[:600])
