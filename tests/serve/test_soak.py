"""Good callers among bad ones, on both interfaces. `make soak` runs it at length, on any model."""

import asyncio
import itertools
import json
import os
import random
import time
from collections import Counter
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

import grpc
import numpy as np
import openai
import psutil
import pytest
from shapechat.model.checkpoint import DEFAULT_MODEL
from shapechat.serve import AsyncClient, RequestError
from shapechat.serve import shapechat_pb2 as pb
from shapechat.serve.shapechat_pb2_grpc import ShapeChatStub
from shapechat.shapes import Upload

#: A third of `calls` are bad. `baseline` more, all good, show the latency without those.
SETTINGS = {
    "model": "default",
    "calls": 2000,
    "baseline": 1334,
    "max_tokens": 128,
    "callers": 8,
    "objects": 8,
}
QUESTIONS = ["What is this?", "How do I use it?"]
GOOD = ["ask", "stream", "http", "new_object"]
BAD = [
    *("long_question", "many_values", "bomb"),
    *("stalled_body", "stalled_upload", "cancelled_stream", "cancelled_labels"),
    *("cancelled_object", "junk", "cut_short"),
]
TOKEN_IDS = json.dumps({"input": [1] * 500_000}).encode()
LABELS = [f"{number} {'long ' * 30}" for number in range(2048)]


