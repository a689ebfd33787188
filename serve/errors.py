"""What can go wrong with a request. Each message is one plain sentence."""

from typing import NamedTuple

from ..shapes import ShapeError


class RequestError(ValueError):
    """The request is at fault."""


class HandleExpiredError(RequestError):
    """The server no longer holds the object. Upload it again."""


class AuthenticationError(RequestError):
    """The API key is missing or wrong."""


class ServerError(RuntimeError):
    """The server is at fault, or out of reach."""


class BusyError(ServerError):
    """The server's queue is full. Try again later."""


class EngineStoppedError(ServerError):
    def __init__(self, message: str = "The server's engine has stopped.") -> None:
        super().__init__(message)


class Status(NamedTuple):
    grpc: str
    http: int


#: Subclasses come before their bases.
STATUSES: dict[type[Exception], Status] = {
    HandleExpiredError: Status("NOT_FOUND", 404),
    AuthenticationError: Status("UNAUTHENTICATED", 401),
    RequestError: Status("INVALID_ARGUMENT", 400),
    ShapeError: Status("INVALID_ARGUMENT", 400),
    BusyError: Status("RESOURCE_EXHAUSTED", 429),
    EngineStoppedError: Status("UNAVAILABLE", 503),
    ServerError: Status("INTERNAL", 500),
}
EXPECTED = tuple(STATUSES)


def status_of(error: BaseException) -> Status:
    return next(status for kind, status in STATUSES.items() if isinstance(error, kind))
