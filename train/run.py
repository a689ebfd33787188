"""Running a recipe: each stage starts from the folder that the one before it wrote."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState

from ..corpus.objects import read_objects
from ..model.checkpoint import (
    fill,
    load_tokenizer,
    locate,
    read_config,
    read_encoder_config,
    read_tensors,
    tokenizer_with_point,
)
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
    sampler = ViewSampler(objects, _tower_config(recipe), recipe.color_dropout)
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


def _tower_config(recipe: Recipe) -> TowerConfig:
    if recipe.start:
        return read_config(locate(recipe.start)).tower_config
    given = read_encoder_config(locate(recipe.encoder)).to_dict() if recipe.encoder else {}
    # The other model's head does not come with its encoder.
    headless = {"text_encoder": None, "embedding_width": 0, "labels": []}
    return TowerConfig(**given | headless | recipe.tower)


def _first_model(recipe: Recipe, decoder: str, labels: list[str]) -> ShapeChatModel:
    tower = _tower_config(recipe)
    if tower.text_encoder:
        tower.labels, tower.embedding_width = labels, TextEncoder(tower.text_encoder).width
    model = new_model(decoder, tower)
    if recipe.encoder:
        fill(model.tower.encoder, read_tensors(locate(recipe.encoder), "tower.encoder."))
    return model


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
    if previous is None and recipe.decoder:
        model = _first_model(recipe, recipe.decoder, sampler.labels)
        model.language_model.to(dtype)
        tokenizer = tokenizer_with_point(locate(recipe.decoder))
    else:
        folder = previous or locate(recipe.start)
        model = ShapeChatModel.from_pretrained(folder, dtype=dtype, merge=False)
        tokenizer = load_tokenizer(folder)
    model.config.style = recipe.style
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
