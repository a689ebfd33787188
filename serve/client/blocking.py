"""The client for ordinary programs."""

from collections.abc import Generator, Sequence
from typing import Any, Self

import grpc
import numpy as np

from ...shapes import Source, pack
from ...shapes.frames import Up
from .. import shapechat_pb2 as pb
from .. import wire
from ..messages import Delta, Handle, ModelInfo, Observation, Options, Reply, Setup, word_list
from .connection import Connection, fits, sendable


class Client(Connection):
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

    def describe(self, source: Source | Handle, **options: Any) -> Observation:
        """What is known without the decoder. It heeds `labels`, `hint` and those of `Setup`."""
        given = Options(**options)
        request = sendable(wire.write_description(self._shape(source, given), given))
        with self._explained():
            return wire.read_observation(self._stub.Describe(request, **self._call))

    def upload(
        self,
        source: Source,
        *,
        up: Up | None = None,
        units: str | None = None,
        gripper: float | None = None,
    ) -> Handle:
        """Send an object once, to ask about it many times. The settings are as in `Options`."""
        setup = Setup(up=up, units=units, gripper=gripper)
        with self._explained():
            return Handle(
                self._stub.Upload(wire.write_pieces(pack(source), setup), **self._call).id
            )

    def embed(
        self, shapes: Sequence[Source | Handle] = (), texts: Sequence[str] = ()
    ) -> np.ndarray:
        """Unit vectors in one space: a row for each shape, then one for each text."""
        sent = [self._shape(source, Setup(), len(shapes)) for source in shapes]
        with self._explained():
            request = sendable(pb.EmbedRequest(shapes=sent, texts=word_list("texts", texts)))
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
        return sendable(wire.write_request(self._shape(source, options), question, options))

    def _shape(self, source: Source | Handle, setup: Setup, among: int = 1) -> pb.Shape:
        source = source if isinstance(source, Handle) else pack(source)
        if isinstance(source, Handle) or fits(source, among):
            return wire.write_shape(source, setup)
        return wire.write_shape(self.upload(source, **setup.setup), Setup())
