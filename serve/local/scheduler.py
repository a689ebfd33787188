"""Continuous batching: each step advances every running request, and new ones join at once."""

import hashlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq

import torch
from cachetools import LRUCache
from torch import Tensor
from transformers import TopPLogitsWarper

from ...model.modeling import ShapeChatModel
from ..engine import Sampling
from .cpu_step import CpuStep
from .drafts import Drafter
from .step import Piece, TransformersStep

#: Prompt tokens in one step. A long prompt is taken in parts, so that it stalls no other reply.
_PROMPT_TOKENS = 512
_MOST_GUESSES = 8


@dataclass(frozen=True)
class LocalSettings:
    #: Requests decoded together. The rest wait.
    max_batch: int = 32
    #: Memory for the running requests' keys and values. A single request may exceed it.
    batch_bytes: int = 2**32
    #: Memory for the keys and values of finished requests, which follow-ups start from.
    reuse_bytes: int = 2**29
    drafts: bool = True


@dataclass(eq=False)
class Job:
    #: The prompt, and then the reply as it grows.
    ids: list[int]
    prefix: Tensor
    sampling: Sampling
    #: Takes each run of new tokens, and whether it is the last.
    emit: Callable[[list[int], bool], None]
    ended: bool = False
    #: How many of `ids` the cache holds.
    cached: int = 0
    cache: Tensor = field(init=False)
    prompt: Tensor = field(init=False)

    def __post_init__(self) -> None:
        self.capacity = len(self.ids) + self.sampling.max_tokens
        self.generator = torch.Generator().manual_seed(self.sampling.seed)
        self.object_key = hashlib.sha256(self.prefix.numpy().tobytes()).digest()


class Scheduler:
    """Used from one thread, except that any may add to `waiting` or set a job's `ended`."""

    def __init__(self, model: ShapeChatModel, settings: LocalSettings) -> None:
        decoder, config = model.language_model, model.config.text_config
        self._model, self._settings, self._device = model, settings, decoder.device
        self._step = (CpuStep if CpuStep.supports(decoder) else TransformersStep)(decoder)
        size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        shape = config.num_hidden_layers, 2, config.num_key_value_heads, 1, size
        self._one_token = torch.empty(shape, dtype=self._step.cache_dtype, device=self._device)
        self._drafter = Drafter()
        self._finished: LRUCache[bytes, tuple[list[int], Tensor]] = LRUCache(
            settings.reuse_bytes, lambda held: held[1].nbytes
        )
        self.waiting: deque[Job] = deque()
        self.running: list[Job] = []

    @torch.inference_mode()
    def step(self) -> None:
        self._admit()
        if not self.running:
            return
        pieces, guesses, room = [], [], _PROMPT_TOKENS
        # Oldest first, so the jobs that are already decoding come before any prompt.
        for job in self.running:
            guess, rest = [], job.prompt[job.cached :]
            if len(rest):
                if not room:
                    break
                inputs = rest[:room]
                wanted, room = int(len(inputs) == len(rest)), room - len(inputs)
            else:
                guess = self._guess(job)
                tokens = torch.tensor([job.ids[-1], *guess], device=self._device)
                inputs, wanted = self._model.get_input_embeddings()(tokens), len(tokens)
            pieces.append(Piece(job.cache, job.cached, inputs, wanted))
            guesses.append(guess)

        logits = self._step(pieces).float()
        # NumPy's argmax is vectorised, and PyTorch's on a CPU is not.
        best = (logits.numpy() if logits.is_cpu else logits).argmax(-1).tolist()
        row = 0
        for job, piece, guess in zip(self.running, pieces, guesses, strict=False):
            if not piece.wanted:
                job.cached += len(piece.inputs)
            elif job.sampling.temperature:
                self._advance(job, [_sample(logits[row], job)], guess)
            else:
                self._advance(job, best[row : row + piece.wanted], guess)
            row += piece.wanted
        self._retire()

    def _admit(self) -> None:
        while self.waiting and len(self.running) < self._settings.max_batch:
            tokens = sum(job.capacity for job in (*self.running, self.waiting[0]))
            if self.running and tokens * self._one_token.nbytes > self._settings.batch_bytes:
                break
            if not (job := self.waiting.popleft()).ended:
                self.running.append(job)
                self._start(job)

    def _start(self, job: Job) -> None:
        ids = torch.tensor([job.ids], device=self._device)
        job.prompt = self._model.embed(ids, job.prefix.to(self._device))[0]
        *outer, _, size = self._one_token.shape
        job.cache = self._one_token.new_empty(*outer, job.capacity, size)
        if job.object_key in self._finished:
            earlier_ids, earlier = self._finished[job.object_key]
            # The last token is always run, for its logits.
            job.cached = len(list(takewhile(bool, map(eq, earlier_ids, job.ids[:-1]))))
            job.cache[..., : job.cached, :] = earlier[..., : job.cached, :]

    def _guess(self, job: Job) -> list[int]:
        if job.sampling.temperature or not self._settings.drafts:
            return []
        # In a full batch a guess costs as much as any other token, so it has to be a surer one.
        least_chance = 0.1 + 0.5 * min(len(self.running) / 16, 1)
        count = min(_MOST_GUESSES, job.capacity - len(job.ids) - 1)
        return self._drafter.guess(job.ids, count, least_chance)

    def _advance(self, job: Job, chosen: list[int], guess: list[int]) -> None:
        """Keep the decoder's choices for as long as the guesses before them were right."""
        before, last = len(job.ids), False
        for token, guessed in zip(chosen, [*guess, None], strict=True):
            job.ids.append(token)
            if self._settings.drafts:
                self._drafter.learn(job.ids)
            last = token == job.sampling.stop_id or len(job.ids) == job.capacity
            if last or token != guessed:
                break
        job.cached = len(job.ids) - 1
        if last:
            job.ended = True
        job.emit(job.ids[before:], last)

    def _retire(self) -> None:
        for job in [job for job in self.running if job.ended]:
            self.running.remove(job)
            kept = job.cache[..., : job.cached, :]
            if kept.nbytes <= self._settings.reuse_bytes:
                self._finished[job.object_key] = job.ids[: job.cached], kept.clone()


def _sample(logits: Tensor, job: Job) -> int:
    scaled = (logits - logits.max()).cpu().double()[None] / job.sampling.temperature
    chances = TopPLogitsWarper(job.sampling.top_p)(None, scaled).softmax(-1)  # pyright: ignore[reportArgumentType]
    return int(torch.multinomial(chances, 1, generator=job.generator))
