"""The OpenAI-compatible face of a `ChatService`, with health and metrics."""

import asyncio
import base64
import dataclasses
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial
from io import BytesIO
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from ..chat import ChatService
from ..errors import EXPECTED, NotFoundError, RequestError, StalledError, check_size, status_of
from ..messages import Delta, Observation, Reply
from .gate import Gate, Ticket
from .openai_request import ChatBody, EmbeddingsBody, FilePart, parse
from .sizes import parsed

MAX_BODY_BYTES = 256 * 2**20
_OBSERVED = [field.name for field in dataclasses.fields(Observation)]
_FIELDS = {"reasoning": "reasoning", "answer": "content"}


class _Call:
    """One HTTP call. A stream starts at its first event, so earlier errors keep their status."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._asgi, self._send, self._streaming = (scope, receive, send), send, False
        self.request = Request(scope, receive)

    async def event(self, data: Any) -> None:
        if not self._streaming:
            self._streaming = True
            headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        body = b"data: %b\n\n" % to_json(data)
        await self._send({"type": "http.response.body", "body": body, "more_body": True})

    async def finish(self, data: Any, status: int = 200, closes: bool = False) -> None:
        """Send the whole response, or a stream's last event if there is one."""
        if not self._streaming:
            headers = {"connection": "close"} if closes else None
            return await Response(to_json(data), status, headers, "application/json")(*self._asgi)
        if data is not None:
            await self.event(data)
        await self._send({"type": "http.response.body", "body": b"data: [DONE]\n\n"})


async def _body(request: Request, ticket: Ticket) -> bytes:
    check_size(int(request.headers.get("content-length", 0)), MAX_BODY_BYTES)
    body = BytesIO()
    try:
        async for piece in ticket.receive(request.stream(), MAX_BODY_BYTES):
            body.write(piece)
    except ClientDisconnect:
        raise asyncio.CancelledError from None
    return body.getvalue()


class _Endpoint:
    """Runs a handler behind the gate, and cancels it if the caller goes away."""

    def __init__(
        self, gate: Gate, handler: Callable[[bytes, _Call, Ticket], Awaitable[Any]]
    ) -> None:
        self._gate, self._handler = gate, handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = _Call(scope, receive, send)
        try:
            with self._gate.admit("http", call.request.headers.get("authorization", "")) as ticket:
                body = await _body(call.request, ticket)
                ticket.take_place()
                # With the body read, all that is left to receive is the disconnection.
                watch, cancel = asyncio.ensure_future(receive()), _canceller()
                watch.add_done_callback(cancel)
                try:
                    result = await self._handler(body, call, ticket)
                finally:
                    watch.remove_done_callback(cancel)
                    watch.cancel()
            await call.finish(result)
        except EXPECTED as error:
            status = status_of(error)
            kind = "invalid_request_error" if status.http < 429 else "server_error"
            details = {"message": str(error), "type": kind, "code": status.grpc.lower()}
            await call.finish({"error": details}, status.http, isinstance(error, StalledError))
        except asyncio.CancelledError:
            pass


def _canceller() -> Callable[[object], object]:
    task = asyncio.current_task()
    return lambda _: task and task.cancel()


