"""The conversation itself, which every interface calls: a file and a question in, a reply out."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import Any

from tokenizers.decoders import DecodeStream

from ..model.checkpoint import load_tokenizer, locate, read_config, resolve_dtype
from ..model.modeling import pick_device
from ..model.prompt import Exchange, PromptBuilder
from ..shapes import Source
from .engine import open_engine
from .messages import Delta, Options, Reply, RequestError
from .perception import Perception
from .splitter import ReplySplitter

#: Far more than any context holds, so that absurd input is refused before it is tokenised.
MAX_CHARACTERS = 2**20
MAX_LABELS = 2000


class ChatService:
    def __init__(
        self,
        model: str | Path | None = None,
        *,
        engine: str = "auto",
        dtype: str = "auto",
        vllm_settings: dict[str, Any] | None = None,
    ) -> None:
        folder = locate(model)
        self.config = read_config(folder)
        self.perception = Perception(folder, self.config)
        self.prompts = PromptBuilder(load_tokenizer(folder), self.config)
        self.engine = open_engine(
            engine, folder, resolve_dtype(dtype, pick_device()), vllm_settings or {}
        )

    async def stream(
        self, source: Source, question: str, options: Options
    ) -> AsyncGenerator[Delta | Reply]:
        """Pieces of the reasoning and the answer as they are written, then the whole reply."""
        ids = await asyncio.to_thread(self._prompt, question, options)
        encoding = await asyncio.to_thread(self.perception.encode, source, options.up)
        candidates = await asyncio.to_thread(self.perception.candidates, encoding, options.labels)

        splitter = ReplySplitter(self.config.style if options.reasoning else "none")
        text, stop_id = DecodeStream(skip_special_tokens=True), self.prompts.stop_id
        vocabulary = self.prompts.tokenizer.backend_tokenizer
        limit = min(options.max_tokens, self.engine.context - len(ids))
        generated: list[int] = []
        async with aclosing(self.engine.generate(ids, encoding.prefix, limit, stop_id)) as tokens:
            async for token in tokens:
                generated.append(token)
                for delta in splitter.feed(text.step(vocabulary, token) or ""):
                    yield delta
        finish_reason = "stop" if generated[-1] == stop_id else "length"
        for delta in splitter.feed("", finish_reason):
            yield delta
        yield Reply(
            splitter.answer, splitter.reasoning, candidates, generated, finish_reason, len(ids)
        )

    async def ask(self, source: Source, question: str, options: Options) -> Reply:
        events = [event async for event in self.stream(source, question, options)]
        assert isinstance(events[-1], Reply)
        return events[-1]

    def close(self) -> None:
        self.engine.close()

    def _prompt(self, question: str, options: Options) -> list[int]:
        if not question.strip():
            raise RequestError("The question is empty.")
        if len(options.labels) > MAX_LABELS:
            raise RequestError(f"At most {MAX_LABELS} labels can be ranked.")
        history = [Exchange(*turn) for turn in options.history]
        texts = [question, *options.labels, *(text for turn in history for text in turn)]
        context = self.engine.context
        if sum(map(len, texts)) <= MAX_CHARACTERS and len(history) < context:
            ids = self.prompts.build(history, question, reasoning=options.reasoning).ids
            if len(ids) < context:
                return ids
        raise RequestError(f"The conversation is longer than the model's {context} tokens.")
