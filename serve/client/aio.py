"""The client for asyncio."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import Any, Self

import grpc
import numpy as np

from ...shapes import Source, Upload, pack
from ...shapes.frames import Up
from .. import shapechat_pb2 as pb
from .. import wire
from ..messages import Delta, Handle, ModelInfo, Observation, Options, Reply, Setup, word_list
from .connection import Connection, fits, sendable


class AsyncClient(Connection):
    """`Client` for asyncio. Make it inside the loop that uses it."""

    _library = grpc.aio

    async def ask(self, source: Source | Handle, question: str, **options: Any) -> Reply:
        request = await self._request(source, question, Options(**options))
        with self._explained():
            return wire.read_reply(await self._stub.Ask(request, **self._call))

    async def stream(
        self, source: Source | Handle, question: str, **options: Any
    ) -> AsyncGenerator[Delta | Reply]:
        request = await self._request(source, question, Options(**options))
        call = self._stub.Chat(request, **self._call)
        try:
            with self._explained():
                async for event in call:
                    yield wire.read_event(event)
        finally:
            call.cancel()

    async def describe(self, source: Source | Handle, **options: Any) -> Observation:
        given = Options(**options)
        request = sendable(wire.write_description(await self._shape(source, given), given))
        with self._explained():
            return wire.read_observation(await self._stub.Describe(request, **self._call))

    async def upload(
        self,
        source: Source,
        *,
        up: Up | None = None,
        units: str | None = None,
        gripper: float | None = None,
    ) -> Handle:
        setup = Setup(up=up, units=units, gripper=gripper)
        pieces = wire.write_pieces(await asyncio.to_thread(pack, source), setup)
        with self._explained():
            return Handle((await self._stub.Upload(pieces, **self._call)).id)

    async def embed(
        self, shapes: Sequence[Source | Handle] = (), texts: Sequence[str] = ()
    ) -> np.ndarray:
        sent = [await self._shape(source, Setup(), len(shapes)) for source in shapes]
        with self._explained():
            request = sendable(pb.EmbedRequest(shapes=sent, texts=word_list("texts", texts)))
            return wire.read_embeddings(await self._stub.Embed(request, **self._call))

    async def info(self) -> ModelInfo:
        with self._explained():
            return wire.read_info(await self._stub.Info(pb.InfoRequest(), **self._call))

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _request(
        self, source: Source | Handle, question: str, options: Options
    ) -> pb.ChatRequest:
        return sendable(wire.write_request(await self._shape(source, options), question, options))

    async def _shape(self, source: Source | Handle, setup: Setup, among: int = 1) -> pb.Shape:
        if not isinstance(source, Handle | Upload):
            source = await asyncio.to_thread(pack, source)
        if isinstance(source, Handle) or fits(source, among):
            return wire.write_shape(source, setup)
        return wire.write_shape(await self.upload(source, **setup.setup), Setup())
