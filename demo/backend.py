"""The page's way to the model, which may still be loading, or may stop answering."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from huggingface_hub import constants

from ..serve import BusyError, Client, ModelInfo, RequestError, ServerError

#: Seconds that a server has to answer a probe, and between two probes.
_PATIENCE, _PROBE_EVERY = 5, 2


class Status(NamedTuple):
    state: Literal["loading", "ready", "down"]
    text: str


def in_background(function: Callable[..., object], *arguments: Any) -> threading.Thread:
    """On a thread that does not hold up the demo's end."""
    (thread := threading.Thread(target=function, args=arguments, daemon=True)).start()
    return thread


class Backend:
    def __init__(self) -> None:
        self._address, self._settings = "", {}
        #: None until `connect`.
        self.info: ModelInfo | None = None
        self._status, self._probed, self._probing = Status("loading", ""), 0.0, threading.Lock()
        self._started = time.time() - 1  # file times are coarser than the clock

    def connect(self, address: str, **settings: Any) -> None:
        """Takes the arguments of `Client`. A wrong address or key raises now."""
        self._address, self._settings = address, settings
        self._greet(6 * _PATIENCE)

    def client(self, timeout: float | None = None) -> Client:
        """A connection for one job. Closing it cancels the job, even if the server hangs."""
        return Client(self._address, **self._settings, timeout=timeout)

    def status(self) -> Status:
        """The last that is known, at once. Asking keeps it fresh."""
        if self.info is None:
            if (size := self._downloaded()) is None:
                return Status("loading", "Loading the model")
            return Status(
                "loading", f"Downloading the model, this once: {size / 1e6:,.0f} MB so far"
            )
        if time.monotonic() - self._probed > _PROBE_EVERY and not self._probing.locked():
            in_background(self.probe)
        return self._status

    def probe(self) -> bool:
        """Whether the server takes requests now."""
        with self._probing:
            try:
                self._greet(_PATIENCE)
            except BusyError as error:
                self._status = Status("down", str(error))
            except RequestError as error:
                self._status = Status("down", f"The server refuses the demo. {error}")
            except ServerError:
                self._status = Status("down", f"The server at {self._address} is not answering")
            self._probed = time.monotonic()
            return self._status.state == "ready"

    def _greet(self, timeout: float) -> None:
        with self.client(timeout) as client:
            info = client.info()
        self._status, self.info = Status("ready", f"Ready, on the {info.engine} engine"), info

    def _downloaded(self) -> int | None:
        """The bytes fetched since the start, or None if no download is under way.

        The hub's cache shows them whichever library does the fetching.
        """
        fresh: dict[Path, int] = {}
        for path in Path(constants.HF_HUB_CACHE).glob("models--*/blobs/*"):
            with suppress(FileNotFoundError):  # a file is renamed as it completes
                if (stat := path.stat()).st_mtime >= self._started:
                    fresh[path] = stat.st_size
        return sum(fresh.values()) if any(path.suffix == ".incomplete" for path in fresh) else None
