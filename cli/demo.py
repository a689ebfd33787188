"""The `demo` command."""

import os
from argparse import Namespace
from contextlib import ExitStack

from ..serve import Client
from .arguments import ENGINE, MODEL, Commands, port
from .loading import API_KEY, open_service


def demo(arguments: Namespace) -> None:
    """Open the chat in a browser."""
    from ..demo.app import run_demo

    with ExitStack() as stack:
        if arguments.server:
            client = Client(arguments.server, api_key=os.environ.get(API_KEY), tls=arguments.tls)
        else:
            from ..serve.server import ServerSettings, serving_in_background

            service = stack.enter_context(open_service(arguments))
            client = Client(
                stack.enter_context(serving_in_background(service, ServerSettings())).grpc
            )
        stack.enter_context(client)
        client.info()  # a wrong address or key fails now, not at the first question
        run_demo(client, arguments.port)


def register(commands: Commands) -> None:
    add = commands.add(demo, MODEL, ENGINE)
    add("--port", type=port, default=7860)
    add("--server", metavar="ADDRESS", help="a running server (default: start one)")
    add("--tls", nargs="?", const=True, default=False, metavar="PEM", help="reach it over TLS")
