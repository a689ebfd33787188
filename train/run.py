"""Running a recipe: each stage starts from the folder that the one before it wrote."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState

from ..common.atomic import replace_text
from ..corpus.shards import shard_splits
from ..model.checkpoint import locate
from ..model.export import write_model
from ..model.fingerprint import model_fingerprint
from ..model.modeling import ShapeChatModel
from .building import first_configs, stage_model
from .calibrate import calibrate
from .data.conversations import RecordConversations
from .data.labelled import LabelledObjects
from .data.marked import MarkedMeshes
from .data.perceiver import Perceiver
from .data.sampler import AugmentingSampler
from .data.stream import RecordStream
from .loop import Objective, optimise
from .memory import check_memory
from .objectives.encoder import pretraining_objective
from .objectives.parts import parts_objective
from .objectives.pieces import pieces_objective
from .objectives.supervised import supervised_objective
from .parallel import gather_trained, shard_layers
from .preflight import check_stage
from .recipe import Recipe, parse_recipe
from .resume import discard_progress
from .stages import (
    STAGE_SETTINGS,
    AugmentedStage,
    EncoderStage,
    PartsStage,
    PiecesStage,
    RecipeError,
    RecordStage,
    Stage,
    ViewsStage,
)
from .view_head import add_view_head

_Dataset = RecordStream | LabelledObjects | MarkedMeshes


def run_recipe(recipe: Recipe, corpus: Path, out: Path) -> Path:
    """Train the stages that `out` does not hold yet, and return the last one's folder."""
    on_corpora = (s for s in recipe.stages if isinstance(s, AugmentedStage | RecordStage))
    for folder in {corpus / getattr(stage, "corpus", "") for stage in on_corpora}:
        shard_splits(folder, recipe.test_shards)  # before any download
    # accelerate keeps its precision in process-wide state.
    AcceleratorState._reset_state()
    precision = "bf16" if recipe.precision == "bfloat16" else "no"
    accelerator = Accelerator(mixed_precision=precision, cpu=not torch.cuda.is_available())
    text, tower = first_configs(recipe)
    for stage in recipe.stages:
        if not (out / stage.name).exists():
            check_stage(text, tower, stage, accelerator.num_processes)
            check_memory(text, tower, recipe, stage, accelerator)

    labelled = cache(lambda: LabelledObjects(recipe, corpus, tower.parts))
    datasets = [_dataset(recipe, stage, corpus, labelled) for stage in recipe.stages]
    starts = filter(None, [recipe.start, recipe.decoder, recipe.encoder])
    inputs: dict[str, Any] = {"weights": [model_fingerprint(locate(name)) for name in starts]}
    previous: Path | None = None
    for count, (stage, dataset) in enumerate(zip(recipe.stages, datasets, strict=True), 1):
        if dataset is not None:
            inputs[f"{stage.name} data"] = dataset.digest
        if isinstance(dataset, LabelledObjects):
            inputs |= {"objects": len(dataset.objects), "labels": dataset.labels}
        elif isinstance(dataset, RecordStream) and isinstance(stage, RecordStage):
            inputs[f"{stage.name} records"] = len(dataset)
            steps = stage.steps or math.ceil(stage.epochs * len(dataset) / stage.batch)
            stage = replace(stage, steps=steps, epochs=0)
        with accelerator.main_process_first():
            _claim(out, recipe, count, inputs, accelerator.is_main_process)
        if not (out / stage.name).exists():
            _run_stage(recipe, stage, dataset, previous, out, accelerator)
        previous = out / stage.name
    return out / recipe.stages[-1].name


def _dataset(
    recipe: Recipe, stage: Stage, corpus: Path, labelled: Callable[[], LabelledObjects]
) -> _Dataset | None:
    if isinstance(stage, RecordStage):
        choice = recipe.subset, recipe.seed, recipe.test_shards
        return RecordStream(corpus / stage.corpus, *choice, stage.together, stage.every_turn)
    if isinstance(stage, PiecesStage):
        return MarkedMeshes(corpus, stage)
    return labelled() if isinstance(stage, AugmentedStage) else None


