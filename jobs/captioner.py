"""Captioning on one machine: readers on one side of the model, and a full engine on the other."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace

import numpy as np
from anyio.from_thread import BlockingPortal, start_blocking_portal

from ..common.jsonl import Row
from ..serve.chat import ChatService
from ..serve.threads import on_temporary_thread
from ..shapes import Cloud, ShapeError
from .caption import CaptionJob
from .output import Output
from .pipeline import Readers, each_file

#: More than an engine decodes together, so that a finished request's place is taken at once.
_IN_FLIGHT = {"local": 48, "vllm": 256}


@dataclass(frozen=True)
class Captioner:
    job: CaptionJob
    service: ChatService
    readers: Readers
    portal: BlockingPortal

    def results(self, names: list[str], recall: Callable[[str, str], Row | None]) -> Iterator[Row]:
        """`recall` is as for `each_file`. Several threads may call this at once."""
        in_flight = self.job.limits.in_flight or _IN_FLIGHT[self.service.engine.name]
        files = each_file(
            self.job.folder, names, self.readers, in_flight, self._start, recall, self.job.hint
        )
        for name, read, reply in files:
            fields = {"error": read.error} if reply is None else reply | {"digest": read.digest}
            yield {"file": name, **fields, "version": read.version}

    def _start(self, name: str, cloud: Cloud) -> Future[Row]:
        # Perceived here and now, so that the files in flight do not hold their scenes.
        job, encode = self.job, self.service.perception.encode
        try:
            encoding = on_temporary_thread(lambda: encode(cloud, gripper=job.options.gripper))
        except ShapeError as error:
            failed: Future[Row] = Future()
            failed.set_exception(error)
            return failed
        options = replace(job.options, hint=f"{job.options.hint} {job.hint(name)}")

        async def ask() -> Row:
            return asdict(await self.service.ask(encoding, job.question, options))

        return self.portal.start_task_soon(ask)


@contextmanager
def open_captioner(job: CaptionJob) -> Iterator[Captioner]:
    service = ChatService(
        job.model, engine=job.engine, dtype=job.dtype, settings=job.engine_settings, warm=False
    )
    up, units = job.options.up, job.options.units
    with (
        closing(service),
        closing(Readers(service.perception.loading(up, units), job.limits)) as readers,
        start_blocking_portal() as portal,
    ):
        # A question or labels that the model refuses must fail before any line records them.
        anything = np.random.default_rng(0).random((64, 3))
        portal.call(service.ask, anything, job.question, replace(job.options, max_tokens=1))
        yield Captioner(job, service, readers, portal)


def run_here(job: CaptionJob, names: list[str], output: Output) -> Generator[Row]:
    with open_captioner(job) as captioner:
        yield from captioner.results(names, lambda _, digest: output.recall(digest))
