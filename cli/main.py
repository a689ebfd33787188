"""The `shapechat` command: its arguments, and errors as one plain sentence."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..serve.errors import ServerError
from ..serve.messages import DEFAULT_MAX_TOKENS
from ..shapes import UP_AXES
from . import commands


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text} is not a port from 0 to 65535")
    return int(text)


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _settings(text: str) -> dict[str, Any]:
    if not isinstance(settings := json.loads(text), dict):
        raise argparse.ArgumentTypeError("it must be a JSON object")
    return settings


def _parser() -> argparse.ArgumentParser:
    model, engine, up, question = (argparse.ArgumentParser(add_help=False) for _ in range(4))
    model.add_argument("--model", help="a folder or hub id (default: the packaged model)")
    model.add_argument(
        "--dtype",
        choices=["auto", "float32", "bfloat16", "float16"],
        default="auto",
        help="the decoder's type (default: bfloat16 where the hardware has it)",
    )
    engine.add_argument(
        "--engine",
        choices=["auto", "local", "vllm"],
        default="auto",
        help="default: vLLM when it is installed and there is a GPU",
    )
    engine.add_argument(
        "--engine-settings",
        type=_settings,
        default={},
        metavar="JSON",
        help='for vLLM, its engine arguments, such as {"tensor_parallel_size": 2}',
    )
    up.add_argument("--up", choices=UP_AXES, help="the file's up axis (default: the format's)")
    question.add_argument("--labels", type=_words, default=[], help="words to rank, as a,b,c")
    question.add_argument("--max-tokens", type=int, default=DEFAULT_MAX_TOKENS)
    question.add_argument("--no-reasoning", action="store_true", help="answer straight away")

    parser = argparse.ArgumentParser(prog="shapechat", description="Chat about a 3D object.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        run: Callable[..., None], *shared: argparse.ArgumentParser
    ) -> Callable[..., object]:
        sub = subparsers.add_parser(
            run.__name__.rstrip("_"), parents=shared, help=run.__doc__, description=run.__doc__
        )
        sub.set_defaults(run=run)
        return sub.add_argument

    add = command(commands.ask, model, up, question)
    add("file", type=Path)
    add("question")
    add("--json", action="store_true")

    add = command(commands.inspect, up)
    add("file", type=Path)
    add("--json", action="store_true")

    add = command(commands.caption, model, engine, up, question)
    add("folder", type=Path)
    add("--out", type=Path, required=True, help="a new JSON Lines file")
    add("--question", default="Describe this object.")

    add = command(commands.demo, model, engine)
    add("--port", type=_port, default=7860)
    add("--server", metavar="ADDRESS", help="a running server (default: start one)")
    add("--tls", nargs="?", const=True, default=False, metavar="PEM", help="reach it over TLS")

    add = command(commands.serve, model, engine)
    add("--grpc-port", type=_port, default=50051)
    add("--http-port", type=_port, default=8000)
    add("--host", default="127.0.0.1", help="any but loopback needs a key in SHAPECHAT_API_KEY")
    add("--allow-anonymous", action="store_true", help="serve other machines without a key")
    add("--tls-cert", type=Path, metavar="PEM")
    add("--tls-key", type=Path, metavar="PEM")
    add("--max-pending", type=int, default=256, help="calls running or queued (default: 256)")

    add = command(commands.export, model)
    add("--out", type=Path, required=True, help="a new folder")

    add = command(commands.import_)
    add("checkpoint", help="a PointLLM or ShapeLLM folder or hub id, or ReCon++'s .pth file")
    add("--out", type=Path, required=True, help="a new folder")
    add("--encoder", type=Path, metavar="FILE", help="for ShapeLLM: ReCon++'s best_lvis.pth")

    add = command(commands.train)
    add("recipe", help='a TOML file, or "default"')
    add("--corpus", type=Path, required=True, help="a folder of shards")
    add("--out", type=Path, required=True, help="the run's folder; an unfinished run continues")
    # One question never repays vLLM's start-up, so `ask` has no choice of engine.
    parser.set_defaults(engine="local", engine_settings={})
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # Its warnings repeat our own errors at length, and may quote a user's file.
    logging.getLogger("trimesh").setLevel(logging.CRITICAL)
    try:
        arguments.run(arguments)
    except (ValueError, ServerError) as error:
        print(error, file=sys.stderr)
    except OSError as error:
        print(f"{error.filename}: {error.strerror}." if error.filename else error, file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    return 1
