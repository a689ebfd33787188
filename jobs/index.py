"""A folder's embeddings, in an SQLite file that can always be made again."""

import json
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..shapes.files.versions import Version
from ..shapes.isolated import Reading

# Names are held as JSON, since a file's name need not be valid Unicode.
_TABLES = """
CREATE TABLE IF NOT EXISTS files (
    name TEXT PRIMARY KEY, version TEXT, digest TEXT, error TEXT, time_limit REAL
);
CREATE TABLE IF NOT EXISTS vectors (digest TEXT PRIMARY KEY, vector BLOB);
"""
_COMMIT_SECONDS = 2


class Index:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db, self._committed = connection, time.monotonic()
        self._db.executescript(_TABLES)

    def refresh(self, folder: Path, names: list[str], time_limit: float) -> list[str]:
        """Forget the files that have gone or changed, and give the names that need reading.

        A file that could not be read gets another try under a new time limit.
        """
        needed = set(names)
        rows = self._db.execute("SELECT name, version, error, time_limit FROM files")
        stale = []
        for key, version, error, limit in rows:
            name = json.loads(key)
            if (
                name in needed
                and (error is None or limit == time_limit)
                and Version(json.loads(version)).is_current(folder / name)
            ):
                needed.remove(name)
            else:
                stale.append((key,))
        self._db.executemany("DELETE FROM files WHERE name = ?", stale)
        return sorted(needed)

    def vector(self, digest: str) -> bytes | None:
        row = self._db.execute("SELECT vector FROM vectors WHERE digest = ?", [digest]).fetchone()
        return row and row[0]

    def add(self, name: str, read: Reading, vector: bytes | None, time_limit: float) -> None:
        row = json.dumps(name), json.dumps(read.version), read.digest, read.error, time_limit
        self._db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", row)
        if vector is not None:
            self._db.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [read.digest, vector])
        # An interrupted search keeps what it has done.
        if time.monotonic() - self._committed > _COMMIT_SECONDS:
            self._db.commit()
            self._committed = time.monotonic()

    def finish(self) -> None:
        """Only now do unused vectors go, so that a moved file has found its own."""
        self._db.execute("DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM files)")
        self._db.commit()

    def errors(self) -> dict[str, str]:
        rows = self._db.execute("SELECT name, error FROM files WHERE error NOTNULL ORDER BY name")
        return {json.loads(key): error for key, error in rows}

    def scores(self, query: np.ndarray) -> Iterator[tuple[str, float]]:
        rows = self._db.execute("SELECT name, vector FROM files JOIN vectors USING (digest)")
        for key, vector in rows:
            yield json.loads(key), float(np.frombuffer(vector, np.float32) @ query)
