"""Writing models: whole folders or nothing."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from .checkpoint import load_tokenizer, locate
from .config import ModelError
from .modeling import ShapeChatModel


def _refuse_occupied(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ModelError(f"{out} already exists and is not an empty folder.")


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `out` only once it is complete."""
    _refuse_occupied(out)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as scratch:
        (folder := Path(scratch) / "model").mkdir()
        yield folder
        folder.replace(out)


def write_model(model: ShapeChatModel, tokenizer: Any, out: Path) -> None:
    with new_folder(out) as folder:
        model.save_pretrained(folder)
        if model.config.base_decoder is None:
            tokenizer.save_pretrained(folder)


def export_model(source: str | Path | None, out: Path, dtype: torch.dtype) -> None:
    """Write a merged, self-contained copy of a model, with its tokenizer."""
    _refuse_occupied(out)
    folder = locate(source)
    tokenizer = load_tokenizer(folder)
    model = ShapeChatModel.from_pretrained(folder, dtype=dtype)
    model.config.base_decoder = None
    write_model(model, tokenizer, out)