class HttpApi:
    def __init__(self, service: ChatService, gate: Gate, origins: Sequence[str] = ()) -> None:
        """Pages from `origins` may call it from a browser."""
        self._service, self._gate, self._started = service, gate, int(time.time())
        self.app = Starlette(
            routes=[
                Route("/v1/chat/completions", _Endpoint(gate, self._chat), methods=["POST"]),
                Route("/v1/embeddings", _Endpoint(gate, self._embeddings), methods=["POST"]),
                Route("/v1/models", _Endpoint(gate, self._models), methods=["GET"]),
                Route("/v1/models/{name:path}", _Endpoint(gate, self._model), methods=["GET"]),
                Route("/health", self._health),
                Route("/metrics", self._metrics),
            ]
        )
        if origins:
            self.app.add_middleware(
                CORSMiddleware,
                allow_origins=origins,
                allow_methods=["GET", "POST"],
                allow_headers=["*"],
                allow_private_network=True,
            )

    async def _chat(self, raw: bytes, call: _Call, ticket: Ticket) -> Any:
        body = await parsed(partial(parse, ChatBody), raw)
        name, created = self._service.info.name, int(time.time())
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": created, "model": name}
        chunk, role = head | {"object": "chat.completion.chunk"}, {"role": "assistant"}
        request = await parsed(lambda _: body.request(), raw)
        async with aclosing(self._service.stream(*request)) as events:
            async for event in events:
                ticket.observe(event)
                if isinstance(event, Reply):
                    break
                if body.stream:
                    await ticket.send(call.event(chunk | _choice(delta=role | _delta(event))))
                    role = {}
            else:
                raise AssertionError("a stream ends with its reply")
        fields = dataclasses.asdict(event)
        usage = fields["usage"] | {"total_tokens": sum(fields["usage"].values())}
        ending = {key: fields[key] for key in ("finish_reason", *_OBSERVED)}
        if not body.stream:
            message = role | {field: fields[part] for part, field in _FIELDS.items()}
            return (
                head
                | {"object": "chat.completion", "usage": usage}
                | _choice(message=message, **ending)
            )
        await ticket.send(call.event(chunk | _choice(delta=role, **ending)))
        wanted = body.stream_options and body.stream_options.include_usage
        return chunk | {"choices": [], "usage": usage} if wanted else None

    async def _embeddings(self, raw: bytes, call: _Call, ticket: Ticket) -> Any:
        body = await parsed(partial(parse, EmbeddingsBody), raw)
        if body.dimensions not in (None, width := self._service.info.embedding_width):
            raise RequestError(f"This model's embeddings have {width} dimensions.")
        items = [body.input] if isinstance(body.input, str) else body.input
        files = [item.file for item in items if isinstance(item, FilePart)]
        shapes = await parsed(lambda _: [(file.upload(), body.up) for file in files], raw)
        vectors = await self._service.embed(shapes, [i for i in items if isinstance(i, str)])
        places = sorted(range(len(items)), key=lambda index: isinstance(items[index], str))
        data = [
            {
                "object": "embedding",
                "index": index,
                "embedding": vector.tolist()
                if body.encoding_format != "base64"
                else base64.b64encode(vector.astype("<f4").tobytes()).decode(),
            }
            for index, vector in sorted(zip(places, vectors, strict=True))
        ]
        # The decoder, whose tokens usage counts, takes no part.
        usage = {"prompt_tokens": 0, "total_tokens": 0}
        return {"object": "list", "data": data, "model": self._service.info.name, "usage": usage}

    async def _models(self, raw: bytes, call: _Call, ticket: Ticket) -> Any:
        return {"object": "list", "data": [self._card()]}

    async def _model(self, raw: bytes, call: _Call, ticket: Ticket) -> Any:
        if call.request.path_params["name"] not in (self._service.info.name, "shapechat"):
            raise NotFoundError(f"This server's one model is {self._service.info.name}.")
        return self._card()

    def _card(self) -> dict[str, Any]:
        name = self._service.info.name
        return {"id": name, "object": "model", "created": self._started, "owned_by": "shapechat"}

    async def _health(self, request: Request) -> Response:
        if trouble := self._service.trouble:
            return JSONResponse({"serving": False, "cause": trouble}, 503)
        return JSONResponse({"serving": True})

    async def _metrics(self, request: Request) -> Response:
        # Not queued, since a full queue is when the metrics matter most.
        if not self._gate.allows(request.headers.get("authorization", "")):
            return Response(status_code=401)
        return Response(generate_latest(self._gate.registry), media_type=CONTENT_TYPE_LATEST)


def _delta(delta: Delta) -> dict[str, str]:
    return {_FIELDS[delta.part]: delta.text}


def _choice(**fields: Any) -> dict[str, Any]:
    return {"choices": [{"index": 0, "finish_reason": None} | fields]}
