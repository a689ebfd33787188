"""A rough estimate of a stage's memory, made before any weights are read."""

from typing import Any

import psutil
import torch
from accelerate import Accelerator
from transformers import AutoModelForCausalLM

from ..model.config import TowerConfig
from ..model.tower import PointTower
from .recipe import Recipe
from .stages import RecipeError, RecordStage, Stage

#: The tokens of text assumed in a sample.
_TEXT_TOKENS = 400
#: For each trained parameter: its gradient and AdamW's two moments, in float32.
_TRAINING_BYTES = 12


def estimate_bytes(
    text: Any, tower: TowerConfig, recipe: Recipe, stage: Stage, processes: int
) -> float:
    """For one process. It errs low, so that a stage which could run is not refused."""
    with torch.device("meta"):
        decoder: Any = AutoModelForCausalLM.from_config(text)
        point_tower = PointTower(tower, text.hidden_size)
    total, in_layers, in_tower, in_projector = (
        sum(parameter.numel() for parameter in module.parameters())
        for module in (decoder, decoder.model.layers, point_tower, point_tower.projector)
    )
    depth, width = text.num_hidden_layers, 2 if recipe.precision == "bfloat16" else 4
    if not isinstance(stage, RecordStage):
        return total * width + (4 + _TRAINING_BYTES) * in_tower
    divided = processes if stage.shard else 1
    here = total - in_layers + in_layers / divided
    trained = {"all": here, "layers": in_layers / divided * len(stage.layers) / depth}
    weights = here * (4 if stage.train in trained else width) + 4 * in_tower
    state = _TRAINING_BYTES * (trained.get(stage.train, 0) + in_projector)

    share = stage.batch // processes
    tokens = min(stage.micro_batch, share) * (tower.prefix_length + _TEXT_TOKENS)
    one_layer = (10 * text.hidden_size + 3 * text.intermediate_size) * width
    kept = text.hidden_size * width if stage.gradient_checkpointing else one_layer
    decoding = tokens * (depth * kept + one_layer) if stage.language_weight else 0
    # The prefixes of a whole step, their gradients and the projectors' activations.
    prefixes = (
        share * tower.prefix_length * (8 * text.hidden_size + 8 * sum(tower.projector_widths))
    )
    return weights + state + decoding + prefixes


def check_memory(
    text: Any, tower: TowerConfig, recipe: Recipe, stage: Stage, accelerator: Accelerator
) -> None:
    needed = estimate_bytes(text, tower, recipe, stage, accelerator.num_processes)
    if accelerator.device.type == "cuda":
        place, room = "each GPU", torch.cuda.get_device_properties(accelerator.device).total_memory
    else:
        place, room = "this machine", psutil.virtual_memory().total
    if needed > room:
        remedies = {'train = "lora"': stage.train in ("layers", "all")}
        if isinstance(stage, RecordStage):
            remedies["gradient_checkpointing = true"] = not stage.gradient_checkpointing
            remedies["a smaller micro_batch"] = stage.micro_batch > 1
            remedies |= {"shard = true": not stage.shard, "more GPUs": True}
        advice = ", ".join(remedy for remedy, helps in remedies.items() if helps)
        raise RecipeError(
            f"Stage {stage.name} needs about {needed / 2**30:.0f} GiB, and {place} has "
            f"{room / 2**30:.0f}; try {advice + ' or ' * bool(advice)}a smaller decoder."
        )
