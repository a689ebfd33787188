"""A folder's embeddings and gallery cards, in an SQLite file that can always be made again."""

import json
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..common.jsonl import Row
from ..shapes.files.versions import Version
from ..shapes.isolated import Reading

# Names are held as JSON, since a file's name need not be valid Unicode.
_TABLES = """
CREATE TABLE IF NOT EXISTS files (
    name TEXT PRIMARY KEY, version TEXT, digest TEXT, error TEXT, time_limit REAL
);
CREATE TABLE IF NOT EXISTS vectors (digest TEXT PRIMARY KEY, vector BLOB);
CREATE TABLE IF NOT EXISTS cards (digest TEXT PRIMARY KEY, setup TEXT, card TEXT, thumbnail BLOB);
"""
_COMMIT_SECONDS = 2


class Entry(NamedTuple):
    """What is kept about one content. A search computes only the embedding."""

    vector: np.ndarray
    card: Row | None = None
    thumbnail: bytes = b""


class Index:
    def __init__(self, connection: sqlite3.Connection, setup: str | None) -> None:
        """With a `setup`, a file is up to date only if it has a card made with those settings."""
        self._db, self._setup, self._committed = connection, setup, time.monotonic()
        self._db.executescript(_TABLES)

    def refresh(self, folder: Path, names: list[str], time_limit: float) -> list[str]:
        """Forget the files that have gone or changed, and give the names that need reading.

        A file that could not be read gets another try under a new time limit.
        """
        needed = set(names)
        rows = self._db.execute(
            "SELECT name, version, error, time_limit, setup "
            "FROM files LEFT JOIN cards USING (digest)"
        )
        stale = []
        for key, version, error, limit, setup in rows:
            name = json.loads(key)
            if (
                name in needed
                and (self._setup in (None, setup) if error is None else limit == time_limit)
                and Version(json.loads(version)).is_current(folder / name)
            ):
                needed.remove(name)
            else:
                stale.append((key,))
        self._db.executemany("DELETE FROM files WHERE name = ?", stale)
        return sorted(needed)

    def entry(self, digest: str) -> Entry | None:
        row = self._db.execute(
            "SELECT vector, card, thumbnail, setup "
            "FROM vectors LEFT JOIN cards USING (digest) WHERE digest = ?",
            [digest],
        ).fetchone()
        if row is None or self._setup not in (None, row[3]):
            return None
        vector = np.frombuffer(row[0], np.float32)
        return Entry(vector, json.loads(row[1]), row[2]) if self._setup else Entry(vector)

    def add(self, name: str, read: Reading, entry: Entry | None, time_limit: float) -> None:
        row = json.dumps(name), json.dumps(read.version), read.digest, read.error, time_limit
        self._db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", row)
        if entry:
            vector = read.digest, entry.vector.tobytes()
            self._db.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vector)
        if entry and entry.card:
            card = read.digest, self._setup, json.dumps(entry.card), entry.thumbnail
            self._db.execute("INSERT OR REPLACE INTO cards VALUES (?, ?, ?, ?)", card)
        # A job that is killed keeps most of what it has done.
        if time.monotonic() - self._committed > _COMMIT_SECONDS:
            self._db.commit()
            self._committed = time.monotonic()

    def finish(self) -> None:
        """Only now do unused entries go, so that a moved file has found its own."""
        for table in "vectors", "cards":
            self._db.execute(f"DELETE FROM {table} WHERE digest NOT IN (SELECT digest FROM files)")
        self._db.commit()

    def digests(self) -> dict[str, str]:
        """Of the readable files, in the order of their names."""
        return self._by_name("SELECT name, digest FROM files WHERE error ISNULL")

    def errors(self) -> dict[str, str]:
        return self._by_name("SELECT name, error FROM files WHERE error NOTNULL")

    def scores(self, query: np.ndarray) -> Iterator[tuple[str, float]]:
        rows = self._db.execute("SELECT name, vector FROM files JOIN vectors USING (digest)")
        for key, vector in rows:
            yield json.loads(key), float(np.frombuffer(vector, np.float32) @ query)

    def _by_name(self, query: str) -> dict[str, str]:
        return dict(sorted((json.loads(key), value) for key, value in self._db.execute(query)))
