"""What every call passes through, on either interface: the key, the queue's bounds, the metrics."""

import hmac
import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ..errors import EXPECTED, AuthenticationError, BusyError, RequestError, ServerError, status_of
from ..messages import Delta, Reply

_MAX_HELD_BYTES = 2**32
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 120)
_log = logging.getLogger(__name__)


class Gate:
    """Used from the event loop alone."""

    def __init__(self, api_key: str | None, max_pending: int) -> None:
        self._expected = f"Bearer {api_key}".encode() if api_key else None
        self._max_pending = max_pending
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
        """Hold a place for one call. Only the errors of `STATUSES`, or a cancellation, come out."""
        ticket, outcome = Ticket(self), "cancelled"
        self.pending += 1
        try:
            if not self.allows(authorization):
                raise AuthenticationError("This server needs its API key.")
            if self.pending > self._max_pending:
                raise BusyError("The server's queue is full; try again shortly.")
            yield ticket
            outcome = "ok"
        except EXPECTED as error:
            outcome = status_of(error).grpc.lower()
            raise
        except Exception as error:
            outcome = "internal"
            # The error's own message may quote the user's file or words.
            frames = "".join(traceback.format_tb(error.__traceback__))
            _log.error("A call failed with %s at\n%s", type(error).__name__, frames)
            raise ServerError("The server failed; its log says where.") from None
        finally:
            self.pending -= 1
            self.held_bytes -= ticket.held_bytes
            self._calls.labels(interface, outcome).inc()
            self._seconds.observe(time.monotonic() - ticket.started)


class Ticket:
    def __init__(self, gate: Gate) -> None:
        self._gate, self._answered = gate, False
        self.started, self.held_bytes = time.monotonic(), 0

    def hold(self, count: int, limit: int) -> None:
        """Account for bytes received, of which one call may have `limit`."""
        self.held_bytes += count
        self._gate.held_bytes += count
        if self.held_bytes > limit:
            raise RequestError(f"The request is larger than the limit of {limit:,} bytes.")
        if self._gate.held_bytes > _MAX_HELD_BYTES:
            raise BusyError("The server is receiving too much at once; try again shortly.")

    def observe(self, event: Delta | Reply) -> None:
        if isinstance(event, Reply):
            self._gate.tokens.labels("prompt").inc(event.usage.prompt_tokens)
            self._gate.tokens.labels("completion").inc(event.usage.completion_tokens)
        elif not self._answered:
            self._answered = True
            self._gate.first_text.observe(time.monotonic() - self.started)
