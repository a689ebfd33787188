"""The commands that work on whole folders."""

import argparse
import json
import os
import sys
from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ..jobs.pipeline import Limits
from ..serve import ServerError
from ..serve.messages import Setup
from ..shapes.files.folders import is_shape
from .arguments import ENGINE, MODEL, QUESTION, SETUP, UP, Commands, picked
from .loading import ask_options, heavy_imports, hide_loading_bars

if TYPE_CHECKING:
    from ..jobs.library import Library

_ERRORS_SHOWN = 3
#: Asked to describe the object, or left to reason first, the model gives sizes and not colours.
_ALT_TEXT = "Describe its look in one sentence."

_READING = argparse.ArgumentParser(add_help=False)
_READING.add_argument("folder", type=Path)
_READING.add_argument(
    "--readers",
    type=int,
    default=Limits.readers,
    metavar="N",
    help="processes that decode files (default here: %(default)s)",
)
_READING.add_argument(
    "--time-limit",
    type=float,
    default=Limits.time_limit,
    metavar="SECONDS",
    help="for decoding one file (default: %(default)g)",
)


def caption(arguments: Namespace) -> None:
    """Ask one question about every 3D file in a folder. Run it again to resume."""
    options = ask_options(arguments)
    if arguments.question is None:
        arguments.question, options = _ALT_TEXT, replace(options, reasoning=False)
    limits = Limits(arguments.readers, arguments.time_limit, arguments.in_flight)
    if arguments.ray is None:
        if arguments.ray_workers is not None:
            raise ValueError("--ray-workers needs --ray.")
        with heavy_imports():
            from ..jobs.captioner import run_here as run
    elif find_spec("ray") and find_spec("pyarrow"):
        from ..jobs.cluster import run_on_ray

        run = partial(run_on_ray, address=arguments.ray, workers=arguments.ray_workers)
    else:
        raise ServerError('Ray Data is not installed; add it with pip install ".[ray]".')
    from ..jobs.caption import CaptionJob, caption_folder

    hide_loading_bars()
    settings = picked(
        arguments, "question", "model", "dtype", "engine", "engine_settings", "use_names"
    )
    job = CaptionJob(arguments.folder, options=options, limits=limits, **settings)
    written, kept, errors = caption_folder(job, arguments.out, run)
    earlier = f", which now has {kept + written}" if kept else ""
    print(
        f"Wrote {written} lines to {arguments.out}{earlier}, {errors} with errors.", file=sys.stderr
    )


def csv(arguments: Namespace) -> None:
    """Turn the lines that caption wrote into a table for a spreadsheet."""
    from ..jobs.table import write_csv

    rows = write_csv(arguments.captions, arguments.out)
    print(f"Wrote {rows} rows to {arguments.out}.", file=sys.stderr)


def search(arguments: Namespace) -> None:
    """Rank the 3D files in a folder by how well they match some words, or another file."""
    query = _file_or_text(arguments.query, arguments.folder)
    with _open_library(arguments, Setup(up=arguments.up)) as library:
        from ..jobs.search import search_folder

        matches, errors = search_folder(library, query, arguments.top)
    if errors:
        listed = [f"{_shown(name)}: {error}" for name, error in errors.items()]
        listed = listed if arguments.errors else listed[:_ERRORS_SHOWN]
        more = ", and --errors lists them all" if len(listed) < len(errors) else ""
        print(*listed, f"Files left out: {len(errors)}{more}.", sep="\n", file=sys.stderr)
    if arguments.json:
        print(json.dumps([match._asdict() for match in matches]))
        return
    for name, score in matches:
        print(f"{score:6.3f}  {_shown(name)}")


def gallery(arguments: Namespace) -> None:
    """Write a page that shows every 3D file in a folder. Run it again to resume or update."""
    with _open_library(arguments, Setup(**picked(arguments, "up", "units", "gripper"))) as library:
        from ..jobs.gallery.site import PAGE, write_gallery

        files, objects, errors, outdated = write_gallery(library, arguments.out, arguments.captions)
    print(f"Files: {files}. Distinct objects: {objects}. Unreadable: {errors}.", file=sys.stderr)
    if outdated:
        print(f"Captions left out, since their files have changed: {outdated}.", file=sys.stderr)
    print(arguments.out / PAGE)


def _open_library(arguments: Namespace, setup: Setup) -> "closing[Library]":
    limits = Limits(arguments.readers, arguments.time_limit)
    with heavy_imports():
        from ..jobs.library import Library

    return closing(Library(arguments.folder, arguments.model, arguments.dtype, setup, limits))


def _shown(name: str) -> str:
    return name if name.isprintable() else ascii(name)


def _file_or_text(query: str, folder: Path) -> str | Path:
    """A path may be given as the results print it: from the folder."""
    path = Path(query)
    found = next(filter(os.path.isfile, (path, folder / path)), None)
    if found and path.suffix:
        return found
    return path if is_shape(path) else query


def register(commands: Commands) -> None:
    add = commands.add(caption, _READING, MODEL, ENGINE, SETUP, QUESTION)
    add("--out", type=Path, required=True, help="a JSON Lines file: new, or this job's own")
    add("--question", help="default: one that gives alt text, without reasoning")
    add("--use-names", action="store_true", help="take each file's name and folder as a hint")
    add("--in-flight", type=int, metavar="N", help="files under way at once (default: by engine)")
    add(
        "--ray",
        nargs="?",
        const="auto",
        metavar="ADDRESS",
        help="run on a Ray cluster (default: the one that this machine belongs to)",
    )
    add("--ray-workers", type=int, metavar="N", help="default: one a GPU, or else one a machine")

    add = commands.add(csv)
    add("captions", type=Path, help="a JSON Lines file from caption")
    add("--out", type=Path, required=True, help="a new CSV file")

    add = commands.add(search, _READING, MODEL, UP)
    add("query", help="words, or a 3D file")
    add("--top", type=int, default=10, metavar="N", help="how many files to list (default: 10)")
    add("--json", action="store_true")
    add("--errors", action="store_true", help="list every file that could not be read")

    add = commands.add(gallery, _READING, MODEL, SETUP)
    add("--out", type=Path, required=True, metavar="SITE", help="a new folder, or a gallery's own")
    add("--captions", type=Path, metavar="FILE.jsonl", help="show what caption wrote")
