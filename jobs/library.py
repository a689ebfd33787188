"""A folder with its index, which `search` and `gallery` share. The decoder is never loaded."""

import hashlib
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from huggingface_hub import cached_assets_path

from ..model.checkpoint import locate, read_config
from ..model.fingerprint import tower_fingerprint
from ..serve.errors import RequestError, ServerError
from ..serve.messages import Setup
from ..serve.perception import Perception
from ..shapes import Cloud
from ..shapes.files.folders import find_shapes
from .index import Entry, Index
from .pipeline import Limits, Readers, each_file
from .progress import progress

_DAMAGED = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB
_T = TypeVar("_T")


class Library:
    def __init__(
        self, folder: Path, model: str | None, dtype: str, setup: Setup, limits: Limits
    ) -> None:
        self.folder, self.names, self.setup = folder, find_shapes(folder), setup
        self.model, self._limits = locate(model), limits
        self.config = read_config(self.model)
        if not self.config.tower_config.text_encoder:
            raise RequestError("This model has no embedding head, so it cannot index a folder.")
        self.perception = Perception(self.model, self.config, dtype)
        # A new release may sample a file differently.
        key = folder.resolve(), tower_fingerprint(self.model), dtype, setup.up, version("shapechat")
        name = hashlib.sha256(ascii(tuple(map(str, key))).encode()).hexdigest()[:24]
        self._path = cached_assets_path("shapechat", "indexes") / f"{name}.sqlite"
        self.readers = Readers(self.perception.loading(setup.up, setup.units), limits)
        #: The one thread that runs the models.
        self.encoder = ThreadPoolExecutor(1)

    def indexed(
        self, compute: Callable[[Cloud], Entry], use: Callable[[Index], _T], *, cards: bool = False
    ) -> _T:
        """Bring the index up to date, with `compute` for each new content, and then `use` it."""

        def attempt() -> _T:
            with closing(sqlite3.connect(self._path)) as connection:
                index = Index(connection, str(self.setup) if cards else None)
                try:
                    self._update(index, compute)
                finally:
                    connection.commit()
                return use(index)

        with FileLock(self._path.with_suffix(".lock")):
            try:
                try:
                    return attempt()
                except sqlite3.DatabaseError as error:
                    if error.sqlite_errorcode not in _DAMAGED:
                        raise
                self._path.unlink()
                return attempt()
            except sqlite3.DatabaseError as error:
                raise ServerError(f"The index {self._path} cannot be used: {error}.") from error

    def close(self) -> None:
        self.readers.close()
        self.encoder.shutdown(cancel_futures=True)

    def _update(self, index: Index, compute: Callable[[Cloud], Entry]) -> None:
        seconds = self._limits.time_limit
        needed = index.refresh(self.folder, self.names, seconds)
        files = each_file(
            self.folder,
            needed,
            self.readers,
            2 * self._limits.readers,
            lambda _, cloud: self.encoder.submit(compute, cloud),
            lambda _, digest: index.entry(digest),
        )
        for name, read, entry in progress(files, len(needed)):
            index.add(name, read, entry, seconds)
        index.finish()
