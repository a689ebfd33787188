"""The engine and the trainer at 8B size, on random weights: `python -m bench.full_size`.

It needs no network, and 20 GB of scratch space. It has run only with --small, on a CPU.
"""

import argparse
import asyncio
import gc
import json
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import transformers
from shapechat.common.reasoning import Steps
from shapechat.corpus.records import Record
from shapechat.corpus.shards import write_split
from shapechat.corpus.store import CorpusRecord, append_records
from shapechat.corpus.synthetic import generate
from shapechat.model.config import TowerConfig
from shapechat.model.modeling import new_model, pick_device
from shapechat.serve import Options
from shapechat.serve.chat import ChatService
from shapechat.train.memory import estimate_bytes
from shapechat.train.recipe import read_recipe
from shapechat.train.run import run_recipe
from tokenizers import ByteLevelBPETokenizer

from .baselines import Generate

LLAMA_8B = {"vocab_size": 128256, "intermediate_size": 14336, "num_key_value_heads": 8}
SMALL_DECODER = {
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
}
SMALL_TOWER = {"points": 256, "groups": 16, "width": 32, "depth": 1, "projector_widths": [32]}
TOKENS, CLIENTS = 64, 16
GPU = torch.cuda.is_available()


def write_model(folder, text, tower):
    bpe = ByteLevelBPETokenizer()
    bpe.train_from_iterator([""], show_progress=False, special_tokens=["<|end|>"])
    template = "{% for m in messages %}{{ m.content }}<|end|>{% endfor %}"
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, eos_token="<|end|>", chat_template=template
    ).save_pretrained(folder / "decoder")
    with pick_device():
        decoder = transformers.AutoModelForCausalLM.from_config(text, dtype=torch.bfloat16)
    decoder.save_pretrained(folder / "decoder")
    new_model(str(folder / "decoder"), tower).save_pretrained(folder / "model")


def engine(model, clouds, name):
    """The first cloud warms it up, the second is asked alone, and the rest together."""

    async def ask(service, cloud):
        started, first = time.perf_counter(), None
        async for event in service.stream(cloud, "What?", Options(max_tokens=TOKENS)):  # noqa: B007
            first = first or time.perf_counter() - started
        return first, len(event.token_ids)

    async def run(service):
        figures = {}
        for group in clouds[:1], clouds[1:2], clouds[2:]:
            started = time.perf_counter()
            firsts, tokens = zip(
                *await asyncio.gather(*(ask(service, c) for c in group)), strict=True
            )
            rate = sum(tokens) / (time.perf_counter() - started)
            figures[len(group)] = {"tokens/s": rate, "first token s": np.median(firsts)}
        return figures

    with closing(ChatService(model, engine=name, dtype="bfloat16")) as service:
        return asyncio.run(run(service))


def baseline(model, clouds):
    peer, figures = Generate(model, torch.bfloat16), {}
    for group in clouds[:1], clouds[1:2], clouds[2:]:
        requests = [(cloud, "What?", []) for cloud in group]
        first = len(group) / peer.run(requests, len(group), 1)["objects/s"]
        rate = peer.run(requests, len(group), TOKENS)["tokens/s"]
        figures[len(group)] = {"tokens/s": rate, "first token s": first}
    return figures


def trainer(folder, items, text, tower):
    """Two steps of the paper's stage 2 with LoRA, which is also the backward pass in bfloat16."""
    (corpus := folder / "tuning").mkdir()
    write_split(corpus, "train", items)
    record = Record("What?", Steps(*["It has parts. " * 7] * 3), "It is a thing. " * 6)
    append_records(corpus, "train-0000", (CorpusRecord(o.id, "whole", record) for o in items))
    paper = read_recipe("paper-llm-lora")
    stage = replace(paper.stages[-1], epochs=0, steps=2, batch=CLIENTS)
    recipe = replace(paper, stages=[stage], start=str(folder / "model"), decoder=None, encoder=None)
    started = time.perf_counter()
    run_recipe(recipe, folder, folder / "run")
    return {
        "seconds, with loading and saving": time.perf_counter() - started,
        "losses": json.loads((folder / f"run/{stage.name}.losses.json").read_text()),
        "estimated GiB": estimate_bytes(text, tower, recipe, stage, 1) / 2**30,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="only to check that this script runs")
    parser.add_argument("--engine", choices=["local", "vllm"], default="local")
    arguments = parser.parse_args()
    sizes = SMALL_DECODER if arguments.small else LLAMA_8B
    text = transformers.LlamaConfig(**sizes, eos_token_id=0)
    tower, items = TowerConfig(**SMALL_TOWER if arguments.small else {}), generate(CLIENTS + 2)
    clouds = [item.points for item in items]
    versions = {"torch": torch.__version__, "transformers": transformers.__version__}
    print(json.dumps({"gpu": torch.cuda.get_device_name() if GPU else None} | versions))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_model(folder, text, tower)
        steps = {
            arguments.engine: lambda: engine(folder / "model", clouds, arguments.engine),
            "generate": lambda: baseline(folder / "model", clouds),
            "stage 2": lambda: trainer(folder, items, text, tower),
        }
        for name, step in steps.items():
            gc.collect()
            if GPU:
                torch.cuda.empty_cache()
                torch.cuda.reset_peak_memory_stats()
            figures = {name: step()}
            peak = torch.cuda.max_memory_allocated() / 2**30 if GPU else None
            print(json.dumps(figures | {"peak GiB": peak}), flush=True)


if __name__ == "__main__":
    main()
