"""The optimisation loop that every stage shares, with checkpoints that resume exactly."""

import json
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from tqdm import tqdm
from transformers import get_cosine_schedule_with_warmup

from .recipe import Stage

#: Yields a step's losses by name. Each is backpropagated before the next is computed.
Objective = Callable[[np.random.Generator], Iterator[tuple[str, Tensor]]]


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
    optimizer = torch.optim.AdamW(_groups(trained, stage), betas=(0.9, 0.98), fused=True)
    schedule = get_cosine_schedule_with_warmup(
        optimizer, round(stage.warmup * stage.steps), stage.steps
    )
    checkpoint = folder / f"{stage.name}.resume"
    history: list[dict[str, float]] = []
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        model.load_state_dict(saved["model"], strict=False)
        optimizer.load_state_dict(saved["optimizer"])
        schedule.load_state_dict(saved["schedule"])
        history = saved["history"]

    steps = range(len(history), stage.steps)
    progress = tqdm(steps, stage.name, stage.steps, initial=steps.start, mininterval=2)
    for step in progress:
        rng = np.random.default_rng([seed, step, *stage.name.encode()])
        torch.manual_seed(rng.integers(2**31))
        losses: dict[str, float] = {}
        # On a CPU, the fused attention's backward pass is several times slower than the plain one.
        with sdpa_kernel(SDPBackend.MATH) if accelerator.device.type == "cpu" else nullcontext():
            for name, loss in objective(rng):
                accelerator.backward(loss)
                losses[name] = losses.get(name, 0.0) + loss.item()
        accelerator.clip_grad_norm_(trained.values(), stage.clip)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        history.append(losses)
        progress.set_postfix(losses, refresh=False)
        if len(history) % stage.checkpoint_every == 0:
            state = {
                "model": {**dict(model.named_buffers()), **trained},
                "optimizer": optimizer.state_dict(),
                "schedule": schedule.state_dict(),
                "history": history,
            }
            partial = checkpoint.with_suffix(".partial")
            torch.save(state, partial)
            partial.replace(checkpoint)
    (folder / f"{stage.name}.losses.json").write_text(json.dumps(history))


def _groups(trained: dict[str, nn.Parameter], stage: Stage) -> list[dict[str, Any]]:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in trained.items():
        rate = stage.learning_rate * (stage.projector_rate if ".projector." in name else 1)
        decay = stage.weight_decay if parameter.ndim == 2 else 0.0
        groups.setdefault((rate, decay), []).append(parameter)
    return [{"params": p, "lr": rate, "weight_decay": decay} for (rate, decay), p in groups.items()]
