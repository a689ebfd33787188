"""The engine and the trainer at 8B size, on random weights: `python -m bench.full_size`.

It needs no network, and 20 GB of scratch space. Speculation is off: random weights repeat
themselves, which would flatter it. It has run only with --small, on a CPU.
"""

import argparse
import asyncio
import gc
import json
import tempfile
import time
from contextlib import closing, nullcontext
from dataclasses import replace
from importlib.metadata import version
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
from shapechat.serve.engines.local.step import WITHOUT_CUDNN
from shapechat.train.memory import estimate_bytes
from shapechat.train.recipe import read_recipe
from shapechat.train.run import run_recipe
from tokenizers import ByteLevelBPETokenizer
from torch.nn.attention import sdpa_kernel
from torch.optim.optimizer import register_optimizer_step_post_hook

from .baselines import Generate

LLAMA_8B = {"vocab_size": 128256, "intermediate_size": 14336, "num_key_value_heads": 8}
SMALL_DECODER = {
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
}
SMALL_TOWER = {"points": 256, "groups": 16, "width": 32, "depth": 1, "projector_widths": [32]}
TOKENS, CLIENTS, ROUNDS = 128, 32, 3
ATTENTION = {"default attention": nullcontext, "without cuDNN": lambda: sdpa_kernel(WITHOUT_CUDNN)}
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


def rounds(clouds):
    """Batches of clouds that are each asked about once. The first warms up, and is not counted."""
    singles = [clouds[index : index + 1] for index in range(1 + ROUNDS)]
    return [*singles, clouds[-2 * CLIENTS : -CLIENTS], clouds[-CLIENTS:]]


def summary(results):
    """The best for each number of clients, from (clients, tokens/s, first token's seconds)."""
    return {
        f"{clients} at once": {
            "tokens/s": max(rate for count, rate, _ in results[1:] if count == clients),
            "first token s": min(first for count, _, first in results[1:] if count == clients),
        }
        for clients in (1, CLIENTS)
    }


def engine(model, clouds, name):
    async def ask(service, cloud):
        started, first = time.perf_counter(), None
        async for event in service.stream(cloud, "What?", Options(max_tokens=TOKENS)):  # noqa: B007
            first = first or time.perf_counter() - started
        return first, len(event.token_ids)

    async def run(service):
        results = []
        for group in rounds(clouds):
            started = time.perf_counter()
            firsts, tokens = zip(
                *await asyncio.gather(*(ask(service, c) for c in group)), strict=True
            )
            rate = sum(tokens) / (time.perf_counter() - started)
            results.append((len(group), rate, np.median(firsts)))
        return summary(results)

    settings = {"drafts": False} if name == "local" else {}
    with closing(ChatService(model, engine=name, dtype="bfloat16", settings=settings)) as service:
        held = torch.cuda.memory_allocated() / 2**30 if GPU else None
        return asyncio.run(run(service)) | {"idle GiB": held}


def baseline(model, clouds):
    peer, figures = Generate(model, torch.bfloat16), {}
    peer.model.tower.bfloat16()
    for name, attention in ATTENTION.items():
        results = []
        for group in rounds(clouds)[::2]:
            requests = [(cloud, "What?", []) for cloud in group]
            with attention():
                rate = peer.run(requests, len(group), TOKENS)["tokens/s"]
                first = len(group) / peer.run(requests, len(group), 1)["objects/s"]
            results.append((len(group), rate, first))
        figures[name] = summary(results)
    return figures


def trainer(folder, items, text, tower):
    """The paper's stage 2 with LoRA. The first step warms up, and the second is timed."""
    (corpus := folder / "tuning").mkdir()
    write_split(corpus, "train", items)
    record = Record("What?", Steps(*["It has parts. " * 7] * 3), "It is a thing. " * 6)
    append_records(corpus, "train-0000", (CorpusRecord(o.id, "whole", record) for o in items))
    paper = read_recipe("paper-llm-lora")
    stage = replace(paper.stages[-1], epochs=0, steps=2, batch=CLIENTS)
    recipe = replace(paper, stages=[stage], start=str(folder / "model"), decoder=None, encoder=None)
    ends = []

    def note_end(*_):
        if GPU:
            torch.cuda.synchronize()
        ends.append(time.perf_counter())

    with register_optimizer_step_post_hook(note_end):
        run_recipe(recipe, folder, folder / "run")
    return {
        "samples": CLIENTS,
        "micro-batch": stage.micro_batch,
        "step s": ends[1] - ends[0],
        "losses": json.loads((folder / f"run/{stage.name}.losses.json").read_text()),
        "estimated GiB": estimate_bytes(text, tower, recipe, stage, 1) / 2**30,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="only to check that this script runs")
    parser.add_argument("--engine", choices=["local", "vllm"], default="local")
    parser.add_argument("--out", type=Path, help="a JSON file for the figures")
    arguments = parser.parse_args()
    sizes = SMALL_DECODER if arguments.small else LLAMA_8B
    text = transformers.LlamaConfig(**sizes, eos_token_id=0)
    tower = TowerConfig(**SMALL_TOWER if arguments.small else {})
    items = generate(2 * CLIENTS + ROUNDS + 1)
    clouds = [item.points for item in items]
    report = {"gpu": torch.cuda.get_device_name() if GPU else None, "new tokens": TOKENS}
    report["libraries"] = {name: version(name) for name in ("torch", "transformers", "triton")}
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
            report[name] = step()
            report[name]["peak GiB"] = torch.cuda.max_memory_allocated() / 2**30 if GPU else None
            print(name, json.dumps(report[name]), flush=True)
            if arguments.out:
                arguments.out.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
