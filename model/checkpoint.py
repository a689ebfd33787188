"""Finding a checkpoint, and reading its parts without building the decoder."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from .config import ModelError, ShapeChatConfig, TowerConfig
from .tower import PointTower

DEFAULT_MODEL = Path(__file__).parent / "default"
POINT_TOKEN = "<|point|>"
_HUB_FILES = ["*.json", "*.safetensors", "*.jinja", "merges.txt", "vocab.txt", "tokenizer.model"]


def locate(source: str | Path | None, *also: str) -> Path:
    """The folder for a path, a hub id or `id@revision`; the packaged model for None or "default".

    `also` are patterns of files to download besides those of a safetensors model.
    """
    if source is None:
        return DEFAULT_MODEL
    if Path(source).is_dir():
        return Path(source)
    if source == "default":
        return DEFAULT_MODEL
    name, _, revision = str(source).partition("@")
    patterns = [*_HUB_FILES, *also]
    fetch = partial(snapshot_download, name, revision=revision or None, allow_patterns=patterns)
    try:
        # Once a model is cached, nothing asks the network about it.
        with suppress(FileNotFoundError):
            folder = Path(str(fetch(local_files_only=True)))
            # Another program may have cached its config or tokenizer alone.
            if any(any(folder.glob(weights)) for weights in ("*.safetensors", *also)):
                return folder
        return Path(str(fetch()))
    except GatedRepoError as error:
        raise ModelError(
            f"{name} is gated: accept its terms on the Hugging Face hub, then run hf auth login."
        ) from error
    except (OSError, HFValidationError) as error:
        raise ModelError(
            f"{source} is not a folder, and could not be fetched from the Hugging Face hub."
        ) from error


def pin(source: str) -> str:
    """A name that goes on meaning this model: an absolute path, or a hub id with its commit."""
    folder, name = locate(source), source.partition("@")[0]
    return str(folder.resolve()) if Path(source).is_dir() else f"{name}@{folder.name}"


def read_config(folder: Path) -> ShapeChatConfig:
    fields, _ = ShapeChatConfig.get_config_dict(folder)
    if fields.get("model_type") != ShapeChatConfig.model_type:
        raise ModelError(f"{folder} does not hold a shapechat model.")
    return ShapeChatConfig(**fields)


def read_encoder_config(folder: Path) -> TowerConfig:
    """The sizes of a model's tower, or of an encoder that was imported alone."""
    fields, _ = TowerConfig.get_config_dict(folder)
    if fields.get("model_type") == TowerConfig.model_type:
        return TowerConfig(**fields)
    return read_config(folder).tower_config


def read_tensors(folder: Path, prefix: str) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, keyed by the rest of their names."""
    tensors = {}
    for path in sorted(folder.glob("model*.safetensors")):
        try:
            with safe_open(path, framework="pt") as file:
                names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
                tensors |= {name.removeprefix(prefix): file.get_tensor(name) for name in names}
        except SafetensorError as error:
            raise ModelError(f"{path} is damaged ({error}).") from error
    return tensors


def refuse_tensors(problem: str, names: Iterable[str]) -> None:
    if names := sorted(names):
        raise ModelError(f"The checkpoint's tensor {names[0]} is {problem}.")


def check_shapes(found: dict[str, torch.Size], wanted: dict[str, torch.Size]) -> None:
    refuse_tensors("missing", wanted.keys() - found.keys())
    refuse_tensors("not part of the model", found.keys() - wanted.keys())
    refuse_tensors("the wrong shape", (name for name in wanted if found[name] != wanted[name]))


def fill(module: nn.Module, tensors: dict[str, Tensor], containing: str = "") -> None:
    """Copy in `tensors`, which must be exactly the module's whose names have `containing`."""
    wanted = {name: t.shape for name, t in module.state_dict().items() if containing in name}
    check_shapes({name: tensor.shape for name, tensor in tensors.items()}, wanted)
    module.load_state_dict(tensors, strict=False)


def load_tower(folder: Path, config: ShapeChatConfig) -> PointTower:
    tower = PointTower(config.tower_config, config.text_config.hidden_size)
    fill(tower, read_tensors(folder, "tower."))
    return tower.eval()


def load_tokenizer(folder: Path) -> Any:
    base = read_config(folder).base_decoder
    return tokenizer_with_point(locate(base)) if base else read_tokenizer(folder)


def read_tokenizer(folder: Path) -> Any:
    """`tokenizer.json` as it stands: a model's own class may swap its rules for other ones."""
    kind = PreTrainedTokenizerFast if (folder / "tokenizer.json").exists() else AutoTokenizer
    return kind.from_pretrained(folder)


def tokenizer_with_point(folder: Path) -> Any:
    tokenizer = read_tokenizer(folder)
    tokenizer.add_tokens([POINT_TOKEN], special_tokens=True)
    return tokenizer


def resolve_dtype(name: str, device: torch.device) -> torch.dtype:
    """The type named; for "auto", bfloat16 unless the device would have to emulate it.

    Only the local engine's decoder can be "int8". For everything else that means "auto".
    """
    if name not in ("auto", "int8"):
        return getattr(torch, name)
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
