"""The optimisation loop that every stage shares, with checkpoints that resume exactly."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from tensorboardX import SummaryWriter
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from tqdm import tqdm
from transformers import get_cosine_schedule_with_warmup

from ..common.atomic import replace_text
from .parallel import is_sharded, reduce_and_clip_gradients
from .resume import restore_progress, save_progress
from .stages import Stage

#: Given a step's number and generator, yields this process's share of its losses by name. Each is
#: backpropagated before the next is computed.
Objective = Callable[[int, np.random.Generator], Iterator[tuple[str, Tensor]]]
_LEAST_MUON_SIDE = 32


def optimise(
    model: nn.Module,
    objective: Objective,
    stage: Stage,
    accelerator: Accelerator,
    seed: int,
    folder: Path,
) -> None:
    """Train the parameters that need gradients, continuing from `folder` if it has a checkpoint."""
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    optimizers, leads = _optimizers(trained, stage), accelerator.is_main_process
    checkpoint = folder / f"{stage.name}.resume"
    for left_by_a_kill in folder.glob(".*.partial") if leads else ():
        shutil.rmtree(left_by_a_kill)
    history = restore_progress(checkpoint, model, optimizers) if checkpoint.exists() else []
    steps, warmup = range(len(history), stage.steps), round(stage.warmup * stage.steps)
    schedules = [
        get_cosine_schedule_with_warmup(each, warmup, stage.steps, last_epoch=steps.start - 1)
        for each in optimizers.values()
    ]
    progress = tqdm(steps, stage.name, stage.steps, initial=steps.start, disable=not leads)
    with ExitStack() as stack:
        curves = str(folder / "tensorboard" / stage.name)
        curves = stack.enter_context(
            SummaryWriter(curves, purge_step=steps.start, write_to_disk=leads)
        )
        if accelerator.device.type == "cpu":
            stack.enter_context(_plain_attention())
        for step in progress:
            rng = np.random.default_rng([seed, step, *stage.name.encode()])
            torch.manual_seed(rng.integers(2**31))
            shares: dict[str, Any] = {}
            for name, loss in objective(step, rng):
                # Gradients are averaged over the processes, and shares are meant to add up.
                accelerator.backward(loss * accelerator.num_processes)
                shares[name] = shares.get(name, 0.0) + loss.detach()
            reduce_and_clip_gradients(list(trained.values()), stage.clip, accelerator)
            for stepper in *optimizers.values(), *schedules:
                stepper.step()
            model.zero_grad()
            totals: Any = accelerator.reduce(shares)
            history.append({name: total.item() for name, total in totals.items()})
            progress.set_postfix(history[-1], refresh=False)
            for name, value in history[-1].items():
                curves.add_scalar(name, value, step)
            if len(history) % stage.checkpoint_every == 0:
                save_progress(checkpoint, model, optimizers, history, accelerator)
    if leads:
        replace_text(folder / f"{stage.name}.losses.json", json.dumps(history))


@contextmanager
def _plain_attention() -> Iterator[None]:
    """On a CPU, the fused attention's backward pass is several times slower than the plain one."""
    flags = torch.backends.cuda
    before = flags.fp16_bf16_reduction_math_sdp_allowed()
    flags.allow_fp16_bf16_reduction_math_sdp(True)  # or it computes in float32
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        flags.allow_fp16_bf16_reduction_math_sdp(before)


def _optimizers(trained: dict[str, nn.Parameter], stage: Stage) -> dict[str, Any]:
    """Under their names in a checkpoint."""
    inner = {
        name: p
        for name, p in trained.items()
        if stage.optimizer == "muon" and p.ndim == 2 and min(p.shape) >= _LEAST_MUON_SIDE
        if "embed_tokens" not in name and "lm_head" not in name
    }
    optimizers: dict[str, Any] = {}
    if rest := _groups({name: p for name, p in trained.items() if name not in inner}, stage):
        optimizers["optimizer"] = torch.optim.AdamW(rest, betas=(0.9, 0.98), fused=True)
    if inner:
        optimizers["muon_optimizer"] = torch.optim.Muon(
            _groups(inner, stage), adjust_lr_fn="match_rms_adamw"
        )
    return optimizers


def _groups(trained: dict[str, nn.Parameter], stage: Stage) -> list[dict[str, Any]]:
    groups: dict[tuple[float, float, bool], list[tuple[str, nn.Parameter]]] = {}
    for name, parameter in trained.items():
        rate = stage.learning_rate * (stage.projector_rate if ".projector." in name else 1)
        decay = stage.weight_decay if parameter.ndim == 2 else 0.0
        groups.setdefault((rate, decay, is_sharded(parameter)), []).append((name, parameter))
    return [
        {"params": named, "lr": rate, "initial_lr": rate, "weight_decay": decay}
        for (rate, decay, _), named in groups.items()
    ]
