"""The `shapechat` command: its arguments, and errors as one plain sentence."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from ..serve.errors import ServerError
from . import commands, corpus, demo, experiment, jobs, judge, train
from .arguments import Commands


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="shapechat", description="Chat about a 3D object.")
    declared = Commands(parser)
    for module in commands, demo, jobs, corpus, train, judge, experiment:
        module.register(declared)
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
        place = f"{error.filename}: " if error.filename else ""
        print(f"{place}{error.strerror}." if error.strerror else error, file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    return 1
