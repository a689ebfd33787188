"""One function a command, whose docstring is its help. Heavy imports wait until one is run."""

import asyncio
import atexit
import gc
import json
import os
import signal
import sys
import threading
from argparse import Namespace
from contextlib import ExitStack, closing
from dataclasses import asdict
from typing import TYPE_CHECKING

from ..serve import Client, Delta, Options
from ..shapes import load_cloud, pack

if TYPE_CHECKING:
    from ..serve.chat import ChatService

_INSPECTED_POINTS = 8192
_KEY = "SHAPECHAT_API_KEY"


def _hide_loading_bars() -> None:
    """Only a download takes long enough to need a progress bar."""
    from huggingface_hub.utils.tqdm import enable_progress_bars
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    enable_progress_bars()


def _service(arguments: Namespace) -> "closing[ChatService]":
    # These imports make a great many objects that live for good. Sweeping them would add a second
    # to the start, and pauses to a server.
    gc.disable()
    from ..serve.chat import ChatService

    gc.freeze()
    gc.enable()
    atexit.register(gc.unfreeze)  # or extension modules report their objects as leaks
    _hide_loading_bars()
    return closing(
        ChatService(
            arguments.model,
            engine=arguments.engine,
            dtype=arguments.dtype,
            settings=arguments.engine_settings,
        )
    )


def _options(arguments: Namespace) -> Options:
    return Options(
        up=arguments.up,
        labels=arguments.labels,
        max_tokens=arguments.max_tokens,
        reasoning=not arguments.no_reasoning,
    )


def ask(arguments: Namespace) -> None:
    """Ask a question about a 3D file."""
    request = pack(arguments.file), arguments.question, _options(arguments)

    async def converse(service: "ChatService") -> None:
        if arguments.json:
            print(json.dumps(asdict(await service.ask(*request))))
            return
        # The reasoning goes to standard error, so that a pipe gets the answer alone.
        reasoning = False
        async for event in service.stream(*request):
            if isinstance(event, Delta) and event.part == "reasoning":
                print(event.text, end="", file=sys.stderr, flush=True)
                reasoning = True
                continue
            if reasoning:
                print("\n", file=sys.stderr)
                reasoning = False
            if isinstance(event, Delta):
                print(event.text, end="", flush=True)
                continue
            print()
            for candidate in event.candidates if arguments.labels else ():
                print(f"{candidate.probability:6.1%}  {candidate.label}")
            if event.finish_reason == "length":
                print("The reply was cut short at its token limit.", file=sys.stderr)

    with _service(arguments) as service:
        asyncio.run(converse(service))


def inspect(arguments: Namespace) -> None:
    """Say what is read from a 3D file, and what is assumed."""
    summary = load_cloud(arguments.file, _INSPECTED_POINTS, up=arguments.up).summary()
    if arguments.json:
        print(json.dumps(summary))
        return
    for name, value in summary.items():
        values = value if isinstance(value, list) else [value]
        words = [f"{v:.4g}" if isinstance(v, float) else str(v) for v in values if v is not None]
        print(f"{name.replace('_', ' ')}: {' '.join(words) or 'none'}")


def caption(arguments: Namespace) -> None:
    """Ask one question about every 3D file in a folder."""
    from ..serve.folder import caption_files, find_shapes

    files, options = find_shapes(arguments.folder), _options(arguments)
    with (
        _service(arguments) as service,
        arguments.out.open("x", encoding="utf-8") as out,
    ):
        job = caption_files(service, arguments.folder, files, arguments.question, options, out)
        failures = asyncio.run(job)
    print(f"Wrote {len(files)} lines to {arguments.out}, {failures} with errors.", file=sys.stderr)


def demo(arguments: Namespace) -> None:
    """Open the chat in a browser."""
    from ..demo.app import run_demo

    with ExitStack() as stack:
        if arguments.server:
            client = Client(arguments.server, api_key=os.environ.get(_KEY), tls=arguments.tls)
        else:
            from ..serve.server import ServerSettings, serving_in_background

            service = stack.enter_context(_service(arguments))
            client = Client(
                stack.enter_context(serving_in_background(service, ServerSettings())).grpc
            )
        stack.enter_context(client)
        client.info()  # a wrong address or key fails now, not at the first question
        run_demo(client, arguments.port)


def serve(arguments: Namespace) -> None:
    """Serve the model over gRPC and the OpenAI API."""
    from ..serve.server import ServerSettings, serving_in_background

    given = {
        name: value for name, value in vars(arguments).items() if hasattr(ServerSettings, name)
    }
    settings = ServerSettings(api_key=os.environ.get(_KEY), **given)
    with _service(arguments) as service, serving_in_background(service, settings) as addresses:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        print(f"Serving gRPC on {addresses.grpc} and HTTP on {addresses.http}", flush=True)
        threading.Event().wait()


def export(arguments: Namespace) -> None:
    """Write a merged, self-contained model that stock vLLM loads."""
    from ..model.checkpoint import resolve_dtype
    from ..model.export import export_model
    from ..model.modeling import pick_device

    _hide_loading_bars()
    export_model(arguments.model, arguments.out, resolve_dtype(arguments.dtype, pick_device()))
    print(arguments.out)


def import_(arguments: Namespace) -> None:
    """Convert a released PointLLM, ShapeLLM or ReCon++ checkpoint."""
    from ..model.adapters.convert import import_checkpoint

    terms = import_checkpoint(arguments.checkpoint, arguments.out, arguments.encoder)
    print(f"Wrote {arguments.out}.\n{terms}")


def train(arguments: Namespace) -> None:
    """Run a training recipe."""
    from ..train.recipe import read_recipe
    from ..train.run import run_recipe

    _hide_loading_bars()
    print(run_recipe(read_recipe(arguments.recipe), arguments.corpus, arguments.out))
