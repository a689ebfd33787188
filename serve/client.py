"""The Python clients. Importing them loads no torch."""

import asyncio
from collections.abc import AsyncGenerator, Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import grpc
import numpy as np

from ..shapes import Source, Upload, pack
from . import shapechat_pb2 as pb
from . import wire
from .errors import STATUSES, EngineStoppedError, ServerError
from .messages import DEFAULT_ADDRESS, Delta, Handle, ModelInfo, Options, Reply, word_list
from .shapechat_pb2_grpc import ShapeChatStub

_CHANNEL_OPTIONS = [
    # A proxy named in the environment must not be handed the user's files.
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", wire.MAX_MESSAGE_BYTES),
]


def _fits(upload: Upload, among: int) -> bool:
    """Whether an object may travel inside a request that holds `among` of them."""
    return upload.size * among < wire.MAX_MESSAGE_BYTES / 4


class _Connection:
    _library: Any

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        api_key: str | None = None,
        tls: bool | str | Path = False,
        timeout: float | None = None,
    ) -> None:
        """`tls` is True for the system's authorities, or the path of a certificate to trust."""
        if tls:
            trusted = grpc.ssl_channel_credentials(None if tls is True else Path(tls).read_bytes())
            self._channel = self._library.secure_channel(address, trusted, _CHANNEL_OPTIONS)
        else:
            self._channel = self._library.insecure_channel(address, _CHANNEL_OPTIONS)
        self._address, self._stub = address, ShapeChatStub(self._channel)
        metadata = (("authorization", f"Bearer {api_key}"),) if api_key else None
        self._call = {"timeout": timeout, "metadata": metadata}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            code, details = error.code().name, error.details()
            if code == "DEADLINE_EXCEEDED":
                raise ServerError(f"No reply within {self._call['timeout']} seconds.") from None
            if code == "UNAVAILABLE" and details != str(EngineStoppedError()):
                raise ServerError(f"No shapechat server answers at {self._address}.") from None
            kind = next((k for k, status in STATUSES.items() if status.grpc == code), ServerError)
            raise kind(details) from None


class Client(_Connection):
    """A connection to `shapechat serve`, which threads may share.

    `source` is a path, an array or tensor of points, or a `Handle`. `options` are the fields of
    `Options`. A bad file or request raises a `ValueError`, and a server in trouble `ServerError`.
    """

    _library = grpc

    def ask(self, source: Source | Handle, question: str, **options: Any) -> Reply:
        request = self._request(source, question, Options(**options))
        with self._explained():
            return wire.read_reply(self._stub.Ask(request, **self._call))

    def stream(
        self, source: Source | Handle, question: str, **options: Any
    ) -> Generator[Delta | Reply]:
        """Pieces of the reasoning and the answer, then the whole reply. Closing it cancels."""
        call = self._stub.Chat(self._request(source, question, Options(**options)), **self._call)
        try:
            with self._explained():
                yield from map(wire.read_event, call)
        finally:
            call.cancel()

    def upload(self, source: Source, *, up: str | None = None) -> Handle:
        """Send an object once, to ask about it many times."""
        with self._explained():
            return Handle(self._stub.Upload(wire.write_pieces(pack(source), up), **self._call).id)

    def embed(
        self, shapes: Sequence[Source | Handle] = (), texts: Sequence[str] = ()
    ) -> np.ndarray:
        """Unit vectors in one space: a row for each shape, then one for each text."""
        sent = [self._shape(source, None, len(shapes)) for source in shapes]
        with self._explained():
            request = pb.EmbedRequest(shapes=sent, texts=word_list("texts", texts))
            return wire.read_embeddings(self._stub.Embed(request, **self._call))

    def info(self) -> ModelInfo:
        with self._explained():
            return wire.read_info(self._stub.Info(pb.InfoRequest(), **self._call))

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(self, source: Source | Handle, question: str, options: Options) -> pb.ChatRequest:
        return wire.write_request(self._shape(source, options.up), question, options)

    def _shape(self, source: Source | Handle, up: str | None, among: int = 1) -> pb.Shape:
        source = source if isinstance(source, Handle) else pack(source)
        if isinstance(source, Handle) or _fits(source, among):
            return wire.write_shape(source, up)
        return wire.write_shape(self.upload(source, up=up), None)


class AsyncClient(_Connection):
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

    async def upload(self, source: Source, *, up: str | None = None) -> Handle:
        pieces = wire.write_pieces(await asyncio.to_thread(pack, source), up)
        with self._explained():
            return Handle((await self._stub.Upload(pieces, **self._call)).id)

    async def embed(
        self, shapes: Sequence[Source | Handle] = (), texts: Sequence[str] = ()
    ) -> np.ndarray:
        sent = [await self._shape(source, None, len(shapes)) for source in shapes]
        with self._explained():
            request = pb.EmbedRequest(shapes=sent, texts=word_list("texts", texts))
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
        return wire.write_request(await self._shape(source, options.up), question, options)

    async def _shape(self, source: Source | Handle, up: str | None, among: int = 1) -> pb.Shape:
        if not isinstance(source, Handle | Upload):
            source = await asyncio.to_thread(pack, source)
        if isinstance(source, Handle) or _fits(source, among):
            return wire.write_shape(source, up)
        return wire.write_shape(await self.upload(source, up=up), None)
