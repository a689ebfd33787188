"""The commands that work on whole folders."""

import asyncio
import sys
from argparse import Namespace
from pathlib import Path

from .arguments import ENGINE, MODEL, QUESTION, UP, Commands
from .loading import ask_options, open_service


def caption(arguments: Namespace) -> None:
    """Ask one question about every 3D file in a folder."""
    from ..serve.folder import caption_files, find_shapes

    files, options = find_shapes(arguments.folder), ask_options(arguments)
    with (
        open_service(arguments) as service,
        arguments.out.open("x", encoding="utf-8") as out,
    ):
        job = caption_files(service, arguments.folder, files, arguments.question, options, out)
        failures = asyncio.run(job)
    print(f"Wrote {len(files)} lines to {arguments.out}, {failures} with errors.", file=sys.stderr)


def register(commands: Commands) -> None:
    add = commands.add(caption, MODEL, ENGINE, UP, QUESTION)
    add("folder", type=Path)
    add("--out", type=Path, required=True, help="a new JSON Lines file")
    add("--question", default="Describe this object.")
