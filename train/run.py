"""Running a recipe: each stage starts from the folder that the one before it wrote."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState

from ..corpus.objects import read_objects
from ..model.checkpoint import locate, tokenizer_with_point
from ..model.config import TowerConfig
from ..model.export import write_model
from ..model.modeling import ShapeChatModel, new_model
from ..model.text_encoder import TextEncoder
from .instruct import instruction_objective
from .loop import optimise
from .pretrain import pretraining_objective
from .recipe import Recipe, RecipeError, Stage
from .views import ViewSampler


def run_recipe(recipe: Recipe, corpus: Path, out: Path) -> Path:
    """Train the stages that `out` does not hold yet, and return the last one's folder."""
    objects = read_objects(corpus, test_shards=recipe.test_shards)
    sampler = ViewSampler(objects, TowerConfig(**recipe.tower).points, recipe.color_dropout)
    out.mkdir(parents=True, exist_ok=True)
    settings = asdict(recipe) | {"objects": len(objects), "labels": sampler.labels}
    previous: Path | None = None
    for count, stage in enumerate(recipe.stages, 1):
        _claim(out, stage, settings | {"stages": settings["stages"][:count]})
        if not (out / stage.name).exists():
            _run_stage(recipe, stage, sampler, previous, out)
        previous = out / stage.name
    return out / recipe.stages[-1].name


def _claim(out: Path, stage: Stage, settings: dict) -> None:
    """Keep work done under other settings from passing for this stage's."""
    record = out / f"{stage.name}.settings.json"
    started = (out / stage.name).exists() or (out / f"{stage.name}.resume").exists()
    if not started:
        record.write_text(json.dumps(settings))
    elif not record.exists() or json.loads(record.read_text()) != settings:
        raise RecipeError(f"{out} holds a stage {stage.name} from another recipe or corpus.")


def _first_model(recipe: Recipe, labels: list[str]) -> ShapeChatModel:
    tower = TowerConfig(**recipe.tower)
    if tower.text_encoder:
        tower.labels, tower.embedding_width = labels, TextEncoder(tower.text_encoder).width
    return new_model(recipe.decoder, tower, style=recipe.style)


def _run_stage(
    recipe: Recipe, stage: Stage, sampler: ViewSampler, previous: Path | None, out: Path
) -> None:
    # accelerate keeps its precision in process-wide state.
    AcceleratorState._reset_state()
    accelerator = Accelerator(mixed_precision="bf16" if recipe.precision == "bfloat16" else "no")
    if accelerator.num_processes > 1:
        raise RecipeError("Training runs in one process; start it without a launcher.")
    torch.manual_seed(recipe.seed)
    # A decoder whose own weights are trained needs them in float32.
    frozen = stage.train not in ("layers", "all")
    dtype = getattr(torch, recipe.precision) if frozen else torch.float32
    if previous is None:
        model = _first_model(recipe, sampler.labels)
        model.language_model.to(dtype)
    else:
        model = ShapeChatModel.from_pretrained(previous, dtype=dtype, merge=False)
    tokenizer = tokenizer_with_point(locate(recipe.decoder))
    model.eval().requires_grad_(False)
    torch.nn.Module.to(model, accelerator.device)

    if stage.train == "encoder":
        objective = pretraining_objective(model.tower, sampler, stage, accelerator)
    else:
        objective = instruction_objective(model, tokenizer, sampler, recipe, stage, accelerator)
    optimise(model, objective, stage, accelerator, recipe.seed, out)

    if model.config.base_decoder is None:
        model.merge()
    else:
        torch.nn.Module.to(model, torch.float16)  # halves a checkpoint that is meant to be small
    write_model(model, tokenizer, out / stage.name)
    (out / f"{stage.name}.resume").unlink(missing_ok=True)
