"""Many questions to an OpenAI-compatible endpoint: concurrent, paced, validated and cached.

The `openai` client does the retrying, with back-off and `Retry-After`.
"""

import asyncio
import hashlib
import json
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai

from ..common.reasoning import THINK_CLOSE, THINK_OPEN
from .replies import Failure, Form, ReplyCache, open_cache

Messages = list[dict[str, Any]]
_Tag = TypeVar("_Tag")
_Form = TypeVar("_Form", bound=Form)

#: A reply that is not valid is sent back once, with what is wrong with it.
_ATTEMPTS = 2
_MOST_UNANSWERED_IN_A_ROW = 8
#: In seconds: the longest `Retry-After` that the client waits for.
_LONGEST_WAIT = 120
#: Settings that some endpoints refuse, and the words by which their refusals name them.
_OPTIONAL = {
    "response_format": ("response_format", "json_schema"),
    "temperature": ("temperature",),
    "max_tokens": ("max_completion_tokens",),
}


class EndpointError(ValueError):
    """There is no use in asking any more. The message is one plain sentence."""


@dataclass(eq=False)
class Endpoint:
    #: Such as http://127.0.0.1:8000/v1.
    url: str
    model: str
    #: The SQLite file that holds the replies.
    cache: Path
    key: str | None = field(default=None, repr=False)
    concurrency: int = 4
    #: The most requests a minute, retries included.
    per_minute: float | None = None
    timeout: float = 120
    retries: int = 5
    reply_tokens: int = 1024
    #: So far: "requests" sent, replies found "cached", and "tokens" that the endpoint counted.
    usage: Counter[str] = field(default_factory=Counter, init=False)

    def __post_init__(self) -> None:
        try:
            address = urlsplit(self.url)
            valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            valid = False
        if not valid or not self.url.isprintable():
            raise EndpointError("The endpoint must be a URL, such as http://127.0.0.1:8000/v1.")
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise EndpointError("The endpoint's key holds characters that a key cannot have.")
        self.url = self.url.rstrip("/").removesuffix("/chat/completions")
        self._refused: set[str] = set()
        self._next_request, self._unanswered, self._reached = 0.0, 0, False

    def ask_all(
        self,
        requests: Iterable[tuple[_Tag, Messages]],
        form: type[_Form],
        receive: Callable[[_Tag, _Form | Failure], None],
    ) -> None:
        """Hand each request's tag and outcome to `receive` as it arrives."""
        waiting = iter(requests)

        async def work(client: openai.AsyncOpenAI, cache: ReplyCache) -> None:
            for tag, messages in waiting:
                receive(tag, await self._ask(client, cache, messages, form))

        async def run(cache: ReplyCache) -> None:
            hooks = {"request": [self._pace], "response": [self._heed]}
            client = openai.AsyncOpenAI(
                base_url=self.url,
                # Given none, the client would send OPENAI_API_KEY to whatever server this is.
                api_key=self.key or "none",
                timeout=self.timeout,
                max_retries=self.retries,
                http_client=openai.DefaultAsyncHttpxClient(event_hooks=hooks),
            )
            async with client, asyncio.TaskGroup() as workers:
                for _ in range(self.concurrency):
                    workers.create_task(work(client, cache))

        with open_cache(self.cache) as cache:
            try:
                asyncio.run(run(cache))
            except ExceptionGroup as group:
                raise group.exceptions[0] from None

    async def _ask(
        self, client: openai.AsyncOpenAI, cache: ReplyCache, messages: Messages, form: type[_Form]
    ) -> _Form | Failure:
        schema = form.strict_schema()
        key = hashlib.sha256(json.dumps([self.url, self.model, messages, schema]).encode())
        with suppress(ValueError):
            reply = form.from_reply(cache.get(key.hexdigest()))
            self.usage["cached"] += 1
            return reply
        cause = ""
        for _ in range(_ATTEMPTS):
            try:
                text, cut_short = _content(await self._complete(client, messages, schema))
            except (openai.APIError, json.JSONDecodeError, UnicodeError) as error:
                return self._give_up(error)
            self._unanswered = 0
            try:
                reply = form.from_reply(text)
            except ValueError as error:
                if cut_short:
                    return self._cut_short(text)
                cause = str(error)
                complaint = f"That reply cannot be used ({cause}). Send only the JSON object."
                shown = text.encode(errors="replace").decode() or "..."
                messages = [*messages, say("assistant", shown), say("user", complaint)]
            else:
                cache.put(key.hexdigest(), reply)
                return reply
        return Failure("unparsed", cause)

    async def _complete(
        self, client: openai.AsyncOpenAI, messages: Any, schema: dict[str, Any]
    ) -> Any:
        """A setting that the endpoint refuses is left out from then on."""
        shape = {"name": "reply", "strict": True, "schema": schema}
        settings: dict[str, Any] = {
            "response_format": {"type": "json_schema", "json_schema": shape},
            "temperature": 0,
            "max_tokens": self.reply_tokens,
        }
        while True:
            sent = {name: value for name, value in settings.items() if name not in self._refused}
            if "max_tokens" not in sent:
                sent["max_completion_tokens"] = self.reply_tokens
            try:
                completion = await client.chat.completions.create(
                    model=self.model, messages=messages, **sent
                )
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                named = {n for n, words in _OPTIONAL.items() if any(w in str(error) for w in words)}
                if not named & sent.keys():
                    raise
                self._refused |= named
            else:
                tokens = getattr(getattr(completion, "usage", None), "total_tokens", None)
                self.usage["tokens"] += tokens if isinstance(tokens, int) else 0
                return completion

    def _cut_short(self, text: str) -> Failure:
        """Asking again would cost as much, and end at the same place."""
        cause = f"it was cut short at {self.reply_tokens} tokens"
        if "{" not in text or (THINK_OPEN in text and THINK_CLOSE not in text):
            raise EndpointError(
                f"Stopped, as a reply was still reasoning when {cause}; raise --reply-tokens."
            )
        return Failure("unparsed", cause)

    def _give_up(self, error: Exception) -> Failure:
        """The failure of one request, unless it shows that the rest would fail too."""
        # These statuses fault one request, and say nothing about the server.
        self._unanswered += getattr(error, "status_code", None) not in (400, 413, 422)
        hopeless = self._unanswered >= _MOST_UNANSWERED_IN_A_ROW
        if isinstance(error, openai.APITimeoutError):
            cause = f"the endpoint gave no reply within {self.timeout:g} seconds"
        elif isinstance(error, openai.APIConnectionError):
            cause = "the endpoint cannot be reached"
            hopeless |= not self._reached
        elif isinstance(error, openai.APIStatusError):
            cause = f"the endpoint answered with status {error.status_code}{self._detail(error)}"
            hopeless |= error.status_code in (401, 402, 403, 404, 405)
            hopeless |= error.code == "insufficient_quota"
            hopeless |= _retry_after(error.response) > _LONGEST_WAIT
            cause += {401: ", so check the key", 404: ", so check the URL and the model"}.get(
                error.status_code, ""
            )
        else:
            cause = "the endpoint's reply is not JSON"
        if hopeless:
            raise EndpointError(f"Stopped, as {cause}; the replies so far are kept.") from None
        return Failure("unanswered", cause)

    def _detail(self, error: openai.APIStatusError) -> str:
        body = error.body
        text = str(body.get("message", body) if isinstance(body, dict) else body or "")
        text = text.replace(self.key, "...") if self.key else text
        text = "".join(filter(str.isprintable, " ".join(text.split())))[:200].rstrip(".")
        return f" ({text})" if text else ""

    async def _pace(self, _request: Any) -> None:
        while (wait := self._next_request - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self._next_request = time.monotonic() + (60 / self.per_minute if self.per_minute else 0)
        self.usage["requests"] += 1

    async def _heed(self, response: Any) -> None:
        """One request's `Retry-After` holds back all the others too."""
        self._reached = True
        if 0 < (wait := _retry_after(response)) <= _LONGEST_WAIT:
            self._next_request = max(self._next_request, time.monotonic() + wait)


def say(role: str, content: Any) -> dict[str, Any]:
    return {"role": role, "content": content}


def _retry_after(response: Any) -> float:
    try:
        return float(response.headers["retry-after"]) if response.is_error else 0
    except (KeyError, ValueError):
        return 0


def _content(completion: Any) -> tuple[str, bool]:
    """The text, and whether it was cut short. The client does not check what a server sends."""
    try:
        choice = completion.choices[0]
        return str(choice.message.content or ""), choice.finish_reason == "length"
    except (AttributeError, IndexError, KeyError, TypeError):
        return "", False
