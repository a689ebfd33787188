"""The `demo` command."""

import os
import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .arguments import ENGINE, MODEL, Commands, port
from .loading import API_KEY, open_service


def demo(arguments: Namespace) -> None:
    """Open the chat in a browser."""
    from ..demo.app import serving_page
    from ..demo.backend import Backend

    # Asked to end, it still removes its visitors' files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    backend = Backend()
    with ExitStack() as stack:
        if arguments.server:
            backend.connect(arguments.server, api_key=os.environ.get(API_KEY), tls=arguments.tls)
        # The page comes before the model, whose download and start it reports.
        with serving_page(backend, arguments.port) as page:
            if not arguments.server:
                backend.connect(stack.enter_context(_embedded(arguments)))
            page.block_thread()


@contextmanager
def _embedded(arguments: Namespace) -> Iterator[str]:
    with open_service(arguments) as service:
        from ..serve.server import ServerSettings, serving_in_background

        with serving_in_background(service, ServerSettings()) as addresses:
            yield addresses.grpc


def register(commands: Commands) -> None:
    add = commands.add(demo, MODEL, ENGINE)
    add("--port", type=port, default=7860)
    add("--server", metavar="ADDRESS", help="a running server (default: start one)")
    add("--tls", nargs="?", const=True, default=False, metavar="PEM", help="reach it over TLS")
