"""Writing models: whole folders or nothing."""

from pathlib import Path
from typing import Any

import torch

from ..common.atomic import check_new, new_folder
from .checkpoint import load_tokenizer, locate
from .modeling import ShapeChatModel


def write_model(model: ShapeChatModel, tokenizer: Any, out: Path) -> None:
    with new_folder(out) as folder:
        model.save_pretrained(folder)
        if model.config.base_decoder is None:
            tokenizer.save_pretrained(folder)


def export_model(source: str | Path | None, out: Path, dtype: torch.dtype) -> None:
    """Write a merged, self-contained copy of a model, with its tokenizer."""
    check_new(out)
    folder = locate(source)
    tokenizer = load_tokenizer(folder)
    model = ShapeChatModel.from_pretrained(folder, dtype=dtype)
    model.config.base_decoder = None
    write_model(model, tokenizer, out)
