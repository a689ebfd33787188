"""What can go wrong with a request. Each message is one plain sentence."""

from typing import NamedTuple

from ..shapes import ShapeError


class RequestError(ValueError):
    """The request is at fault."""


class NotFoundError(RequestError):
    """The request names something that the server does not have."""


class HandleExpiredError(NotFoundError):
    """The server no longer holds the object. Upload it again."""


class AuthenticationError(RequestError):
    """The API key is missing or wrong."""


class StalledError(RequestError):
    """The request was sent, or its reply read, too slowly."""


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
    NotFoundError: Status("NOT_FOUND", 404),
    AuthenticationError: Status("UNAUTHENTICATED", 401),
    StalledError: Status("ABORTED", 408),
    RequestError: Status("INVALID_ARGUMENT", 400),
    ShapeError: Status("INVALID_ARGUMENT", 400),
    BusyError: Status("RESOURCE_EXHAUSTED", 429),
    EngineStoppedError: Status("UNAVAILABLE", 503),
    ServerError: Status("INTERNAL", 500),
}
EXPECTED = tuple(STATUSES)


def status_of(error: BaseException) -> Status:
    return next(status for kind, status in STATUSES.items() if isinstance(error, kind))


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise RequestError(f"The request is larger than the limit of {limit:,} bytes.")
