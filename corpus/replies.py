"""The JSON that a language model is asked for: finding it in a reply, and keeping it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from ..common.reasoning import THINK_CLOSE, THINK_OPEN
from .objects import CorpusError


@dataclass(frozen=True)
class Failure:
    #: "unparsed" if the model's reply was of no use, and "unanswered" if there was none.
    kind: Literal["unparsed", "unanswered"]
    cause: str


class Form(BaseModel):
    """A reply's fields, whose names are in lower case."""

    @classmethod
    def strict_schema(cls) -> dict[str, Any]:
        """In the subset of JSON Schema that OpenAI's strict mode takes."""
        fields = {
            name: {key: field[key] for key in ("type", "enum") if key in field}
            for name, field in cls.model_json_schema()["properties"].items()
        }
        return {
            "type": "object",
            "properties": fields,
            "required": list(fields),
            "additionalProperties": False,
        }

    @classmethod
    def from_reply(cls, text: str) -> Self:
        """From the last JSON object after any reasoning. Raises `ValueError` with the cause."""
        if text.lstrip().startswith(THINK_OPEN) or THINK_CLOSE in text.partition("{")[0]:
            text = text.partition(THINK_CLOSE)[2]
        found, end, decoder = None, 0, json.JSONDecoder(strict=False)
        while (start := text.find("{", end)) >= 0:
            try:
                found, end = decoder.raw_decode(text, start)
            except (ValueError, RecursionError):
                end = start + 1
        if found is None:
            raise ValueError("it holds no JSON object")
        try:
            return cls.model_validate({name.lower(): value for name, value in found.items()})
        except ValidationError as error:
            first = error.errors()[0]
            message = first["msg"].removeprefix("Value error, ")
            cause = message[0].lower() + message[1:]
            raise ValueError(": ".join([*map(str, first["loc"][:1]), cause])) from None


class ReplyCache:
    """Valid replies by their request's hash, in SQLite, so that several runs can share it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, json TEXT)")

    def get(self, key: str) -> str:
        """Empty if there is none."""
        row = self._connection.execute("SELECT json FROM replies WHERE key = ?", [key]).fetchone()
        return row[0] if row else ""

    def put(self, key: str, reply: Form) -> None:
        text = json.dumps(reply.model_dump())
        self._connection.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", [key, text])


@contextmanager
def open_cache(path: Path) -> Iterator[ReplyCache]:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as connection:
            # A read-only cache must fail before a reply is paid for.
            connection.execute("PRAGMA user_version = 1")
            yield ReplyCache(connection)
    except sqlite3.Error as error:
        raise CorpusError(f"Cannot use {path} as a cache ({error}); choose another.") from None