def _claim(out: Path, recipe: Recipe, count: int, inputs: dict[str, Any], writes: bool) -> None:
    """Keep work done with other settings, weights or data from passing for stage `count`'s."""
    name, stages = recipe.stages[count - 1].name, asdict(recipe)["stages"]
    record = out / f"{name}.settings.json"
    if not ((out / name).exists() or (out / f"{name}.resume").exists()):
        if writes:
            replace_text(record, json.dumps(asdict(recipe) | {"stages": stages[:count]} | inputs))
        return
    try:
        then = json.loads(record.read_bytes())
        settings = {each.name: then[each.name] for each in fields(Recipe) if each.name in then}
        # An earlier release also recorded settings that no stage has now.
        done = [{k: v for k, v in s.items() if k in STAGE_SETTINGS} for s in settings.pop("stages")]
        settings["stage"] = done + stages[count:]
        same = parse_recipe(settings) == recipe and all(
            then.get(k, v) == v for k, v in inputs.items()
        )
    except (FileNotFoundError, KeyError, TypeError, ValueError):
        same = False
    if not same:
        raise RecipeError(
            f"{out} holds a stage {name} from another recipe, model or corpus; use another --out."
        )


def _run_stage(
    recipe: Recipe,
    stage: Stage,
    dataset: _Dataset | None,
    previous: Path | None,
    out: Path,
    accelerator: Accelerator,
) -> None:
    model, tokenizer = stage_model(recipe, stage, previous)
    if sharded := isinstance(stage, RecordStage) and stage.shard and accelerator.num_processes > 1:
        shard_layers(model.language_model.model.layers, accelerator)
    torch.nn.Module.to(model, accelerator.device)
    if isinstance(stage, ViewsStage):
        add_view_head(model, stage, accelerator.device)
    if dataset is not None:
        objective = _objective(model, tokenizer, dataset, recipe, stage, accelerator, out)
        optimise(model, objective, stage, accelerator, recipe.seed, out)
    if isinstance(stage, EncoderStage) and stage.validate and isinstance(dataset, LabelledObjects):
        report = calibrate(model.tower, dataset.validation, dataset.meanings)
        replace_text(out / f"{stage.name}.validation.json", json.dumps(report))

    trained = gather_trained(model, accelerator) if sharded else {}
    if accelerator.is_main_process:
        if sharded:
            model, _ = stage_model(recipe, stage, previous)
            model.load_state_dict(trained, strict=False)
        if model.config.base_decoder is None:
            model.merge()
        else:
            torch.nn.Module.to(model, torch.float16)  # halves a checkpoint meant to be small
        write_model(model, tokenizer, out / stage.name)
        discard_progress(out / f"{stage.name}.resume")
    accelerator.wait_for_everyone()


def _objective(
    model: ShapeChatModel,
    tokenizer: Any,
    dataset: _Dataset,
    recipe: Recipe,
    stage: Stage,
    accelerator: Accelerator,
    out: Path,
) -> Objective:
    if isinstance(dataset, MarkedMeshes):
        return pieces_objective(model.tower, dataset.examples(recipe.seed, out), dataset.stage)
    if isinstance(dataset, RecordStream):
        assert isinstance(stage, RecordStage)
        perceiver = Perceiver(model, recipe, accelerator, out / "seen")
        records = RecordConversations(perceiver, dataset, recipe, stage, accelerator)
        return supervised_objective(model, tokenizer, records, stage, accelerator)
    assert isinstance(stage, EncoderStage | PartsStage)
    objects = dataset.seen_by(stage)
    sampler = AugmentingSampler(objects, model.tower.config, recipe, stage.scan_share)
    if isinstance(stage, EncoderStage):
        return pretraining_objective(model.tower, sampler, dataset, stage, accelerator)
    return parts_objective(model.tower, sampler, stage, accelerator)
