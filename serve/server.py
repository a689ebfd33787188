"""Opening the ports, and closing them without dropping a call."""

import asyncio
import ipaddress
import logging
import re
import socket
import ssl
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import grpc
import uvicorn
from anyio.from_thread import start_blocking_portal
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from .api.connections import impatient_protocol
from .api.gate import Gate
from .api.grpc_api import SERVICE, GrpcApi
from .api.http_api import HttpApi
from .chat import ChatService
from .errors import ServerError
from .wire import MAX_MESSAGE_BYTES

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServerSettings:
    host: str = "127.0.0.1"
    #: 0 takes a free port.
    grpc_port: int = 0
    #: None serves no HTTP.
    http_port: int | None = None
    api_key: str | None = None
    allow_anonymous: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    #: Calls running or queued, past which the server refuses more.
    max_pending: int = 256
    #: How long calls get to finish once the server is told to stop.
    drain_seconds: int = 30
    #: How long a caller may keep the server waiting, to send or to read.
    patience: float = 30
    #: How long each step of decoding, drawing or measuring a file may take.
    time_limit: float = 120
    #: The web pages that may call the HTTP port, such as https://example.com.
    allow_origin: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in "max_pending", "drain_seconds", "patience", "time_limit":
            if not 0 < getattr(self, name) <= 1_000_000:
                raise ServerError(f"{name} must be above 0 and at most 1000000.")
        for origin in self.allow_origin:
            if not re.fullmatch(r"\*|[a-z][a-z\d+.-]*://[^/\sA-Z*]+", origin):
                raise ServerError(f"{origin} is not an origin, such as https://example.com.")
        try:
            address = ipaddress.ip_address(self.host)
        except ValueError:
            raise ServerError(f"The host must be an IP address, not {self.host}.") from None
        if not (address.is_loopback or self.api_key or self.allow_anonymous):
            raise ServerError(
                f"Other machines can reach {self.host}; set SHAPECHAT_API_KEY or --allow-anonymous."
            )
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ServerError("TLS needs both a certificate and a key.")
        if self.tls_cert:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.tls_cert, self.tls_key)
            except OSError:
                raise ServerError(
                    f"{self.tls_cert} and {self.tls_key} are not a PEM certificate and its key."
                ) from None

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"


class Addresses(NamedTuple):
    grpc: str
    http: str | None


@contextmanager
def _opening(port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise ServerError(f"Port {port} is already in use, or may not be opened.") from error


class _Ports:
    def __init__(self, service: ChatService, gate: Gate) -> None:
        self._service, self._gate = service, gate
        self._stopping = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    async def drain(self) -> None:
        self._stopping.set()
        await asyncio.gather(*self._tasks)

    async def open_grpc(self, settings: ServerSettings) -> str:
        server = grpc.aio.server(
            # With port reuse, a second server would silently take half of the first one's calls.
            options=[
                ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
                ("grpc.so_reuseport", 0),
                ("grpc.server_handshake_timeout_ms", int(settings.patience * 1000)),
            ]
        )
        checks = health.aio.HealthServicer()  # pyright: ignore[reportAttributeAccessIssue]
        server.add_generic_rpc_handlers([GrpcApi(self._service, self._gate).handler])
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        reflection.enable_server_reflection(
            [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        address = settings.address(settings.grpc_port)
        with _opening(settings.grpc_port):
            if settings.tls_cert and settings.tls_key:
                pair = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
                port = server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
            else:
                port = server.add_insecure_port(address)
        await checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
        await server.start()

        async def watch() -> None:
            known = None
            while not self._stopping.is_set():
                if (trouble := self._service.trouble) != known:
                    _log.warning("%s", trouble or "The server is healthy again.")
                    known, status = trouble, "NOT_SERVING" if trouble else "SERVING"
                    for name in "", SERVICE.full_name:
                        await checks.set(name, getattr(health_pb2.HealthCheckResponse, status))
                await asyncio.sleep(0.1)
            await checks.enter_graceful_shutdown()
            await server.stop(settings.drain_seconds)

        self._tasks.append(asyncio.create_task(watch()))
        return settings.address(port)

    def open_http(self, settings: ServerSettings) -> str:
        port = settings.http_port or 0
        with _opening(port):
            family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
            listener = socket.create_server((settings.host, port), family=family)
        # Without this, each small event of a stream would wait for the last one's acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(
            uvicorn.Config(
                HttpApi(self._service, self._gate, settings.allow_origin).app,
                http=impatient_protocol(settings.patience),
                ws="none",
                log_config=None,
                access_log=False,
                lifespan="off",
                ssl_certfile=settings.tls_cert,
                ssl_keyfile=settings.tls_key,
                timeout_graceful_shutdown=settings.drain_seconds,
            )
        )

        async def watch() -> None:
            await self._stopping.wait()
            server.should_exit = True

        self._tasks += asyncio.create_task(server.serve([listener])), asyncio.create_task(watch())
        scheme = "https" if settings.tls_cert else "http"
        return f"{scheme}://{settings.address(listener.getsockname()[1])}"


@asynccontextmanager
async def serving(service: ChatService, settings: ServerSettings) -> AsyncIterator[Addresses]:
    """Serve while inside, once all is ready. Leaving refuses new calls, and waits for the rest."""
    await service.rehearse()
    service.perception.time_limit = settings.time_limit
    ports = _Ports(service, Gate(settings.api_key, settings.max_pending, settings.patience))
    try:
        address = await ports.open_grpc(settings)
        yield Addresses(address, None if settings.http_port is None else ports.open_http(settings))
    finally:
        await ports.drain()


@contextmanager
def serving_in_background(service: ChatService, settings: ServerSettings) -> Iterator[Addresses]:
    """`serving` on a thread of its own, for programs that are not asynchronous."""
    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())
        addresses = stack.enter_context(
            portal.wrap_async_context_manager(serving(service, settings))
        )
        try:
            yield addresses
        finally:
            # Told of an exception such as an interrupt, the portal would cancel instead of drain.
            stack.close()
