"""A foreign checkpoint's tensors, read a shard at a time and checked under their own names."""

import pickle
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from ..checkpoint import check_shapes, refuse_tensors
from ..config import ModelError

#: (pattern, replacement) pairs, applied in order to turn one of our names into theirs.
Renames = Sequence[tuple[str, str]]


def _read(path: Path) -> dict[str, Tensor]:
    """Mapped rather than loaded, and with no pickled code allowed to run."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        state: Any = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError:
        raise ModelError(
            f"{path} holds pickled objects besides tensors, and is not opened."
        ) from None
    except (RuntimeError, SafetensorError):
        raise ModelError(f"{path} is damaged, or is not a checkpoint.") from None
    state = state.get("base_model", state) if isinstance(state, dict) else None
    if not state or not all(isinstance(tensor, Tensor) for tensor in state.values()):
        raise ModelError(f"{path} does not hold a model's tensors.")
    return {name.removeprefix("module."): tensor for name, tensor in state.items()}


class ForeignCheckpoint:
    def __init__(self, files: Sequence[Path], unused: str) -> None:
        """`unused` matches the names of tensors that inference never reads."""
        self._files = files
        self.shapes: dict[str, torch.Size] = {}
        for path in files:
            found = {n: t.shape for n, t in _read(path).items() if not re.match(unused, n)}
            refuse_tensors("in two shards", found.keys() & self.shapes.keys())
            self.shapes |= found

    def size(self, name: str, axis: int = 0) -> int:
        refuse_tensors("missing", {name} - self.shapes.keys())
        refuse_tensors("the wrong shape", [name] * (len(self.shapes[name]) <= axis))
        return self.shapes[name][axis]

    def depth(self, prefix: str) -> int:
        """How many numbered blocks follow `prefix`."""
        matches = (re.match(re.escape(prefix) + r"(\d+)\.", name) for name in self.shapes)
        return len({match[1] for match in matches if match})

    def convert(self, wanted: dict[str, Tensor], renames: Renames) -> Iterator[dict[str, Tensor]]:
        """Check now that the tensors are exactly `wanted`'s; later, give each shard's."""
        ours = {_rename(name, renames): name for name in wanted}
        # Their patch embedders are 1x1 convolutions, which have a third axis of length one.
        shapes = {
            theirs: wanted[name].shape + (1,) * ("_conv." in theirs and wanted[name].ndim == 2)
            for theirs, name in ours.items()
        }
        check_shapes(self.shapes, shapes)
        return (
            {ours[n]: t.reshape(wanted[ours[n]].shape) for n, t in _read(path).items() if n in ours}
            for path in self._files
        )


def _rename(name: str, renames: Renames) -> str:
    for pattern, replacement in renames:
        name = re.sub(pattern, replacement, name)
    return name
