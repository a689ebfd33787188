"""The real server beside llama.cpp: `make bench-serve ARGS="--llama-cpp CHECKOUT"`.

The checkout needs `build/bin/llama-batched-bench`, built for this CPU.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import torch
from safetensors import safe_open
from shapechat.model.checkpoint import locate, read_config
from shapechat.serve import AsyncClient

from . import llama_cpp
from .objects import objects, save

COMMAND = Path(sys.executable).with_name("shapechat")
ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "bench/results"
#: How many objects a lone client asks about, one after another.
ALONE = 4
FOLLOW_UP = "How do I use it?"


@contextmanager
def server(model, **settings):
    command = [COMMAND, "serve", "--engine", "local", "--grpc-port", "0", "--http-port", "0"]
    command += ["--engine-settings", json.dumps(settings), *(["--model", model] if model else [])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            words = process.stdout.readline().split()
            yield psutil.Process(process.pid), words[3], words[-1]
        finally:
            process.terminate()


def unseen_questions():
    """The opening questions of the conversations that no stage trains on, in a seeded order."""
    listings = sorted(ROOT.glob("data/conversations/*.jsonl"))
    rows = [json.loads(line) for path in listings for line in path.read_bytes().splitlines()]
    found = [c[0]["question"] for r in rows if r["split"] == "test" for c in r["conversations"]]
    return np.random.default_rng(0).permutation(sorted(set(found))).tolist()


async def timed(client, shape, question, **options):
    """The reply, with the seconds to its first piece and to its end."""
    sent, times = time.perf_counter(), []
    async for event in client.stream(shape, question, **options):  # noqa: B007
        times.append(time.perf_counter() - sent)
    return event, times[0], times[-1]


async def load(client, asked, clients):
    """Each client sends its next question as soon as its last is answered."""
    waiting = iter([(await client.upload(path, up="z"), question) for path, question in asked])
    results, started = [], time.perf_counter()

    async def one_client():
        results.extend([await timed(client, *each) for each in waiting])

    await asyncio.gather(*(one_client() for _ in range(clients)))
    seconds, (replies, firsts, wholes) = time.perf_counter() - started, zip(*results, strict=True)
    written = sum(reply.usage.completion_tokens for reply in replies)
    row = {"tokens/s": written / seconds, "first token s": np.median(firsts)}
    if clients == 1:
        row["decoding tokens/s"] = (written - len(replies)) / (sum(wholes) - sum(firsts))
    prompt = np.mean([reply.usage.prompt_tokens for reply in replies])
    return row | {"prompt": round(prompt), "reply": round(written / len(replies))}


async def conversations(client, asked):
    """From a new file to the first token, and a follow-up's whole reply."""
    firsts, wholes = [], []
    for path, question in asked:
        reply, first, _ = await timed(client, path, question, up="z")
        history = [(question, reply.answer)]
        wholes.append((await timed(client, path, FOLLOW_UP, up="z", history=history))[2])
        firsts.append(first)
    return {"new file to first token s": np.median(firsts), "follow-up s": np.median(wholes)}


async def ours(model, asked, crowd, drafts):
    rows, figures = {}, {}
    with server(model, drafts=drafts) as (process, address, _):
        async with AsyncClient(address) as client:
            rows[1] = await load(client, asked[:ALONE], 1)
            if drafts:
                figures = await conversations(client, asked[ALONE : 2 * ALONE])
                family = [process, *process.children(recursive=True)]
                figures["GiB with one client"] = sum(p.memory_info().rss for p in family) / 2**30
                figures["dtype"] = (await client.info()).dtype
            rows[crowd] = await load(client, asked[2 * ALONE :], crowd)
    return rows, figures


def command_seconds(model, *arguments):
    command, started = [COMMAND, *arguments, *["--model", model] * bool(model)], time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def bandwidth_limit(decoder, dtype):
    """Tokens a second, if a token cost only one read of the weights at the memory's speed."""
    block, count = torch.ones(2**28), 0
    speed = block.nbytes / min(timeit.repeat(block.sum, number=1, repeat=5))
    for path in decoder.glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            count += sum(np.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    return speed / (count * getattr(torch, dtype).itemsize)


def measure(model, checkout, crowd, folder):
    paths = save(objects("train")[: 2 * ALONE + crowd], folder)
    asked, ways = list(zip(paths, unseen_questions(), strict=False)), {}
    ways["shapechat"], figures = asyncio.run(ours(model, asked, crowd, drafts=True))
    ways["shapechat, no drafts"], _ = asyncio.run(ours(model, asked, crowd, drafts=False))
    decoder = locate(read_config(locate(model)).base_decoder)
    for kind, file in llama_cpp.convert(checkout, decoder, folder).items():
        ways[f"llama.cpp {kind}"] = {
            clients: llama_cpp.tokens_a_second(checkout, file, clients, row["prompt"], row["reply"])
            for clients, row in ways["shapechat"].items()
        }
    figures["bandwidth limit tokens/s"] = bandwidth_limit(decoder, figures["dtype"])
    figures["ask s"] = command_seconds(model, "ask", paths[0], "What is this?", "--up", "z")
    figures["describe s"] = command_seconds(model, "describe", paths[0], "--up", "z")
    return (
        {"ways": ways} | figures | {"torch": torch.__version__, "threads": torch.get_num_threads()}
    )


def report(results):
    ways, columns = results.pop("ways"), ["tokens/s", "decoding tokens/s", "first token s"]
    print(f"| Way | Clients | {' | '.join(columns)} | To llama.cpp |\n|{'---|' * 6}")
    for clients in ways["shapechat"]:
        best = max(rows[clients]["tokens/s"] for way, rows in ways.items() if "llama" in way)
        for way, rows in ways.items():
            row = rows[clients]
            cells = " | ".join(f"{row[name]:.1f}" if name in row else "" for name in columns)
            print(f"| {way} | {clients} | {cells} | {row['tokens/s'] / best:.2f}x |")
    for name, value in results.items():
        print(f"{name}: {value:.1f}" if isinstance(value, float) else f"{name}: {value}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--llama-cpp", type=Path, required=True, metavar="CHECKOUT")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--out", type=Path, default=RESULTS / "serve.json")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = measure(arguments.model, arguments.llama_cpp, arguments.clients, Path(folder))
    arguments.out.write_text(json.dumps(results, indent=1) + "\n")
    report(results)


if __name__ == "__main__":
    main()
