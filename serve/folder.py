"""Asking one question about every 3D file in a folder."""

import asyncio
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from ..shapes import SUFFIXES, ShapeError
from .chat import ChatService
from .errors import RequestError
from .messages import Options

_IN_FLIGHT = 32


def find_shapes(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise RequestError(f"{folder} is not a folder.")
    files = sorted(p for p in folder.rglob("*") if p.suffix.lower() in SUFFIXES and not p.is_dir())
    if not files:
        raise RequestError(f"{folder} holds no 3D files.")
    return files


async def caption_files(
    service: ChatService,
    folder: Path,
    files: list[Path],
    question: str,
    options: Options,
    out: TextIO,
) -> int:
    """Write a JSON line for each file as it finishes, and return how many could not be read."""
    waiting, failures = iter(files), 0

    async def work() -> None:
        nonlocal failures
        for path in waiting:
            line: dict[str, Any] = {"file": path.relative_to(folder).as_posix()}
            try:
                line |= asdict(await service.ask(path, question, options))
            except ShapeError as error:
                line["error"] = str(error)
                failures += 1
            print(json.dumps(line), file=out, flush=True)
            progress.update()

    with tqdm(total=len(files), unit="file", disable=None) as progress:
        await asyncio.gather(*(work() for _ in range(_IN_FLIGHT)))
    return failures
