"""Short hashes that tell one model from another, wherever it is kept."""

import hashlib
from pathlib import Path

import torch

from .checkpoint import read_config, read_tensors

_MODEL_FILES = ("config.json", "*.safetensors", "tokenizer*", "chat_template*")
_DIGITS = 16


def model_fingerprint(folder: Path) -> str:
    """Of everything that decides a reply. A base decoder counts by its name in the config."""
    whole = hashlib.sha256()
    for path in sorted(path for pattern in _MODEL_FILES for path in folder.glob(pattern)):
        if path.is_file():
            with path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:_DIGITS]


def tower_fingerprint(folder: Path) -> str:
    """Of everything that decides an embedding, without reading the decoder's weights."""
    whole = hashlib.sha256(read_config(folder).tower_config.to_json_string().encode())
    for _, tensor in sorted(read_tensors(folder, "tower.").items()):
        whole.update(tensor.flatten().view(torch.uint8).numpy().data)
    return whole.hexdigest()[:_DIGITS]
