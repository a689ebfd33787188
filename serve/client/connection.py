"""What both clients share: the channel, and errors as plain sentences."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from ...shapes import Upload
from .. import wire
from ..errors import STATUSES, EngineStoppedError, ServerError, check_size
from ..messages import DEFAULT_ADDRESS
from ..shapechat_pb2_grpc import ShapeChatStub

_CHANNEL_OPTIONS = [
    # A proxy named in the environment must not be handed the user's files.
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", wire.MAX_MESSAGE_BYTES),
    # Left to grow, these would keep a client away for minutes after its server is back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 500),
]
#: A server waits only so long for one message, so a larger file goes in pieces.
_INLINE_BYTES = 2**20
_M = TypeVar("_M", bound=Message)


def fits(upload: Upload, among: int) -> bool:
    """Whether an object may travel inside a request that holds `among` of them."""
    return upload.size < min(_INLINE_BYTES, wire.MAX_MESSAGE_BYTES / 4 / among)


def sendable(request: _M) -> _M:
    """gRPC would refuse a larger one with the code of a full queue, which invites retries."""
    check_size(request.ByteSize(), wire.MAX_MESSAGE_BYTES)
    return request


class Connection:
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
