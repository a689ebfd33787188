"""The arguments that several commands share, and how a command is declared."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..serve.messages import DEFAULT_MAX_TOKENS
from ..shapes import UNITS
from ..shapes.frames import up_name


def port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text} is not a port from 0 to 65535")
    return int(text)


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def picked(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}


def _up(text: str) -> str:
    try:
        return up_name(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _settings(text: str) -> dict[str, Any]:
    if not isinstance(settings := json.loads(text), dict):
        raise argparse.ArgumentTypeError("it must be a JSON object")
    return settings


def _schema(text: str) -> str:
    try:
        return text if text.lstrip().startswith("{") else Path(text).read_text("utf-8-sig")
    except (OSError, UnicodeError):
        raise argparse.ArgumentTypeError(f"{text} is not JSON, or a file that holds it") from None


DTYPE, ENGINE, UP, NAMING, SERVER = (argparse.ArgumentParser(add_help=False) for _ in range(5))
SERVER.add_argument("--server", metavar="ADDRESS", help="a running server's gRPC address")
SERVER.add_argument(
    "--tls", nargs="?", const=True, default=False, metavar="PEM", help="reach it over TLS"
)
DTYPE.add_argument(
    "--dtype",
    choices=["auto", "float32", "int8", "bfloat16", "float16"],
    default="auto",
    help="for the decoder and image model (default: bfloat16 where the hardware has it, "
    "else int8 for the decoder)",
)
MODEL = argparse.ArgumentParser(add_help=False, parents=[DTYPE])
MODEL.add_argument("--model", help="a folder or hub id (default: the packaged model)")
ENGINE.add_argument(
    "--engine",
    choices=["auto", "local", "vllm"],
    default="auto",
    help="default: vLLM when it is installed and there is a GPU",
)
ENGINE.add_argument(
    "--engine-settings",
    type=_settings,
    default={},
    metavar="JSON",
    help='for vLLM, its engine arguments, such as {"tensor_parallel_size": 2}',
)
UP.add_argument("--up", type=_up, help="the file's up axis, such as y or -z, or a vector x,y,z")
SCALE = argparse.ArgumentParser(add_help=False, parents=[UP])
SCALE.add_argument("--units", choices=UNITS, help="the file's units (default: any it declares)")
SETUP = argparse.ArgumentParser(add_help=False, parents=[SCALE])
SETUP.add_argument(
    "--gripper", type=float, metavar="METRES", help="how far the gripper opens (default: 0.08)"
)
NAMING.add_argument("--labels", type=words, default=[], help="words to rank, as a,b,c")
NAMING.add_argument("--hint", default="", metavar="TEXT", help="what you know of the object")
QUESTION = argparse.ArgumentParser(add_help=False, parents=[NAMING])
QUESTION.add_argument("--max-tokens", type=int, default=DEFAULT_MAX_TOKENS)
QUESTION.add_argument("--no-reasoning", action="store_true", help="answer straight away")
QUESTION.add_argument(
    "--stop", action="append", default=[], metavar="TEXT", help="end the answer before this text"
)
QUESTION.add_argument(
    "--schema", type=_schema, metavar="JSON", help="a JSON Schema for the answer, or its file"
)


class Commands:
    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(
        self, run: Callable[..., None], *shared: argparse.ArgumentParser
    ) -> Callable[..., object]:
        """Declare a command named after `run`, with its docstring as help. Gives `add_argument`."""
        parser = self._subparsers.add_parser(
            run.__name__.rstrip("_"), parents=shared, help=run.__doc__, description=run.__doc__
        )
        parser.set_defaults(run=run)
        return parser.add_argument

    def group(self, name: str, summary: str) -> "Commands":
        """Declare a command that has commands of its own."""
        return Commands(self._subparsers.add_parser(name, help=summary, description=summary))
