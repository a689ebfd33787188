"""The conversation itself, which every interface calls: a file and a question in, a reply out."""

import secrets
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from ..geometry import rehearsal
from ..model.checkpoint import load_tokenizer, locate, read_config
from ..model.prompt import Exchange, PromptBuilder
from ..shapes import SUFFIXES, Source
from ..shapes.frames import Up
from ..shapes.workers import shared_workers
from .draft import Draft
from .engines.choose import open_engine
from .engines.grammar import Grammar, Grammars
from .engines.interface import Sampling
from .errors import RequestError
from .messages import MAX_TEXTS, Delta, Handle, ModelInfo, Observation, Options, Reply, Setup, Usage
from .perception import Perception, Subject
from .threads import on_temporary_thread
from .turns import cancellable

#: More than any token has, so that absurd input is refused before it is tokenised.
_CHARACTERS_A_TOKEN = 64
#: No single step of a model's takes nearly this long, even on a slow CPU.
_STUCK_SECONDS = 120
_LEAST_TOP_P = 1e-6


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
            history, question, reasoning=options.reasons, system=options.system, **tell()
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

        Unless it starts `warm`, each of perception's models loads when it is first needed.
        """
        shared_workers().start(rehearsal.__name__)
        folder = locate(model)
        self.config = read_config(folder)
        self.perception = on_temporary_thread(
            partial(Perception, talks=True), folder, self.config, dtype
        )
        self._sample = on_temporary_thread(self.perception.warm_up) if warm else None
        self.prompts = PromptBuilder(load_tokenizer(folder), self.config)
        self._grammars = Grammars(self.prompts.tokenizer)
        self.engine = open_engine(engine, folder, dtype, settings or {})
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

    @property
    def trouble(self) -> str | None:
        """Why it cannot be relied on to answer, if it cannot."""
        if not self.engine.alive:
            return "The engine has stopped."
        for name, part in ("The engine", self.engine), ("Perception", self.perception):
            if part.stalled_seconds > _STUCK_SECONDS:
                return f"{name} has been stuck for over {_STUCK_SECONDS} seconds."
        return None

    async def rehearse(self) -> None:
        """Compile what the engine needs. vLLM stays bound to the loop that this runs in."""
        self._sample = sample = self._sample or await cancellable(self.perception.warm_up)
        ids, _, prefix, _ = await cancellable(self._prepare, sample, "What is this?", Options())
        async for _ in self.engine.generate(ids, prefix, Sampling(2, self.prompts.stop_id)):
            pass

    async def stream(
        self, source: Subject, question: str, options: Options
    ) -> AsyncGenerator[Delta | Reply]:
        """Pieces of the reasoning and the answer as they are written, then the whole reply."""
        ids, observation, prefix, grammar = await cancellable(
            self._prepare, source, question, options
        )
        limit = min(options.max_tokens, self.engine.context - len(ids))
        draft = Draft(self.prompts, self.config.style, options, limit)
        seed = secrets.randbits(63) if options.seed is None else options.seed
        manner = self.prompts.stop_id, options.temperature, max(options.top_p, _LEAST_TOP_P), seed
        while not draft.finish_reason:
            sampling = Sampling(draft.room, *manner, None if draft.is_reasoning else grammar)
            async with aclosing(self.engine.generate(ids + draft.ids, prefix, sampling)) as runs:
                async for tokens in runs:
                    deltas, is_interrupted = draft.take(tokens)
                    for delta in deltas:
                        yield delta
                    if is_interrupted:
                        break
        if grammar and draft.finish_reason == "stop" and not options.stop:
            grammar.check(draft.answer)
        told: dict[str, Any] = {"answer": draft.answer, "reasoning": draft.reasoning}
        yield Reply(
            **vars(observation) | told,
            token_ids=draft.ids,
            usage=Usage(len(ids), len(draft.ids)),
            finish_reason=draft.finish_reason,
        )

    async def ask(self, source: Subject, question: str, options: Options) -> Reply:
        events = [event async for event in self.stream(source, question, options)]
        assert isinstance(events[-1], Reply)
        return events[-1]

    async def describe(self, source: Subject, options: Options) -> Observation:
        def observe() -> Observation:
            encoding = self.perception.encode(source, **options.setup)
            return self.perception.observe(encoding, options.labels, options.hint)[0]

        return await cancellable(observe)

    async def upload(self, source: Source, setup: Setup) -> Handle:
        handle = (await cancellable(partial(self.perception.encode, source, **setup.setup))).handle
        assert handle is not None
        return handle

    async def embed(
        self, shapes: Sequence[tuple[Source | Handle, Up | None]], texts: Sequence[str]
    ) -> list[np.ndarray]:
        """A unit vector for each (source, up axis), then one for each text."""
        if not 0 < len(shapes) + len(texts) <= MAX_TEXTS:
            raise RequestError(f"Send between 1 and {MAX_TEXTS} things to embed.")
        # The texts come first, as one of them may be refused.
        words = await cancellable(self.perception.embed_texts, texts) if texts else []
        vectors = [await cancellable(self.perception.embed_shape, *shape) for shape in shapes]
        return [vector.numpy() for vector in (*vectors, *words)]

    def close(self) -> None:
        self.engine.close()

    def _prepare(
        self, source: Subject, question: str, options: Options
    ) -> tuple[list[int], Observation, Tensor, Grammar | None]:
        """What can be refused cheaply is checked before the file is looked at."""
        build = partial(build_prompt, self.prompts, question, options, context=self.engine.context)
        build(dict)
        grammar = None if options.schema is None else self._grammars.compile(options.schema)
        encoding = self.perception.encode(source, **options.setup)
        seen, prefix = self.perception.observe(encoding, (), options.hint)
        observation = self.perception.relabel(encoding, seen, options.labels, options.hint)
        ids = build(partial(self.perception.tell, encoding, question, options.hint, seen))
        return ids, observation, prefix, grammar
