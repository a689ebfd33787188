"""Writing models: whole folders or nothing."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from huggingface_hub import cached_assets_path

from ..common.atomic import check_new, new_folder
from .checkpoint import load_tokenizer, locate, read_config
from .modeling import ShapeChatModel

_CACHE_BYTES = 2**35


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


def cached_copy(folder: Path, kind: str, settings: Any, write: Callable[[Path], None]) -> Path:
    """A folder that `write` fills, made again only when one of the model's files changes.

    Once the others of its kind pass a limit on size, those that were used longest ago go.
    """
    base = read_config(folder).base_decoder
    files = sorted([*folder.resolve().iterdir(), *(locate(base).iterdir() if base else ())])
    stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    home = cached_assets_path("shapechat", kind)
    out = home / hashlib.sha256(repr((stamps, settings)).encode()).hexdigest()[:24]
    with FileLock(home / "lock"):
        if not out.exists():
            with new_folder(out) as draft:
                write(draft)
        out.touch()
        others, held = [path for path in home.iterdir() if path.is_dir() and path != out], 0
        for other in sorted(others, key=lambda path: path.stat().st_mtime, reverse=True):
            held += sum(path.stat().st_size for path in other.rglob("*"))
            if held > _CACHE_BYTES:
                shutil.rmtree(other, ignore_errors=True)
    return out
