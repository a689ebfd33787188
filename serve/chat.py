"""The conversation itself, which every interface calls: a file and a question in, a reply out."""

import asyncio
import os
import secrets
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from torch import Tensor

from ..model.checkpoint import load_tokenizer, locate, read_config
from ..model.prompt import Exchange, PromptBuilder
from ..shapes import SUFFIXES, Source
from ..shapes.frames import Up
from .engines.choose import open_engine
from .engines.interface import Sampling
from .errors import RequestError
from .messages import Delta, Handle, ModelInfo, Observation, Options, Reply, Setup, Usage
from .perception import MAX_TEXTS, Perception, Subject
from .splitter import Detokenizer, ReplySplitter
from .threads import on_temporary_thread

#: More than any token has, so that absurd input is refused before it is tokenised.
_CHARACTERS_A_TOKEN = 64
_T = TypeVar("_T")


def build_prompt(
    prompts: PromptBuilder,
    question: str,
    options: Options,
    tell: Callable[[], dict[str, Any]],
    context: int,
) -> list[int]:
    """The prompt's ids, which leave room in `context` for at least one more.

    `tell` gives what is told of the object. That takes time, so it waits for a valid question.
    """
    if not question.strip():
        raise RequestError("The question is empty.")
    history = [Exchange(*turn) for turn in options.history]
    texts = [question, options.system or "", *(text for turn in history for text in turn)]
    if sum(map(len, texts)) < context * _CHARACTERS_A_TOKEN and len(history) < context:
        try:
            "".join([*texts, *options.labels, options.hint]).encode()
        except UnicodeError:
            raise RequestError("The request holds text that is not valid Unicode.") from None
        ids = prompts.build(
            history, question, reasoning=options.reasoning, system=options.system, **tell()
        ).ids
        if len(ids) < context:
            return ids
    raise RequestError(f"The conversation is longer than the model's {context} tokens.")


class ChatService:
    def __init__(
        self,
        model: str | Path | None = None,
        *,
        engine: str = "auto",
        dtype: str = "auto",
        settings: dict[str, Any] | None = None,
        warm: bool = True,
    ) -> None:
        """`settings` go to the engine: `LocalSettings`, or vLLM's engine arguments.

        Unless it starts `warm`, the first question waits for the image models to load.
        """
        folder = locate(model)
        self.config = read_config(folder)
        self.perception = on_temporary_thread(
            partial(Perception, talks=True), folder, self.config, dtype
        )
        if warm:
            on_temporary_thread(self.perception.warm_up)
        self.prompts = PromptBuilder(load_tokenizer(folder), self.config)
        self.engine = open_engine(engine, folder, dtype, settings or {})
        # At least two, so that one slow file does not hold up all the others.
        self._workers = ThreadPoolExecutor(min(max(os.cpu_count() or 2, 2), 8), "shapechat-reader")
        tower = self.config.tower_config
        self.info = ModelInfo(
            name=Path(model).resolve().name if model else "shapechat",
            engine=self.engine.name,
            dtype=str(self.engine.dtype).removeprefix("torch."),
            context=self.engine.context,
            points=tower.points,
            prefix_length=tower.prefix_length,
            embedding_width=self.perception.embedding_width,
            labels=self.perception.kinds,
            formats=sorted(SUFFIXES),
            view_points=tower.points_in_view,
            groups=tower.groups,
            group_size=tower.group_size,
        )

    async def stream(
        self, source: Subject, question: str, options: Options
    ) -> AsyncGenerator[Delta | Reply]:
        """Pieces of the reasoning and the answer as they are written, then the whole reply."""
        ids, observation, prefix = await self._work(self._prepare, source, question, options)
        splitter = ReplySplitter(self.config.style if options.reasoning else "none")
        detokenize, stop_id = Detokenizer(self.prompts.tokenizer), self.prompts.stop_id
        limit = min(options.max_tokens, self.engine.context - len(ids))
        seed = secrets.randbits(63) if options.seed is None else options.seed
        generated: list[int] = []

        def write(tokens: list[int]) -> list[Delta]:
            generated.extend(tokens)
            return splitter.feed("".join(map(detokenize, tokens)))

        def going(until: int) -> bool:
            return len(generated) < until and generated[-1:] != [stop_id]

        # With a cap on the reasoning, the engine pauses there so that the reasoning can be closed.
        for pause in min(options.max_reasoning_tokens or limit, limit), limit:
            if going(pause):
                room = pause - len(generated)
                sampling = Sampling(room, stop_id, options.temperature, options.top_p, seed)
                runs = self.engine.generate(ids + generated, prefix, sampling)
                async with aclosing(runs):
                    async for tokens in runs:
                        for delta in write(tokens):
                            yield delta
            if going(limit):
                for delta in write(self.prompts.markup(splitter.closing)[: limit - len(generated)]):
                    yield delta

        finish = "stop" if generated[-1] == stop_id else "length"
        for delta in splitter.feed("", finish):
            yield delta
        usage = Usage(len(ids), len(generated))
        told: dict[str, Any] = {"answer": splitter.answer, "reasoning": splitter.reasoning}
        yield Reply(
            **vars(observation) | told, token_ids=generated, usage=usage, finish_reason=finish
        )

    async def ask(self, source: Subject, question: str, options: Options) -> Reply:
        events = [event async for event in self.stream(source, question, options)]
        assert isinstance(events[-1], Reply)
        return events[-1]

    async def upload(self, source: Source, setup: Setup) -> Handle:
        handle = (await self._work(lambda: self.perception.encode(source, **setup.setup))).handle
        assert handle is not None
        return handle

    async def embed(
        self, shapes: Sequence[tuple[Source | Handle, Up | None]], texts: Sequence[str]
    ) -> list[np.ndarray]:
        """A unit vector for each (source, up axis), then one for each text."""
        if not 0 < len(shapes) + len(texts) <= MAX_TEXTS:
            raise RequestError(f"Send between 1 and {MAX_TEXTS} things to embed.")
        vectors = [await self._work(self.perception.embed_shape, *shape) for shape in shapes]
        if texts:
            vectors += await self._work(self.perception.embed_texts, texts)
        return [vector.numpy() for vector in vectors]

    def close(self) -> None:
        self._workers.shutdown(wait=False, cancel_futures=True)
        self.engine.close()

    async def _work(self, function: Callable[..., _T], *arguments: Any) -> _T:
        return await asyncio.wrap_future(
            self._workers.submit(on_temporary_thread, function, *arguments)
        )

    def _prepare(
        self, source: Subject, question: str, options: Options
    ) -> tuple[list[int], Observation, Tensor]:
        encoding = self.perception.encode(source, **options.setup)
        tell = partial(self.perception.tell, encoding, question, options.hint)
        ids = build_prompt(self.prompts, question, options, tell, self.engine.context)
        return ids, *self.perception.observe(encoding, options.labels, options.hint)
