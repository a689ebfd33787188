"""The commands on one file or one model. Heavy imports wait until a command is run."""

import asyncio
import faulthandler
import json
import os
import signal
import sys
import threading
from argparse import Namespace
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..serve import Delta, Options, Reply
from ..shapes import load_cloud
from ..shapes.files.packing import check_path
from ..shapes.workers import shared_workers
from .arguments import (
    ENGINE,
    MODEL,
    NAMING,
    QUESTION,
    SCALE,
    SERVER,
    SETUP,
    UP,
    Commands,
    picked,
    port,
)
from .loading import (
    API_KEY,
    ask_options,
    hide_loading_bars,
    open_client,
    open_perception,
    open_service,
)

if TYPE_CHECKING:
    from ..serve.chat import ChatService

_INSPECTED_POINTS = 8192
#: After the calls have had their time, for the engine and the workers to end.
_SECONDS_TO_CLOSE = 5


def ask(arguments: Namespace) -> None:
    """Ask a question about a 3D file."""
    file, options, show = check_path(arguments.file), ask_options(arguments), _Printer(arguments)
    if arguments.server:
        with open_client(arguments) as client:
            for event in client.stream(file, arguments.question, **vars(options)):
                show(event)
        return

    async def converse(service: "ChatService") -> None:
        async for event in service.stream(file, arguments.question, options):
            show(event)

    with open_service(arguments, warm=False) as service:
        asyncio.run(converse(service))


class _Printer:
    """The reasoning goes to standard error, so that a pipe gets the answer alone."""

    def __init__(self, arguments: Namespace) -> None:
        self._as_json, self._ranks, self._is_reasoning = arguments.json, arguments.labels, False

    def __call__(self, event: Delta | Reply) -> None:
        if self._as_json:
            if isinstance(event, Reply):
                print(json.dumps(asdict(event)))
            return
        was_reasoning = self._is_reasoning
        self._is_reasoning = isinstance(event, Delta) and event.part == "reasoning"
        if was_reasoning and not self._is_reasoning:
            print("\n", file=sys.stderr)
        if isinstance(event, Delta):
            stream = sys.stderr if self._is_reasoning else sys.stdout
            print(event.text, end="", file=stream, flush=True)
            return
        print()
        for candidate in event.candidates if self._ranks else ():
            print(f"{candidate.probability:6.1%}  {candidate.label}")
        for note in event.notes:
            print(note, file=sys.stderr)
        if event.finish_reason == "length":
            print("The reply was cut short at its token limit.", file=sys.stderr)


def describe(arguments: Namespace) -> None:
    """Name and measure a 3D file's object, and find its parts and grasps, without the decoder."""
    options = Options(**picked(arguments, "up", "units", "gripper", "labels", "hint"))
    file = check_path(arguments.file)
    if arguments.server:
        with open_client(arguments) as client:
            seen = client.describe(file, **vars(options))
    else:
        perception = open_perception(arguments)
        encoding = perception.encode(file, **options.setup)
        seen, _ = perception.observe(encoding, options.labels, options.hint)
    if arguments.json:
        print(json.dumps(asdict(seen)))
        return
    for candidate in seen.candidates:
        print(f"{candidate.probability:6.1%}  {candidate.label}")
    parts = [f"{part.name} ({part.joint.type})" if part.joint else part.name for part in seen.parts]
    grasps = [f"{grasp.width_m:.3g} m wide" for grasp in seen.grasps]
    _print_fields({"tags": ", ".join(seen.tags), "up": seen.up})
    _print_fields({"units": seen.units} | asdict(seen.measurements), "unknown")
    _print_fields({"parts": ", ".join(parts), "grasps": ", ".join(grasps)})
    for note in seen.notes:
        print(note)


def _print_fields(fields: dict[str, Any], absent: str = "none") -> None:
    for name, value in fields.items():
        values = value if isinstance(value, list) else [value]
        words = [f"{v:.4g}" if isinstance(v, float) else str(v) for v in values if v is not None]
        print(f"{name.replace('_', ' ')}: {' '.join(words) or absent}")


def render(arguments: Namespace) -> None:
    """Draw the views of a 3D file that the model is given."""
    from PIL import Image

    from ..common.atomic import replacing
    from ..shapes.render.pictures import contact_sheet

    if arguments.out.suffix.lower() != ".png":
        raise ValueError("The picture's name must end in .png.")
    file = check_path(arguments.file)
    views = open_perception(arguments).render(file, arguments.up)
    with replacing(arguments.out) as draft:
        Image.fromarray(contact_sheet(views)).save(draft, "PNG")
    print(arguments.out)


