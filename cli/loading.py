"""From parsed arguments to a running model."""

import atexit
import gc
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ..serve import Client, Options
from ..shapes.workers import shared_workers
from .arguments import picked

if TYPE_CHECKING:
    from ..serve.chat import ChatService
    from ..serve.perception import Perception

API_KEY = "SHAPECHAT_API_KEY"


def hide_loading_bars() -> None:
    """Only a download takes long enough to need a progress bar."""
    from huggingface_hub.utils.tqdm import enable_progress_bars
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    enable_progress_bars()


@contextmanager
def heavy_imports() -> Iterator[None]:
    """They make a great many objects that live for good. Sweeping those would add a second to the
    start, and pauses to a server."""
    gc.disable()
    try:
        yield
        hide_loading_bars()
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # or extension modules report their objects as leaks


def _start_worker() -> None:
    """It imports its libraries while this process imports its own, and loads the models."""
    shared_workers().start("shapechat.geometry.rehearsal")


def open_client(arguments: Namespace) -> Client:
    if arguments.model or arguments.dtype != "auto":
        raise ValueError("With --server, the server chooses the model and its type.")
    return Client(arguments.server, api_key=os.environ.get(API_KEY), tls=arguments.tls)


def open_service(arguments: Namespace, warm: bool = True) -> "closing[ChatService]":
    _start_worker()
    with heavy_imports():
        from ..serve.chat import ChatService

    engine = picked(arguments, "engine", "dtype")
    return closing(
        ChatService(arguments.model, **engine, settings=arguments.engine_settings, warm=warm)
    )


def open_perception(arguments: Namespace) -> "Perception":
    _start_worker()
    with heavy_imports():
        from ..model.checkpoint import locate, read_config
        from ..serve.perception import Perception

    folder = locate(arguments.model)
    return Perception(folder, read_config(folder), arguments.dtype)


def ask_options(arguments: Namespace) -> Options:
    settings = picked(arguments, "up", "units", "gripper", "labels", "hint", "max_tokens")
    return Options(
        **settings, **picked(arguments, "stop", "schema"), reasoning=not arguments.no_reasoning
    )
