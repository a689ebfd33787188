"""Ranking a folder's shapes against words or another shape."""

import heapq
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..serve.errors import RequestError
from ..serve.messages import MAX_TEXT_CHARACTERS
from ..shapes import Cloud, ShapeError
from .index import Entry, Index
from .library import Library


class Match(NamedTuple):
    file: str
    #: The cosine of the two embeddings.
    score: float


class Found(NamedTuple):
    matches: list[Match]
    #: Why each file that is left out could not be read.
    errors: dict[str, str]


def search_folder(library: Library, query: str | Path, top: int) -> Found:
    """The best `top` files, after bringing the folder's index up to date."""
    if top < 1:
        raise RequestError("top must be at least 1.")
    vector = library.encoder.submit(_embed, library, query).result()

    def embed(cloud: Cloud) -> Entry:
        return Entry(library.perception.embed_shape(cloud).numpy())

    def rank(index: Index) -> Found:
        matches = map(Match._make, index.scores(vector))
        return Found(heapq.nsmallest(top, matches, lambda m: (-m.score, m.file)), index.errors())

    return library.indexed(embed, rank)


def _embed(library: Library, query: str | Path) -> np.ndarray:
    if isinstance(query, Path):
        read = library.readers.submit(query).result()
        if read.cloud is None:
            raise ShapeError(read.error)
        return library.perception.embed_shape(read.cloud).numpy()
    text = query.encode(errors="replace").decode()
    if not 0 < len(text.strip()) <= MAX_TEXT_CHARACTERS:
        raise RequestError(f"The query must have 1 to {MAX_TEXT_CHARACTERS} characters.")
    return library.perception.embed_texts([text])[0].numpy()
