"""Having a model answer the samples' questions."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tqdm import tqdm

from ..serve.messages import Options
from .cases import Case
from .samples import Sample

if TYPE_CHECKING:
    from ..serve.chat import ChatService

_IN_FLIGHT = 16


def answer(
    service: "ChatService", samples: Sequence[Sample], options: Options | None = None
) -> list[Case]:
    """A case for each sample, in order. With vLLM, call it once for a service."""
    options = options or Options()
    reasons = options.reasons and service.config.style != "none"

    async def ask(sample: Sample, room: asyncio.Semaphore) -> Case:
        async with room:
            own = replace(options, units=sample.item.units)
            reply = await service.ask(sample.item.source, sample.record.question, own)
        progress.update()
        return sample.case(reply.reasoning if reasons else None, reply.answer)

    async def ask_all() -> list[Case]:
        room = asyncio.Semaphore(_IN_FLIGHT)
        return await asyncio.gather(*(ask(sample, room) for sample in samples))

    with tqdm(total=len(samples), unit="answer", disable=None, leave=False) as progress:
        return asyncio.run(ask_all())