class Traffic:
    """A method for each kind of call, which fails unless the call ends as it should."""

    def __init__(self, server, paths, about, bombs, max_tokens):
        self._server, self._about, self._bombs = server, about, itertools.cycle(bombs)
        self._options, self._rng = {"max_tokens": max_tokens}, random.Random(0)
        #: Stalled calls that the server ended. The others were still waiting when their run ended.
        self.timed_out = 0
        cases = itertools.product(paths, QUESTIONS)
        self._alone = {case: server.client.ask(*case, **self._options) for case in cases}
        assert len({reply.answer for reply in self._alone.values()}) >= len(paths)

    async def run(self, good, bad, callers):
        """Give the kinds that ended, the good calls' seconds, and the memory over time.

        The bad calls start at even steps among the good ones, which do not wait for them.
        """
        self._over, ended, seconds, memory = asyncio.Event(), Counter(), [], []
        numbers, kinds = iter(range(good)), itertools.cycle(BAD)
        cases = random.Random(1).choices(list(self._alone), k=good)

        async def call(kind, case):
            await getattr(self, kind)(*case)
            ended[kind] += 1

        async def caller():
            for number in numbers:
                for _ in range(bad * number // good, bad * (number + 1) // good):
                    others.create_task(call(next(kinds), cases[number]))
                started = time.monotonic()
                await call(GOOD[number % len(GOOD)], cases[number])
                seconds.append(time.monotonic() - started)

        async def watch():
            while not self._over.is_set():
                memory.append(await asyncio.to_thread(self._memory))
                await asyncio.sleep(0.25)

        url = f"{self._server.http}/v1"
        async with (
            AsyncClient(self._server.grpc, timeout=900) as self._client,
            grpc.aio.insecure_channel(self._server.grpc) as self._channel,
            openai.AsyncOpenAI(base_url=url, api_key="-", max_retries=0) as self._api,
            asyncio.TaskGroup() as others,
        ):
            others.create_task(watch())
            await asyncio.gather(*(caller() for _ in range(callers)))
            self._over.set()
        return ended, seconds, memory

    def _memory(self):
        """In MiB, of the server and its workers."""
        server, total = psutil.Process(self._server.process.pid), 0
        for process in server, *server.children():
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total / 2**20

    async def ask(self, *case, **options):
        assert await self._client.ask(*case, **self._options, **options) == self._alone[case]

    async def new_object(self, *case):
        """No cache has it with this gripper, which changes nothing for a file without units."""
        await self.ask(*case, gripper=self._rng.random())

    async def stream(self, *case):
        events = [event async for event in self._client.stream(*case, **self._options)]
        assert events[-1] == self._alone[case]

    async def http(self, *case):
        create, alone = self._api.chat.completions.create, self._alone[case]
        (choice,) = (await create(model="x", messages=self._about(*case), **self._options)).choices
        assert (choice.message.reasoning, choice.message.content) == (alone.reasoning, alone.answer)

    async def long_question(self, path, _):
        await self._refused(path, "why " * 250_000, "longer than")

    async def bomb(self, _, question):
        await self._refused(next(self._bombs), question, "bomb")

    async def junk(self, _, question):
        name = f"junk.{self._rng.choice(['glb', 'e57', 'laz', 'zip'])}"
        await self._refused(Upload(name, self._rng.randbytes(7000)), question, "junk")

    async def cut_short(self, path, question):
        await self._refused(Upload("cut.ply", path.read_bytes()[:900]), question, "cut.ply")

    async def many_values(self, *_):
        assert b" 400 " in await self._post(len(TOKEN_IDS), TOKEN_IDS)

    async def stalled_body(self, *_):
        status = await self._while_running(self._post(99, b"{"))
        assert status is None or b" 408 " in status

    async def stalled_upload(self, *_):
        call = ShapeChatStub(self._channel).Upload()
        await call.write(pb.UploadPiece(name="a.ply", data=b"p"))
        assert await self._while_running(call.code()) in (grpc.StatusCode.ABORTED, None)
        call.cancel()

    async def cancelled_stream(self, *case):
        async with aclosing(self._client.stream(*case)) as events:
            await anext(events)

    async def cancelled_labels(self, *case):
        await self._give_up(self._client.ask(*case, labels=LABELS))

    async def cancelled_object(self, *case):
        await self._give_up(self._client.ask(*case, gripper=self._rng.random()))

    async def _refused(self, source, question, cause):
        with pytest.raises(RequestError, match=cause):
            await self._client.ask(source, question)

    async def _give_up(self, call):
        with suppress(TimeoutError):
            await asyncio.wait_for(call, self._rng.uniform(0.05, 0.5))

    async def _while_running(self, stalled):
        """What ends it, or None if the run ends first."""
        both = [asyncio.ensure_future(each) for each in (stalled, self._over.wait())]
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        self.timed_out += both[0].done()
        result = both[0].result() if both[0].done() else None
        for each in both:
            each.cancel()
        return result

    async def _post(self, length, body):
        address = urlsplit(self._server.http)
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        try:
            head = f"POST /v1/embeddings HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n"
            writer.write(head.encode() + body)
            return await reader.readline()
        finally:
            writer.close()


def test_a_short_soak(server, meshes, about, bombs):
    traffic = Traffic(server, sorted(meshes.iterdir())[:3], about, bombs, max_tokens=12)
    ended, *_ = asyncio.run(traffic.run(60, 30, callers=16))
    assert ended.total() == 90 and ended.keys() == {*GOOD, *BAD}


@pytest.mark.skipif("SHAPECHAT_SOAK" not in os.environ, reason="`make soak` runs this")
def test_a_long_soak(serve, tiny_model, meshes, about, bombs):
    """SHAPECHAT_SOAK may hold any of `SETTINGS`, as in "model=tiny calls=500"."""
    settings = SETTINGS | dict(word.split("=", 1) for word in os.environ["SHAPECHAT_SOAK"].split())
    assert settings.keys() == SETTINGS.keys()
    name = settings.pop("model")
    calls, baseline, max_tokens, callers, objects = map(int, settings.values())
    model, bad = {"default": DEFAULT_MODEL, "tiny": tiny_model}.get(name, name), calls // 3
    with serve("local", model=model, dtype="auto") as server:
        traffic = Traffic(server, sorted(meshes.iterdir())[:objects], about, bombs, max_tokens)

        def run(good, bad=0):
            started, result = time.monotonic(), asyncio.run(traffic.run(good, bad, callers))
            median, p99 = np.quantile(result[1], [0.5, 0.99])
            print(f"\n{good} good and {bad} bad calls in {time.monotonic() - started:.0f} s.")
            print(f"The good ones' median is {median:.2f} s, and their p99 {p99:.2f} s.")
            return result

        # Workers start as they are needed, which would slow the baseline. Half of that comes
        # afterwards, so that a drift in the machine's speed is not put down to the bad calls.
        run(len(GOOD) * callers)
        _, before, _ = run(baseline // 2)
        ended, troubled, memory = run(calls - bad, bad)
        _, after, _ = run(baseline // 2)
    peaks = [round(max(quarter)) for quarter in np.array_split(memory, 4)]
    calm, among = (np.quantile(each, 0.99) for each in (before + after, troubled))
    print(f"{dict(ended)}\nThe server timed out {traffic.timed_out} of the stalled calls.")
    print(f"Peak memory in each quarter, with the workers: {peaks} MiB")
    print(f"The good calls' p99: {calm:.2f} s without the bad ones, {among:.2f} s among them")
    assert ended.total() == calls
    assert peaks[-1] < peaks[1] * 1.05
    assert among < 2 * calm
