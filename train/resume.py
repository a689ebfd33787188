"""A stage's resume point, which any number of processes can go on from.

It is one file. Tensors that are sharded stand in it as meta tensors, and each process writes its
own share of them to a folder beside it, with `torch.distributed.checkpoint`.
"""

import shutil
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.distributed.checkpoint.state_dict_loader import load
from torch.distributed.checkpoint.state_dict_saver import save
from torch.distributed.tensor import DTensor
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_map_only

from ..common.atomic import replacing
from .parallel import is_sharded, shard_like

History = list[dict[str, float]]


def save_progress(
    path: Path,
    model: nn.Module,
    optimizers: dict[str, Any],
    history: History,
    accelerator: Accelerator,
) -> None:
    """Every process must call this."""
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    state = {name: optimizer.state_dict() for name, optimizer in optimizers.items()}
    state["model"] = {**dict(model.named_buffers()), **trained}
    folder = _shards(path) / str(len(history))
    if sharded := {name: x.detach() for name, x in _leaves(state).items() if is_sharded(x)}:
        save(sharded, checkpoint_id=folder)
    if accelerator.is_main_process:
        state = tree_map_only(
            DTensor, lambda x: torch.empty(x.shape, dtype=x.dtype, device="meta"), state
        )
        with replacing(path) as draft, draft.open("wb") as file:
            torch.save(state | {"history": history}, file)
        for earlier in set(_shards(path).glob("*")) - {folder}:
            shutil.rmtree(earlier)
    if sharded:  # Or the next folder could be begun, and then taken for an earlier one.
        accelerator.wait_for_everyone()


def restore_progress(path: Path, model: nn.Module, optimizers: dict[str, Any]) -> History:
    saved = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    apart = [name for name, x in _leaves(saved).items() if isinstance(x, Tensor) and x.is_meta]
    named = dict(model.named_parameters())
    saved["model"] = {name: _placed(x, named.get(name)) for name, x in saved["model"].items()}
    moments: dict[str, dict[str, Any]] = {}
    for kind, optimizer in optimizers.items():
        # Sharding changes how parameters are grouped, and so numbered.
        names = _names(saved[kind]["param_groups"]) or _names(optimizer.param_groups)
        for index, held in saved[kind]["state"].items():
            held.update({key: _placed(x, named[names[index]]) for key, x in held.items()})
            moments[names[index]] = held
    if apart:
        leaves, folder = _leaves(saved), _shards(path) / str(len(saved["history"]))
        load({name: leaves[name] for name in apart}, checkpoint_id=folder)
    model.load_state_dict(saved["model"], strict=False)
    for optimizer in optimizers.values():
        names = _names(optimizer.param_groups)
        state = {index: moments[name] for index, name in enumerate(names) if name in moments}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return saved["history"]


def discard_progress(path: Path) -> None:
    path.unlink(missing_ok=True)
    shutil.rmtree(_shards(path), ignore_errors=True)


def _names(groups: list[dict[str, Any]]) -> list[str]:
    return [name for group in groups for name in group.get("param_names", ())]


def _shards(path: Path) -> Path:
    return path.with_suffix(".shards")


def _leaves(state: Any) -> dict[str, Any]:
    return {keystr(path): leaf for path, leaf in tree_flatten_with_path(state)[0]}


def _placed(tensor: Tensor, like: Any) -> Tensor:
    """This process's share of a tensor, or the room for it, apart from the mapped file."""
    return torch.empty_like(like.detach()) if tensor.is_meta else shard_like(tensor.clone(), like)
