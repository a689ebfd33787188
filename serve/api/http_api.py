"""The OpenAI-compatible face of a `ChatService`, with health and metrics."""

import asyncio
import base64
import dataclasses
import json
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from ..chat import ChatService
from ..errors import EXPECTED, status_of
from ..messages import Delta, Observation, Reply
from .gate import Gate, Ticket
from .openai_request import ChatBody, EmbeddingsBody, FilePart, parse

MAX_BODY_BYTES = 256 * 2**20
_OBSERVED = [field.name for field in dataclasses.fields(Observation)]
_FIELDS = {"reasoning": "reasoning", "answer": "content"}


class _Call:
    """One HTTP call. A stream starts at its first event, so earlier errors keep their status."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._asgi, self._send, self._streaming = (scope, receive, send), send, False

    async def event(self, data: Any) -> None:
        if not self._streaming:
            self._streaming = True
            headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        body = f"data: {json.dumps(data)}\n\n".encode()
        await self._send({"type": "http.response.body", "body": body, "more_body": True})

    async def finish(self, data: Any, status: int = 200) -> None:
        """Send the whole response, or a stream's last event if there is one."""
        if not self._streaming:
            return await Response(json.dumps(data), status, None, "application/json")(*self._asgi)
        if data is not None:
            await self.event(data)
        await self._send({"type": "http.response.body", "body": b"data: [DONE]\n\n"})


async def _body(request: Request, ticket: Ticket) -> bytes:
    pieces = []
    try:
        async for piece in request.stream():
            ticket.hold(len(piece), MAX_BODY_BYTES)
            pieces.append(piece)
    except ClientDisconnect:
        raise asyncio.CancelledError from None
    return b"".join(pieces)


class _Endpoint:
    """Runs a handler behind the gate, and cancels it if the caller goes away."""

    def __init__(
        self, gate: Gate, handler: Callable[[bytes, _Call, Ticket], Awaitable[Any]]
    ) -> None:
        self._gate, self._handler = gate, handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, call = Request(scope, receive), _Call(scope, receive, send)
        try:
            with self._gate.admit("http", request.headers.get("authorization", "")) as ticket:
                work = asyncio.ensure_future(
                    self._handler(await _body(request, ticket), call, ticket)
                )
                # With the body read, all that is left to receive is the disconnection.
                watch = asyncio.ensure_future(receive())
                watch.add_done_callback(lambda _: work.cancel())
                try:
                    result = await work
                finally:
                    watch.cancel()
            await call.finish(result)
        except EXPECTED as error:
            status = status_of(error)
            kind = "invalid_request_error" if status.http < 429 else "server_error"
            details = {"message": str(error), "type": kind, "code": status.grpc.lower()}
            await call.finish({"error": details}, status.http)
        except asyncio.CancelledError:
            pass


class HttpApi:
    def __init__(self, service: ChatService, gate: Gate) -> None:
        self._service, self._gate, self._started = service, gate, int(time.time())
        self.app = Starlette(
            routes=[
                Route("/v1/chat/completions", _Endpoint(gate, self._chat), methods=["POST"]),
                Route("/v1/embeddings", _Endpoint(gate, self._embeddings), methods=["POST"]),
                Route("/v1/models", _Endpoint(gate, self._models), methods=["GET"]),
                Route("/health", self._health),
                Route("/metrics", self._metrics),
            ]
        )

    async def _chat(self, raw: bytes, call: _Call, ticket: Ticket) -> Any:
        body = await asyncio.to_thread(parse, ChatBody, raw)
        name, created = self._service.info.name, int(time.time())
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": created, "model": name}
        chunk, role = head | {"object": "chat.completion.chunk"}, {"role": "assistant"}
        async with aclosing(self._service.stream(*await asyncio.to_thread(body.request))) as events:
            async for event in events:
                ticket.observe(event)
                if isinstance(event, Reply):
                    break
                if body.stream:
                    await call.event(chunk | _choice(delta=role | _delta(event)))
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
        await call.event(chunk | _choice(delta=role, **ending))
        wanted = body.stream_options and body.stream_options.include_usage
        return chunk | {"choices": [], "usage": usage} if wanted else None

    async def _embeddings(self, raw: bytes, call: _Call, ticket: Ticket) -> Any:
        body = await asyncio.to_thread(parse, EmbeddingsBody, raw)
        items = [body.input] if isinstance(body.input, str) else body.input
        files = [item.file for item in items if isinstance(item, FilePart)]
        shapes = await asyncio.to_thread(lambda: [(file.upload(), body.up) for file in files])
        vectors = await self._service.embed(shapes, [i for i in items if isinstance(i, str)])
        places = sorted(range(len(items)), key=lambda index: isinstance(items[index], str))
        data = [
            {
                "object": "embedding",
                "index": index,
                "embedding": vector.tolist()
                if body.encoding_format == "float"
                else base64.b64encode(vector.astype("<f4").tobytes()).decode(),
            }
            for index, vector in sorted(zip(places, vectors, strict=True))
        ]
        # The decoder, whose tokens usage counts, takes no part.
        usage = {"prompt_tokens": 0, "total_tokens": 0}
        return {"object": "list", "data": data, "model": self._service.info.name, "usage": usage}

    async def _models(self, raw: bytes, call: _Call, ticket: Ticket) -> Any:
        model = {"id": self._service.info.name, "object": "model", "created": self._started}
        return {"object": "list", "data": [model | {"owned_by": "shapechat"}]}

    async def _health(self, request: Request) -> Response:
        alive = self._service.engine.alive
        return JSONResponse({"serving": alive}, 200 if alive else 503)

    async def _metrics(self, request: Request) -> Response:
        # Not queued, since a full queue is when the metrics matter most.
        if not self._gate.allows(request.headers.get("authorization", "")):
            return Response(status_code=401)
        return Response(generate_latest(self._gate.registry), media_type=CONTENT_TYPE_LATEST)


def _delta(delta: Delta) -> dict[str, str]:
    return {_FIELDS[delta.part]: delta.text}


def _choice(**fields: Any) -> dict[str, Any]:
    return {"choices": [{"index": 0, "finish_reason": None} | fields]}
