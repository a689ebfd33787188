"""HTTP connections that end when their peer stalls. uvicorn's own wait for headers without end."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol


def impatient_protocol(patience: float) -> type[H11Protocol]:
    class Impatient(H11Protocol):
        """Watches the time between calls. During a call, the gate does."""

        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._watch()

        def on_response_complete(self) -> None:
            self._watch()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            if self._timer:
                self._timer.cancel()

        def _watch(self) -> None:
            if self._timer:
                self._timer.cancel()
            unsent = self.transport.get_write_buffer_size()
            self._timer = self.loop.call_later(patience, self._check, unsent)

        def _check(self, before: int) -> None:
            unsent = self.transport.get_write_buffer_size()
            is_in_call = self.cycle is not None and not self.cycle.response_complete
            is_stalled = unsent == before if unsent else not is_in_call
            if is_stalled:
                self.transport.abort()
            else:
                self._watch()

    return Impatient
