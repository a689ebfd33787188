"""The page's way to the model, which may still be loading when the first visitor comes."""

import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants

from ..serve import Client, ModelInfo, ServerError


class Backend:
    """`client` and `info` wait for `connect`."""

    def __init__(self) -> None:
        self._connection: Future[tuple[Client, ModelInfo]] = Future()
        self._started = time.time() - 1  # file times are coarser than the clock

    def connect(self, client: Client) -> None:
        self._connection.set_result((client, client.info()))

    def close(self) -> None:
        """Release whoever still waits for a model that will not come."""
        if self.loading:
            self._connection.set_exception(ServerError("The model did not start."))

    @property
    def loading(self) -> bool:
        return not self._connection.done()

    @property
    def client(self) -> Client:
        return self._connection.result()[0]

    @property
    def info(self) -> ModelInfo:
        return self._connection.result()[1]

    def status(self) -> str:
        if not self.loading:
            return f"Ready, on the {self.info.engine} engine"
        if (size := self._downloaded()) is not None:
            return f"Downloading the model, this once: {size / 1e6:,.0f} MB so far"
        return "Loading the model"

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
