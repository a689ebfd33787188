"""Running a recipe: each stage starts from the folder that the one before it wrote."""

import json
import math
from dataclasses import MISSING, asdict, fields, replace
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState

from ..model.export import write_model
from ..model.modeling import ShapeChatModel
from .building import first_configs, stage_model
from .calibrate import calibrate
from .data.labelled import LabelledObjects
from .data.sampler import AugmentingSampler
from .data.stream import RecordStream
from .loop import Objective, optimise
from .memory import check_memory
from .objectives.encoder import pretraining_objective
from .objectives.instruct import instruction_objective
from .objectives.parts import parts_objective
from .objectives.supervised import stored_objective
from .parallel import gather_shards, shard_layers
from .recipe import Recipe, RecipeError, Stage


def run_recipe(recipe: Recipe, corpus: Path, out: Path) -> Path:
    """Train the stages that `out` does not hold yet, and return the last one's folder."""
    # accelerate keeps its precision in process-wide state.
    AcceleratorState._reset_state()
    precision = "bf16" if recipe.precision == "bfloat16" else "no"
    accelerator = Accelerator(mixed_precision=precision, cpu=not torch.cuda.is_available())
    text, tower = first_configs(recipe)
    for stage in recipe.stages:
        if not (out / stage.name).exists():
            _check_processes(stage, accelerator.num_processes)
            check_memory(text, tower, recipe, stage, accelerator)

    labelled = any(not stage.records for stage in recipe.stages)
    material = LabelledObjects(recipe, corpus, bool(tower.parts)) if labelled else None
    streams = {
        name: RecordStream(corpus / name, recipe.subset, recipe.seed, recipe.test_shards)
        for name in {stage.corpus for stage in recipe.stages if stage.records}
    }
    settings = asdict(recipe)
    if material:
        settings |= {"objects": len(material.objects), "labels": material.labels}
    out.mkdir(parents=True, exist_ok=True)
    previous: Path | None = None
    for count, stage in enumerate(recipe.stages, 1):
        source = streams[stage.corpus] if stage.records else material
        assert source is not None
        if isinstance(source, RecordStream):
            settings |= {f"{stage.name} records": len(source)}
            steps = stage.steps or math.ceil(stage.epochs * len(source) / stage.batch)
            stage = replace(stage, steps=steps, epochs=0)
        with accelerator.main_process_first():
            so_far = {"stages": settings["stages"][:count]}
            _claim(out, settings | so_far, accelerator.is_main_process)
        if not (out / stage.name).exists():
            _run_stage(recipe, stage, source, previous, out, accelerator)
        previous = out / stage.name
    return out / recipe.stages[-1].name


def _check_processes(stage: Stage, processes: int) -> None:
    if processes > 1 and not stage.records:
        raise RecipeError(f"Stage {stage.name} has no records, so it runs without a launcher.")
    if stage.batch % processes:
        raise RecipeError(
            f"Stage {stage.name}'s batch does not divide between {processes} processes."
        )


def _claim(out: Path, settings: dict[str, Any], writes: bool) -> None:
    """Keep work done under other settings from passing for that of the last of their stages."""
    name = settings["stages"][-1]["name"]
    record = out / f"{name}.settings.json"
    if (out / name).exists() or (out / f"{name}.resume").exists():
        if not record.exists() or _unusual(json.loads(record.read_text())) != _unusual(settings):
            raise RecipeError(f"{out} holds a stage {name} from another recipe or corpus.")
    elif writes:
        record.write_text(json.dumps(settings))


def _unusual(settings: dict[str, Any], kind: type = Recipe) -> dict[str, Any]:
    """Without those at their defaults, so that a record made before they existed still agrees."""
    defaults = {
        f.name: f.default if f.default_factory is MISSING else f.default_factory()
        for f in fields(kind)
    }
    kept = {name: value for name, value in settings.items() if value != defaults.get(name, MISSING)}
    return kept | {"stages": [_unusual(stage, Stage) for stage in settings.get("stages", ())]}


def _run_stage(
    recipe: Recipe,
    stage: Stage,
    source: RecordStream | LabelledObjects,
    previous: Path | None,
    out: Path,
    accelerator: Accelerator,
) -> None:
    model, tokenizer = stage_model(recipe, stage, previous)
    if sharded := stage.shard and accelerator.num_processes > 1:
        shard_layers(model.language_model.model.layers, accelerator)
    torch.nn.Module.to(model, accelerator.device)
    objective = _objective(model, tokenizer, source, recipe, stage, accelerator)
    optimise(model, objective, stage, accelerator, recipe.seed, out)
    if stage.validate and isinstance(source, LabelledObjects):
        report = calibrate(model.tower, source.validation, source.meanings)
        (out / f"{stage.name}.validation.json").write_text(json.dumps(report))

    trained = gather_shards({name: p for name, p in model.named_parameters() if p.requires_grad})
    if accelerator.is_main_process:
        if sharded:
            model, _ = stage_model(recipe, stage, previous)
            model.load_state_dict(trained, strict=False)
        if model.config.base_decoder is None:
            model.merge()
        else:
            torch.nn.Module.to(model, torch.float16)  # halves a checkpoint meant to be small
        write_model(model, tokenizer, out / stage.name)
        (out / f"{stage.name}.resume").unlink(missing_ok=True)
    accelerator.wait_for_everyone()


def _objective(
    model: ShapeChatModel,
    tokenizer: Any,
    source: RecordStream | LabelledObjects,
    recipe: Recipe,
    stage: Stage,
    accelerator: Accelerator,
) -> Objective:
    if isinstance(source, RecordStream):
        return stored_objective(model, tokenizer, source, recipe, stage, accelerator)
    sampler = AugmentingSampler(source.seen_by(stage), model.tower.config, recipe, stage.scan_share)
    if stage.train == "encoder":
        pictured = source.pictured(accelerator)
        return pretraining_objective(
            model.tower, sampler, source.labels, pictured, stage, accelerator
        )
    if stage.train == "parts":
        return parts_objective(model.tower, sampler, stage, accelerator)
    return instruction_objective(model, tokenizer, sampler, recipe, stage, accelerator)