def inspect(arguments: Namespace) -> None:
    """Say what is read from a 3D file, and what is assumed."""
    settings = picked(arguments, "up", "units")
    load = partial(load_cloud, arguments.file.absolute(), _INSPECTED_POINTS, **settings)
    summary = shared_workers().call(arguments.file.name, load).summary()
    if arguments.json:
        print(json.dumps(summary))
        return
    _print_fields(summary)


def serve(arguments: Namespace) -> None:
    """Serve the model over gRPC and the OpenAI API."""
    from ..serve.server import ServerSettings, serving_in_background

    given = {
        name: value for name, value in vars(arguments).items() if hasattr(ServerSettings, name)
    }
    settings = ServerSettings(api_key=os.environ.get(API_KEY), **given)
    _allow_many_connections()
    with open_service(arguments) as service, serving_in_background(service, settings) as addresses:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        print(f"Serving gRPC on {addresses.grpc} and HTTP on {addresses.http}", flush=True)
        try:
            threading.Event().wait()
        finally:
            # Whatever is stuck, this ends the process, and prints where each thread was.
            seconds = settings.drain_seconds + _SECONDS_TO_CLOSE
            faulthandler.dump_traceback_later(seconds, exit=True)


def _allow_many_connections() -> None:
    """At the usual limit of 1,024 open files, that many idle peers would shut the others out."""
    if sys.platform == "linux":
        import resource

        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def export(arguments: Namespace) -> None:
    """Write a merged, self-contained model that stock vLLM loads."""
    from ..model.checkpoint import resolve_dtype
    from ..model.export import export_model
    from ..model.modeling import pick_device

    hide_loading_bars()
    export_model(arguments.model, arguments.out, resolve_dtype(arguments.dtype, pick_device()))
    print(arguments.out)


def import_(arguments: Namespace) -> None:
    """Convert a released PointLLM, ShapeLLM or ReCon++ checkpoint."""
    from ..model.adapters.convert import import_checkpoint

    terms = import_checkpoint(arguments.checkpoint, arguments.out, arguments.encoder)
    print(f"Wrote {arguments.out}.\n{terms}")


def register(commands: Commands) -> None:
    add = commands.add(ask, MODEL, SERVER, SETUP, QUESTION)
    add("file", type=Path)
    add("question")
    add("--json", action="store_true")

    add = commands.add(describe, MODEL, SERVER, SETUP, NAMING)
    add("file", type=Path)
    add("--json", action="store_true")

    add = commands.add(render, MODEL, UP)
    add("file", type=Path)
    add("--out", type=Path, required=True, metavar="PNG")

    add = commands.add(inspect, SCALE)
    add("file", type=Path)
    add("--json", action="store_true")

    add = commands.add(serve, MODEL, ENGINE)
    add("--grpc-port", type=port, default=50051)
    add("--http-port", type=port, default=8000)
    add("--host", default="127.0.0.1", help="any but loopback needs a key in SHAPECHAT_API_KEY")
    add("--allow-anonymous", action="store_true", help="serve other machines without a key")
    add("--tls-cert", type=Path, metavar="PEM")
    add("--tls-key", type=Path, metavar="PEM")
    add("--max-pending", type=int, default=256, help="calls running or queued (default: 256)")
    seconds = partial(add, metavar="SECONDS")
    seconds("--time-limit", type=float, default=120, help="for a step on one file (default: 120)")
    seconds("--patience", type=float, default=30, help="with a stalled caller (default: 30)")
    seconds("--drain-seconds", type=int, default=30, help="for calls after SIGTERM (default: 30)")
    add(
        "--allow-origin",
        action="append",
        default=[],
        metavar="ORIGIN",
        help="let pages from here, such as https://example.com, call the HTTP port",
    )

    add = commands.add(export, MODEL)
    add("--out", type=Path, required=True, help="a new folder")

    add = commands.add(import_)
    add("checkpoint", help="a PointLLM or ShapeLLM folder or hub id, or ReCon++'s .pth file")
    add("--out", type=Path, required=True, help="a new folder")
    add("--encoder", type=Path, metavar="FILE", help="for ShapeLLM: ReCon++'s best_lvis.pth")
