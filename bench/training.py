"""Stage 2's speed, beside a plain transformers and peft loop: `python -m bench.training`.

Both train the same LoRA matrices and projectors on the same records, in bfloat16, on the
small experiment's decoder. The records are short ones from `corpus compose`, and each run's first
step is not timed.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from peft import LoraConfig, get_peft_model
from shapechat.corpus.compose import compose_corpus
from shapechat.model.checkpoint import locate, tokenizer_with_point
from shapechat.model.modeling import new_model
from shapechat.model.prompt import PromptBuilder
from shapechat.model.tower import model_input
from shapechat.train.building import first_configs, stage_model
from shapechat.train.data.conversations import Conversation, RecordConversations
from shapechat.train.data.perceiver import Perceiver
from shapechat.train.data.stream import RecordStream
from shapechat.train.loop import optimise
from shapechat.train.objectives.language import conversation_prompt
from shapechat.train.objectives.supervised import supervised_objective
from shapechat.train.recipe import Recipe, read_recipe
from torch.nn.utils.rnn import pad_sequence

from .objects import corpus_folder

LORA = {"r": 16, "lora_alpha": 32}


def ours(recipe, stage, stream, accelerator, folder):
    model, tokenizer = stage_model(recipe, stage, None)
    torch.nn.Module.to(model, accelerator.device)
    source = RecordConversations(
        Perceiver(model, recipe, accelerator, folder), stream, recipe, stage, accelerator
    )
    objective, starts = supervised_objective(model, tokenizer, source, stage, accelerator), []

    def timed(step, rng):
        starts.append(time.perf_counter())
        return objective(step, rng)

    optimise(model, timed, stage, accelerator, 0, folder)
    return time.perf_counter() - starts[1]


def plain(recipe, stage, stream, accelerator, folder):
    """Padded batches, logits for every position, and the frozen encoder run at every step."""
    model = new_model(recipe.decoder, first_configs(recipe)[1]).requires_grad_(False)
    model.language_model.to(torch.bfloat16)
    model.language_model = get_peft_model(
        model.language_model, LoraConfig(**LORA, target_modules="all-linear")
    )
    model.tower.projector.requires_grad_(True)
    torch.nn.Module.to(model, accelerator.device)
    prompts = PromptBuilder(tokenizer_with_point(locate(recipe.decoder)), model.config)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer, starts = torch.optim.AdamW(trained, stage.learning_rate), []
    for step in range(stage.steps):
        starts.append(time.perf_counter())
        batch = [stream[step * stage.batch + n] for n in range(stage.batch)]
        rng = np.random.default_rng([0, step, *stage.name.encode()])
        rng.integers(2**31)  # as our loop does, so that the same samples reason
        styles = np.where(rng.random(stage.batch) >= recipe.direct_share, recipe.style, "none")
        for first in range(0, stage.batch, stage.micro_batch):
            some, rows, clouds = batch[first : first + stage.micro_batch], [], []
            for each, style in zip(some, styles[first:], strict=False):
                source = each.clouds.load(each.item).source
                size = np.ptp(source["xyz"], axis=0).tolist()
                rows.append(conversation_prompt(prompts, Conversation(each.turns, style, size)))
                clouds.append(model_input(source, model.tower.config))
            ids, is_reply, mask = (
                pad_sequence([torch.tensor(row) for row in column], batch_first=True)
                for column in (*zip(*rows, strict=True), [[1] * len(row.ids) for row in rows])
            )
            inputs = {"input_ids": ids, "points": torch.stack(clouds), "attention_mask": mask}
            inputs["labels"] = ids.where(is_reply, -100)
            with accelerator.autocast():
                model(**{k: v.to(accelerator.device) for k, v in inputs.items()}).loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return time.perf_counter() - starts[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--micro-batch", type=int, nargs="+", default=[4, 16])
    arguments, stages = parser.parse_args(), read_recipe("finetune").stages
    decoder = read_recipe("experiment").decoder
    recipe = Recipe(stages, decoder, {"view_tokens": 0}, encoder="default")
    accelerator = Accelerator(mixed_precision="bf16")
    with tempfile.TemporaryDirectory() as scratch:
        corpus, held = Path(scratch, "corpus"), read_recipe("default").test_shards
        compose_corpus(corpus_folder(), corpus, test_shards=held, generated=0, seed=0)
        stream = RecordStream(corpus, "all", 0)
        for size in arguments.micro_batch:
            settings = {
                "steps": arguments.steps + 1,
                "batch": 16,
                "micro_batch": size,
                "lora": LORA,
                "projector_rate": 0.05,
                "together": 1,
                "int8": False,
            }
            stage = replace(recipe.stages[0], epochs=0, **settings)
            for run in ours, plain:
                seconds = run(recipe, stage, stream, accelerator, Path(scratch))
                rate = arguments.steps * stage.batch / seconds
                print(f"{run.__name__}, micro-batches of {size}: {rate:.2f} samples/s")


if __name__ == "__main__":
    main()
