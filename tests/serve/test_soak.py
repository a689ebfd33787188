"""Mixed traffic on both interfaces. `make soak` runs it at length, on the packaged model."""

import asyncio
import os
import random
from collections import Counter
from contextlib import aclosing

import numpy as np
import openai
import psutil
import pytest
from shapechat.model.checkpoint import DEFAULT_MODEL
from shapechat.serve import AsyncClient, RequestError
from shapechat.shapes import Upload, load_cloud

QUESTIONS = ["What is this?", "How do I use it?"]
KINDS = {"ask": 30, "stream": 25, "http": 25, "bad file": 6, "too long": 4, "cancel": 10}


@pytest.fixture
def objects(meshes, tmp_path):
    paths = []
    for seed in range(3):
        for mesh in meshes.iterdir():
            points = load_cloud(mesh, 1024, seed=seed).points
            points[:, 3:] = np.eye(3)[seed] * 0.8
            np.save(path := tmp_path / f"{mesh.stem}{seed}.npy", points)
            paths.append(path)
    return paths


async def soak(server, objects, about, count, max_tokens):
    """Give how many calls of each kind ended rightly, and the memory after each call."""
    cases = [(path, question) for path in objects for question in QUESTIONS]
    expected = {case: server.client.ask(*case, max_tokens=max_tokens) for case in cases}
    assert len({reply.reasoning for reply in expected.values()}) >= len(objects) // 2
    rng, process, done, memory = random.Random(0), psutil.Process(server.process.pid), Counter(), []
    plan = iter([(k, rng.choice(cases)) for k in rng.choices([*KINDS], [*KINDS.values()], k=count)])

    async def call(kind, case):
        if kind == "ask":
            assert await client.ask(*case, max_tokens=max_tokens) == expected[case]
        elif kind == "http":
            request = {"model": "x", "messages": about(*case), "max_tokens": max_tokens}
            message = (await api.chat.completions.create(**request)).choices[0].message
            assert (message.reasoning, message.content) == (
                expected[case].reasoning,
                expected[case].answer,
            )
        elif kind == "bad file":
            with pytest.raises(RequestError, match="junk"):
                await client.ask(Upload("junk.glb", rng.randbytes(999)), "What?")
        elif kind == "too long":
            with pytest.raises(RequestError, match="longer than"):
                await client.ask(case[0], "<|point|>" * 9000)
        else:
            async with aclosing(client.stream(*case, max_tokens=max_tokens)) as events:
                async for event in events:  # noqa: B007
                    if kind == "cancel":
                        return
            assert event == expected[case]

    async def caller():
        for kind, case in plan:
            await call(kind, case)
            done[kind] += 1
            memory.append(process.memory_info().rss / 2**20)

    async with (
        AsyncClient(server.grpc, timeout=300) as client,
        openai.AsyncOpenAI(base_url=f"{server.http}/v1", api_key="-", max_retries=0) as api,
    ):
        await asyncio.gather(*(caller() for _ in range(32)))
    return done, memory


def test_a_short_soak(server, objects, about):
    done, _ = asyncio.run(soak(server, objects, about, 200, max_tokens=12))
    assert done.total() == 200 and done.keys() == KINDS.keys()


@pytest.mark.skipif("SHAPECHAT_SOAK" not in os.environ, reason="`make soak` runs this")
def test_a_long_soak(serve, objects, about):
    with serve("local", model=DEFAULT_MODEL, dtype="auto") as server:
        done, memory = asyncio.run(soak(server, objects, about, 2000, max_tokens=512))
    peaks = [round(max(quarter)) for quarter in np.array_split(memory, 4)]
    print(f"\n{dict(done)}\nPeak memory in each quarter: {peaks} MiB")
    assert done.total() == 2000
    assert peaks[-1] < peaks[1] * 1.05
