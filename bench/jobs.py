"""Folder jobs beside the server, their memory, and search: `make bench-jobs`."""

import argparse
import asyncio
import json
import os
import subprocess
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
from shapechat.serve import AsyncClient

from .objects import objects, save
from .serve import COMMAND, RESULTS, server

QUESTION = "Describe this object."
CLIENTS = 32
#: A saturated server is timed over this share of its replies, and so is the job.
STEADY = 0.15, 0.85


def steady_rate(times):
    """Objects a second, without the time in which a batch fills and drains."""
    first, last = (round(share * (len(times) - 1)) for share in STEADY)
    return (last - first) / (times[last] - times[first])


def watch_caption(folder, *flags):
    """When each line was written, the MiB in use at that time, and the seconds in all."""
    out, times, memory = folder.with_suffix(".jsonl"), [], []
    out.touch()
    command = [COMMAND, "caption", folder, "--out", out, "--engine", "local", *flags]
    started = time.perf_counter()
    with psutil.Popen([*command, "--question", QUESTION]) as job, out.open("rb") as file:
        ended, measured, used = False, 0, 0
        while not ended:
            time.sleep(0.05)
            ended, now = job.poll() is not None, time.perf_counter()
            if now - measured > 0.5:
                measured, used = now, resident(job) or used
            count = file.read().count(b"\n")
            times += [now] * count
            memory += [used] * count
    assert job.returncode == 0
    assert b'"error": ' not in out.read_bytes()
    return times, memory, time.perf_counter() - started


def resident(job):
    try:
        return sum(p.memory_info().rss for p in (job, *job.children(recursive=True))) / 2**20
    except psutil.NoSuchProcess:
        return None


def against_server(model, flags, paths):
    times = []

    async def ask_all(address):
        async def one_client(waiting):
            for path in waiting:
                await client.ask(path, QUESTION)
                times.append(time.perf_counter())

        async with AsyncClient(address) as client:
            await asyncio.gather(*map(one_client, [iter(paths)] * CLIENTS))

    with server(model) as (_, address, _):
        asyncio.run(ask_all(address))
    written, _, seconds = watch_caption(paths[0].parent, *flags)
    return {
        "server objects/s": steady_rate(times),
        "caption objects/s": steady_rate(written),
        "share": steady_rate(written) / steady_rate(times),
        "caption s": seconds,
    }


def memory_through(folder, flags, items, count, distinct):
    """Peak MiB by quarter. Past the first `distinct`, files are copies of those."""
    random = np.random.default_rng(0)
    for number, item in enumerate(islice(cycle(items), distinct)):
        np.save(folder / f"original{number}.npy", random.permutation(item.points))
    # Named so that the originals, which alone reach the model, are spread through the job.
    for number in range(count):
        os.link(folder / f"original{number * distinct // count}.npy", folder / f"{number:06}.npy")
    for path in list(folder.glob("original*")):
        path.unlink()
    _, memory, seconds = watch_caption(folder, *flags, "--max-tokens", "1")
    return {"MiB by quarter": [max(part) for part in np.array_split(memory, 4)], "s": seconds}


def searches(folder, flags, cache):
    def timed():
        command, started = [COMMAND, "search", folder, "something to sit on"], time.perf_counter()
        env = os.environ | {"HF_ASSETS_CACHE": str(cache)}
        subprocess.run([*command, *flags], env=env, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    results = {"cold s": timed(), "warm s": timed()}
    changed = folder / "0.ply"
    changed.write_bytes(changed.read_bytes().replace(b"end_header", b"comment x\nend_header", 1))
    return results | {"one change s": timed()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--objects", type=int, default=256, help="to caption and to search")
    parser.add_argument("--files", type=int, default=10_000, help="for the memory run")
    parser.add_argument("--distinct", type=int, default=1500, help="among those files")
    parser.add_argument("--out", type=Path, default=RESULTS / "jobs.json")
    arguments = parser.parse_args()
    flags = ["--model", arguments.model] if arguments.model else []
    items = objects("train")[: arguments.objects]
    files, distinct = arguments.files, min(arguments.distinct, arguments.files)
    with tempfile.TemporaryDirectory() as scratch:
        few, many, cache = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
        results = {
            "sizes": {"objects": len(items), "files": files, "distinct": distinct},
            "speed": against_server(arguments.model, flags, save(items, few)),
            "memory": memory_through(many, flags, items, files, distinct),
            "search": searches(few, flags, cache),
        }
    arguments.out.write_text(json.dumps(results, indent=1) + "\n")
    print(arguments.out.read_text())


if __name__ == "__main__":
    main()
