"""The real server beside `transformers.generate`: `make bench-serve`."""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from base64 import b64encode
from contextlib import closing, contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import openai
import psutil
import torch
from shapechat.model.prompt import Exchange
from shapechat.serve import AsyncClient, Options
from shapechat.serve.chat import ChatService

from .baselines import Generate, grouping
from .objects import objects, save

QUESTIONS = ["What is this?", "What is it for?", "How do I use it?", "Describe this object."]
#: Clients, and how many objects they ask about in all.
LOADS = {1: 24, 8: 96, 32: 192}
COMMAND = Path(sys.executable).with_name("shapechat")
RESULTS = Path(__file__).with_name("results")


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


async def drive(stream, requests, clients):
    """Each client sends its next request as soon as its last is answered."""
    waiting, firsts, wholes, tokens = iter(requests), [], [], 0

    async def client():
        nonlocal tokens
        for path, question, _ in waiting:
            sent, times = time.perf_counter(), []
            async for event in stream(path, question):  # noqa: B007
                times.append(time.perf_counter() - sent)
            firsts.append(times[0])
            wholes.append(times[-1])
            tokens += event.usage.completion_tokens

    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    seconds = time.perf_counter() - started
    return {
        "tokens/s": tokens / seconds,
        "objects/s": len(requests) / seconds,
        "first token ms": np.median(firsts) * 1000,
        "p50 s": np.median(wholes),
        "p99 s": np.percentile(wholes, 99),
    }


async def over_grpc(address, requests, clients):
    async with AsyncClient(address) as client:
        return await drive(client.stream, requests, clients)


async def over_http(url, requests, clients):
    async def stream(path, question):
        file = {"filename": path.name, "file_data": b64encode(path.read_bytes()).decode()}
        content = [{"type": "file", "file": file}, {"type": "text", "text": question}]
        async for chunk in await api.chat.completions.create(
            model="shapechat",
            messages=[{"role": "user", "content": content}],
            stream=True,
            stream_options={"include_usage": True},
        ):
            yield chunk

    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="-") as api:
        return await drive(stream, requests, clients)


async def follow_ups(address, requests):
    """The median milliseconds to a follow-up's first token, and the follow-ups."""
    times, asked = [], []
    async with AsyncClient(address) as client:
        for path, *_ in requests:
            history = [Exchange(QUESTIONS[0], (await client.ask(path, QUESTIONS[0])).answer)]
            sent = time.perf_counter()
            await client.ask(path, QUESTIONS[2], history=history, max_tokens=1)
            times.append(time.perf_counter() - sent)
            asked.append((path, QUESTIONS[2], history))
    return np.median(times) * 1000, asked


def measure(model, paths):
    fresh = zip(paths, cycle(QUESTIONS), cycle([[]]))
    warm_up, later, *loads = ([next(fresh) for _ in range(n)] for n in (2, 12, *LOADS.values()))
    loads, rows = dict(zip(LOADS, loads, strict=True)), {}

    def record(name, row):
        rows[name] = row
        print(name, {key: round(float(value), 2) for key, value in row.items()}, file=sys.stderr)

    for name, drafts, call in (
        ("gRPC", True, over_grpc),
        ("gRPC, no drafts", False, over_grpc),
        ("OpenAI", True, over_http),
    ):
        with server(model, drafts=drafts) as (process, grpc, http):
            address = grpc if call is over_grpc else http
            asyncio.run(call(address, warm_up, 1))
            for clients, requests in loads.items():
                row = asyncio.run(call(address, requests, clients))
                record(f"{name}, {clients}", row | {"MiB": process.memory_info().rss / 2**20})
            if name == "gRPC":
                follow_up, asked = asyncio.run(follow_ups(grpc, later))

    with closing(ChatService(model, engine="local", settings={"drafts": False})) as service:
        direct = partial(service.stream, options=Options())
        asyncio.run(drive(direct, warm_up, 1))
        for clients in 1, 32:
            record(
                f"In process, no drafts, {clients}",
                asyncio.run(drive(direct, loads[clients], clients)),
            )

    peers = {name: Generate(model, getattr(torch, name)) for name in ("bfloat16", "float32")}
    for name, peer in peers.items():
        peer.run(warm_up[:1])
        record(f"generate, {name}, 1", peer.run(loads[1][:8]))
    dtype = max(peers, key=lambda name: rows[f"generate, {name}, 1"]["tokens/s"])
    for batch in 16, 32:
        record(f"generate, {dtype}, {batch}", peers[dtype].run(loads[32][:64], batch))
    with grouping(ours=False):
        record("FPS loop and generate, 1", peers[dtype].run(loads[1][:8]))
        again = np.median([1000 / peers[dtype].run([r], 1, 1)["objects/s"] for r in asked])

    started = time.perf_counter()
    command = [COMMAND, "ask", paths[0], QUESTIONS[0], *(["--model", model] if model else [])]
    subprocess.run(command, check=True, capture_output=True)
    ask = time.perf_counter() - started
    return {
        "rows": rows,
        "baseline": dtype,
        "follow-up ms": follow_up,
        "again ms": again,
        "ask s": ask,
    }


def report(results):
    rows, dtype = results["rows"], results["baseline"]
    columns = list(rows["gRPC, 1"])
    print(f"| Way, clients or batch | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name, row in rows.items():
        cells = (f"{row[c]:,.{0 if row[c] >= 30 else 2}f}" if c in row else "" for c in columns)
        print(f"| {name} | {' | '.join(cells)} |")
    static = max(rows[f"generate, {dtype}, {batch}"]["tokens/s"] for batch in (16, 32))
    print("\n| Measure | Target | Default | No drafts |\n|---|---|---|---|")
    for title, target, clients, column, baseline in [
        ("One client, tokens/s", 2.5, 1, "tokens/s", rows[f"generate, {dtype}, 1"]["tokens/s"]),
        ("32 clients, tokens/s", 2, 32, "tokens/s", static),
        (
            "32 clients, objects/s",
            10,
            32,
            "objects/s",
            rows["FPS loop and generate, 1"]["objects/s"],
        ),
    ]:
        ours = (rows[f"{way}, {clients}"][column] / baseline for way in ("gRPC", "gRPC, no drafts"))
        print(f"| {title} | {target}x | {' | '.join(f'{ratio:.1f}x' for ratio in ours)} |")
    ours, again = results["follow-up ms"], results["again ms"]
    print(
        f"| Follow-up's first token: {ours:.0f} ms, {again:.0f} ms | 4x | {again / ours:.1f}x | |"
    )
    print(f"\n`shapechat ask` takes {results['ask s']:.1f} s.")

    figure, axes = plt.subplots(figsize=(7, 4.5), layout="constrained")
    bars = axes.barh(
        list(rows),
        [row["tokens/s"] for row in rows.values()],
        color=["C0" if "p50 s" in row else "C7" for row in rows.values()],
    )
    axes.bar_label(bars, fmt="%.0f", padding=2)
    axes.set(xlabel="Tokens a second", ylabel="Way, clients or batch")
    axes.invert_yaxis()
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--out", type=Path, default=RESULTS / "serve.json")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = measure(
            arguments.model, save(objects("train")[: sum(LOADS.values()) + 14], folder)
        )
    results |= {"torch": torch.__version__, "threads": torch.get_num_threads()}
    arguments.out.write_text(json.dumps(results, indent=1) + "\n")
    report(results).savefig(arguments.out.with_suffix(".png"), dpi=90)


if __name__ == "__main__":
    main()
