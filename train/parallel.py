"""Training in several processes: replicated parameters, and a decoder sharded with FSDP."""

from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist
from accelerate import Accelerator
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.nn.utils import clip_grads_with_norm_, get_total_norm


def shard_layers(layers: Iterable[nn.Module], accelerator: Accelerator) -> None:
    """Each layer is gathered only while it runs."""
    mesh = init_device_mesh(accelerator.device.type, (accelerator.num_processes,))
    for layer in layers:
        fully_shard(layer, mesh=mesh, reshard_after_forward=True)


def is_sharded(tensor: Tensor) -> bool:
    return isinstance(tensor, DTensor)


def reduce_and_clip_gradients(
    parameters: list[nn.Parameter], clip: float, accelerator: Accelerator
) -> None:
    """Average the gradients that FSDP has not, then clip them all by their joint norm."""
    used = [parameter for parameter in parameters if parameter.grad is not None]
    groups = [[p for p in used if is_sharded(p) == sharded] for sharded in (False, True)]
    gradients: list[Any] = [[parameter.grad for parameter in group] for group in groups]
    if accelerator.num_processes > 1:
        for gradient in gradients[0]:
            dist.all_reduce(gradient.div_(accelerator.num_processes))
    norms = [whole(get_total_norm(group)) for group in gradients if group]
    for group in filter(None, groups):
        clip_grads_with_norm_(group, clip, torch.stack(norms).norm())


def whole(tensor: Tensor) -> Tensor:
    """Every process must call this."""
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def gather_trained(model: nn.Module, accelerator: Accelerator) -> dict[str, Tensor]:
    """Whole, on the first process's CPU. Every process must call this; the others keep nothing."""
    trained = ((name, whole(p.detach())) for name, p in model.named_parameters() if p.requires_grad)
    return {name: tensor.cpu() for name, tensor in trained if accelerator.is_main_process}


def shard_like(tensor: Tensor, like: Tensor | None) -> Tensor:
    """This process's share of a whole tensor."""
    if isinstance(like, DTensor) and tensor.ndim:
        return distribute_tensor(tensor, like.device_mesh, like.placements, src_data_rank=None)
    return tensor


def gather_rows(rows: Tensor, accelerator: Accelerator) -> Tensor:
    """Every process's rows, in order. Gradients flow to this process's own."""
    gathered: Any = accelerator.gather(rows.detach())
    pieces = list(gathered.split(len(rows)))
    pieces[accelerator.process_index] = rows
    return torch.cat(pieces)
