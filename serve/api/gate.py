"""What every call passes through, on either interface: the key, the queue's bounds, the metrics."""

import asyncio
import hmac
import logging
import time
import traceback
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ...model.config import ModelError
from ..errors import (
    EXPECTED,
    AuthenticationError,
    BusyError,
    ServerError,
    StalledError,
    check_size,
    status_of,
)
from ..messages import Delta, Reply

#: The last of the bytes are kept for small requests, so that large ones cannot shut them out.
_MAX_HELD_BYTES, _RESERVED_BYTES, _SMALL_BYTES = 2**32, 2**29, 2**21
#: A second of patience is earned back by this many bytes.
_BYTES_A_SECOND = 2**14
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 120)
_log = logging.getLogger(__name__)


class Gate:
    """Used from the event loop alone."""

    def __init__(self, api_key: str | None, max_pending: int, patience: float) -> None:
        """`patience` is how many seconds a caller may keep the server waiting."""
        self._expected = f"Bearer {api_key}".encode() if api_key else None
        self.max_pending, self.patience = max_pending, patience
        self.pending = self.held_bytes = 0
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours = {"namespace": "shapechat", "registry": self.registry}
        Gauge("pending_calls", "Calls running or queued", **ours).set_function(lambda: self.pending)
        self._calls = Counter("calls", "Calls ended", ["interface", "outcome"], **ours)
        self._seconds = Histogram("call_seconds", "Time to end a call", buckets=_SECONDS, **ours)
        self.first_text = Histogram(
            "first_text_seconds", "Time to a reply's first text", buckets=_SECONDS, **ours
        )
        self.tokens = Counter("tokens", "Tokens in finished replies", ["kind"], **ours)

    def allows(self, authorization: str) -> bool:
        return not self._expected or hmac.compare_digest(self._expected, authorization.encode())

    @contextmanager
    def admit(self, interface: str, authorization: str) -> Iterator["Ticket"]:
        """Around one call. Only the errors of `STATUSES`, or a cancellation, come out."""
        ticket, outcome = Ticket(self), "cancelled"
        try:
            if not self.allows(authorization):
                raise AuthenticationError("This server needs its API key.")
            yield ticket
            outcome = "ok"
        except EXPECTED as error:
            outcome = (status := status_of(error)).grpc.lower()
            if status.http >= 500:
                _log.error("A call failed: %s", error)
            raise
        except Exception as error:
            outcome, cause = "internal", _cause(error)
            frames = [*traceback.format_tb(error.__traceback__), *getattr(error, "__notes__", ())]
            _log.error("A call failed: %s\n%s", cause, "".join(frames))
            raise ServerError(f"The server failed: {cause}") from None
        finally:
            self.pending -= ticket.has_place
            self.held_bytes -= ticket.held_bytes
            self._calls.labels(interface, outcome).inc()
            self._seconds.observe(time.monotonic() - ticket.started)


def _cause(error: Exception) -> str:
    """Most errors' own messages may quote the user's file or words, and are left out."""
    if isinstance(error, ModelError | ChildProcessError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}."
    return f"{type(error).__name__}; its log says where."


class Ticket:
    def __init__(self, gate: Gate) -> None:
        self._gate, self._answered = gate, False
        self.started, self.held_bytes, self.has_place = time.monotonic(), 0, False

    async def receive(self, pieces: AsyncIterable[bytes], limit: int) -> AsyncIterator[bytes]:
        """A request's pieces, up to `limit` bytes in all, for as long as they keep coming."""
        gate, coming, left = self._gate, aiter(pieces), self._gate.patience
        while True:
            asked = time.monotonic()
            try:
                async with asyncio.timeout(left):
                    piece = await anext(coming)
            except StopAsyncIteration:
                return
            except TimeoutError:
                raise StalledError("The request arrived too slowly.") from None
            earned = len(piece) / _BYTES_A_SECOND
            left = min(left - (time.monotonic() - asked) + earned, gate.patience)
            self.held_bytes += len(piece)
            gate.held_bytes += len(piece)
            check_size(self.held_bytes, limit)
            reserved = _RESERVED_BYTES * (self.held_bytes > _SMALL_BYTES)
            if gate.held_bytes > _MAX_HELD_BYTES - reserved:
                raise BusyError("The server is receiving too much at once; try again shortly.")
            yield piece

    def take_place(self) -> None:
        """Only once the request has arrived, so that a slow sender holds none."""
        if self._gate.pending >= self._gate.max_pending:
            raise BusyError("The server's queue is full; try again shortly.")
        self._gate.pending += 1
        self.has_place = True

    async def send(self, sending: Awaitable[None]) -> None:
        try:
            async with asyncio.timeout(self._gate.patience):
                await sending
        except TimeoutError:
            raise StalledError("The reply was read too slowly.") from None

    def observe(self, event: Delta | Reply) -> None:
        if isinstance(event, Reply):
            self._gate.tokens.labels("prompt").inc(event.usage.prompt_tokens)
            self._gate.tokens.labels("completion").inc(event.usage.completion_tokens)
        elif not self._answered:
            self._answered = True
            self._gate.first_text.observe(time.monotonic() - self.started)
