"""Ranking a folder's shapes against words or another shape. The decoder is never loaded."""

import hashlib
import heapq
import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock
from huggingface_hub import cached_assets_path

from ..model.checkpoint import locate, read_config
from ..model.fingerprint import tower_fingerprint
from ..serve.errors import RequestError, ServerError
from ..serve.perception import MAX_TEXT_CHARACTERS, Perception
from ..shapes import Cloud, ShapeError
from ..shapes.files.folders import find_shapes
from .index import Index
from .pipeline import Limits, Readers, each_file
from .progress import progress

_DAMAGED = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB


class Match(NamedTuple):
    file: str
    #: The cosine of the two embeddings.
    score: float


class Found(NamedTuple):
    matches: list[Match]
    #: Why each file that is left out could not be read.
    errors: dict[str, str]


def search_folder(
    folder: Path, query: str | Path, top: int, model: str | None, up: str | None, limits: Limits
) -> Found:
    """The best `top` files, after bringing the folder's index up to date."""
    if top < 1:
        raise RequestError("top must be at least 1.")
    with closing(_Search(folder, model, up, limits)) as search:
        vector = search.embed(query)
        with FileLock(search.path.with_suffix(".lock")):
            try:
                try:
                    return search.rank(vector, top)
                except sqlite3.DatabaseError as error:
                    if error.sqlite_errorcode not in _DAMAGED:
                        raise
                search.path.unlink()
                return search.rank(vector, top)
            except sqlite3.DatabaseError as error:
                raise ServerError(f"The index {search.path} cannot be used: {error}.") from error


class _Search:
    def __init__(self, folder: Path, model: str | None, up: str | None, limits: Limits) -> None:
        self._folder, self._names, self._limits = folder, find_shapes(folder), limits
        model_folder = locate(model)
        config = read_config(model_folder)
        if not config.tower_config.text_encoder:
            raise RequestError("This model has no embedding head, so it cannot search.")
        self._perception = Perception(model_folder, config)
        # A new release may sample a file differently.
        key = str(folder.resolve()), tower_fingerprint(model_folder), up, version("shapechat")
        name = hashlib.sha256(ascii(key).encode()).hexdigest()[:24]
        self.path = cached_assets_path("shapechat", "indexes") / f"{name}.sqlite"
        self._readers = Readers(self._perception.loading(up), limits)
        self._encoder = ThreadPoolExecutor(1)

    def embed(self, query: str | Path) -> np.ndarray:
        if isinstance(query, Path):
            read = self._readers.submit(query).result()
            if read.cloud is None:
                raise ShapeError(read.error)
            return np.frombuffer(self._start("", read.cloud).result(), np.float32)
        text = query.encode(errors="replace").decode()
        if not 0 < len(text.strip()) <= MAX_TEXT_CHARACTERS:
            raise RequestError(f"The query must have 1 to {MAX_TEXT_CHARACTERS} characters.")
        return self._encoder.submit(self._perception.embed_texts, [text]).result()[0].numpy()

    def rank(self, query: np.ndarray, top: int) -> Found:
        seconds = self._limits.time_limit
        with closing(sqlite3.connect(self.path)) as connection:
            index = Index(connection)
            needed = index.refresh(self._folder, self._names, seconds)
            files = each_file(
                self._folder,
                needed,
                self._readers,
                2 * self._limits.readers,
                self._start,
                lambda _, digest: index.vector(digest),
            )
            for name, read, vector in progress(files, len(needed)):
                index.add(name, read, vector, seconds)
            index.finish()
            matches = map(Match._make, index.scores(query))
            return Found(
                heapq.nsmallest(top, matches, lambda m: (-m.score, m.file)), index.errors()
            )

    def close(self) -> None:
        self._readers.close()
        self._encoder.shutdown(cancel_futures=True)

    def _start(self, _: str, cloud: Cloud) -> Future[bytes]:
        return self._encoder.submit(lambda: self._perception.embed_shape(cloud).numpy().tobytes())
