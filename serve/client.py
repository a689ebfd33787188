"""The Python client. Importing it loads no torch."""

from collections.abc import Generator
from typing import Any, Self

import grpc

from ..shapes import Source, pack
from .messages import DEFAULT_ADDRESS, Delta, Options, Reply, RequestError, ServerError
from .shapechat_pb2_grpc import ShapeChatStub
from .wire import read_event, write_request


class Client:
    """A connection to `shapechat serve`, which threads may share.

    `source` is a path, or an array or tensor of points. `options` are the fields of `Options`.
    A bad file or request raises a `ValueError`, and a server in trouble a `ServerError`.
    """

    def __init__(self, address: str = DEFAULT_ADDRESS, *, timeout: float | None = None) -> None:
        self._address, self._timeout = address, timeout
        # A proxy named in the environment must not be handed the user's files.
        self._channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self._stub = ShapeChatStub(self._channel)

    def ask(self, source: Source, question: str, **options: Any) -> Reply:
        *_, reply = self.stream(source, question, **options)
        assert isinstance(reply, Reply)
        return reply

    def stream(self, source: Source, question: str, **options: Any) -> Generator[Delta | Reply]:
        """Pieces of the reasoning and the answer, then the whole reply. Closing it cancels."""
        request = write_request(pack(source), question, Options(**options))
        call = self._stub.Chat(request, timeout=self._timeout)
        try:
            yield from map(read_event, call)
        except grpc.RpcError as error:
            raise self._explain(error) from None
        finally:
            call.cancel()

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _explain(self, error: Any) -> Exception:
        match error.code():
            case grpc.StatusCode.INVALID_ARGUMENT:
                return RequestError(error.details())
            case grpc.StatusCode.UNAVAILABLE:
                return ServerError(f"No shapechat server answers at {self._address}.")
            case grpc.StatusCode.DEADLINE_EXCEEDED:
                return ServerError(f"The server did not finish within {self._timeout} seconds.")
            case _:
                return ServerError(error.details())
