"""The gRPC face of a `ChatService`."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any

import grpc

from ..shapes import ShapeError
from . import shapechat_pb2 as pb
from .chat import ChatService
from .messages import RequestError, ServerError
from .shapechat_pb2_grpc import ShapeChatServicer, add_ShapeChatServicer_to_server
from .wire import MAX_MESSAGE_BYTES, read_request, write_event

_HOST = "127.0.0.1"
_DRAIN_SECONDS = 30
_log = logging.getLogger(__name__)


class _Servicer(ShapeChatServicer):
    def __init__(self, service: ChatService) -> None:
        self._service = service

    async def Chat(self, request: pb.ChatRequest, context: Any) -> AsyncIterator[pb.ChatEvent]:  # pyright: ignore[reportIncompatibleMethodOverride]
        try:
            async with aclosing(self._service.stream(*read_request(request))) as events:
                async for event in events:
                    yield write_event(event)
        except (RequestError, ShapeError) as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except Exception:
            _log.exception("A request failed")
            await context.abort(grpc.StatusCode.INTERNAL, "The server failed; its log says why.")


@asynccontextmanager
async def serving(service: ChatService, port: int) -> AsyncIterator[str]:
    """Serve on loopback, and give the address. Port 0 takes a free one. Leaving drains."""
    server = grpc.aio.server(
        # With port reuse, a second server would silently take half of the first one's calls.
        options=[("grpc.max_receive_message_length", MAX_MESSAGE_BYTES), ("grpc.so_reuseport", 0)]
    )
    add_ShapeChatServicer_to_server(_Servicer(service), server)
    try:
        port = server.add_insecure_port(f"{_HOST}:{port}")
    except RuntimeError as error:
        raise ServerError(f"Port {port} is already in use, or may not be opened.") from error
    await server.start()
    try:
        yield f"{_HOST}:{port}"
    finally:
        await server.stop(_DRAIN_SECONDS)


@contextmanager
def serving_in_background(service: ChatService, port: int = 0) -> Iterator[str]:
    """`serving` on a thread of its own, for programs that are not asynchronous."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="shapechat-server", daemon=True)
    thread.start()
    manager = serving(service, port)
    try:
        address = asyncio.run_coroutine_threadsafe(manager.__aenter__(), loop).result()
        try:
            yield address
        finally:
            asyncio.run_coroutine_threadsafe(manager.__aexit__(None, None, None), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
