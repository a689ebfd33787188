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

from ....model.modeling import ShapeChatModel
from ..interface import Sampling
from .cpu_step import CpuStep
from .speculation import NgramProposer
from .step import Chunk, TransformersStep

#: Prompt tokens in one step. A long prompt is taken in parts, so that it stalls no other reply.
_PROMPT_TOKENS = 512
_MOST_DRAFT_TOKENS = 8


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
class Request:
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
    """Used from one thread, except that any may add to `waiting` or set a request's `ended`."""

    def __init__(self, model: ShapeChatModel, settings: LocalSettings) -> None:
        decoder, config = model.language_model, model.config.text_config
        self._model, self._settings, self._device = model, settings, decoder.device
        self._step = (CpuStep if CpuStep.supports(decoder) else TransformersStep)(decoder)
        size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        shape = config.num_hidden_layers, 2, config.num_key_value_heads, 1, size
        self._one_token = torch.empty(shape, dtype=self._step.cache_dtype, device=self._device)
        self._proposer = NgramProposer()
        self._finished: LRUCache[bytes, tuple[list[int], Tensor]] = LRUCache(
            settings.reuse_bytes, lambda held: held[1].nbytes
        )
        self.waiting: deque[Request] = deque()
        self.running: list[Request] = []

    @torch.inference_mode()
    def step(self) -> None:
        self._admit()
        if not self.running:
            return
        chunks, drafts, room = [], [], _PROMPT_TOKENS
        # Oldest first, so the requests that are already decoding come before any prompt.
        for request in self.running:
            draft, rest = [], request.prompt[request.cached :]
            if len(rest):
                if not room:
                    break
                inputs = rest[:room]
                wanted, room = int(len(inputs) == len(rest)), room - len(inputs)
            else:
                draft = self._propose(request)
                tokens = torch.tensor([request.ids[-1], *draft], device=self._device)
                inputs, wanted = self._model.get_input_embeddings()(tokens), len(tokens)
            chunks.append(Chunk(request.cache, request.cached, inputs, wanted))
            drafts.append(draft)

        logits = self._step(chunks).float()
        # NumPy's argmax is vectorised, and PyTorch's on a CPU is not.
        best = (logits.numpy() if logits.is_cpu else logits).argmax(-1).tolist()
        row = 0
        for request, chunk, draft in zip(self.running, chunks, drafts, strict=False):
            if not chunk.wanted:
                request.cached += len(chunk.inputs)
            elif request.sampling.temperature:
                self._advance(request, [_sample(logits[row], request)], draft)
            else:
                self._advance(request, best[row : row + chunk.wanted], draft)
            row += chunk.wanted
        self._retire()

    def _admit(self) -> None:
        while self.waiting and len(self.running) < self._settings.max_batch:
            tokens = sum(request.capacity for request in (*self.running, self.waiting[0]))
            if self.running and tokens * self._one_token.nbytes > self._settings.batch_bytes:
                break
            if not (request := self.waiting.popleft()).ended:
                self.running.append(request)
                self._start(request)

    def _start(self, request: Request) -> None:
        ids = torch.tensor([request.ids], device=self._device)
        request.prompt = self._model.embed(ids, request.prefix.to(self._device))[0]
        *outer, _, size = self._one_token.shape
        request.cache = self._one_token.new_empty(*outer, request.capacity, size)
        if request.object_key in self._finished:
            earlier_ids, earlier = self._finished[request.object_key]
            # The last token is always run, for its logits.
            request.cached = len(list(takewhile(bool, map(eq, earlier_ids, request.ids[:-1]))))
            request.cache[..., : request.cached, :] = earlier[..., : request.cached, :]

    def _propose(self, request: Request) -> list[int]:
        if request.sampling.temperature or not self._settings.drafts:
            return []
        # In a full batch a draft costs as much as any other token, so it has to be a surer one.
        least_chance = 0.1 + 0.5 * min(len(self.running) / 16, 1)
        count = min(_MOST_DRAFT_TOKENS, request.capacity - len(request.ids) - 1)
        return self._proposer.propose(request.ids, count, least_chance)

    def _advance(self, request: Request, chosen: list[int], draft: list[int]) -> None:
        """Keep the decoder's choices for as long as the drafts before them were right."""
        before, last = len(request.ids), False
        for token, drafted in zip(chosen, [*draft, None], strict=True):
            request.ids.append(token)
            if self._settings.drafts:
                self._proposer.learn(request.ids)
            last = token == request.sampling.stop_id or len(request.ids) == request.capacity
            if last or token != drafted:
                break
        request.cached = len(request.ids) - 1
        if last:
            request.ended = True
        request.emit(request.ids[before:], last)

    def _retire(self) -> None:
        for request in [request for request in self.running if request.ended]:
            self.running.remove(request)
            kept = request.cache[..., : request.cached, :]
            if kept.nbytes <= self._settings.reuse_bytes:
                self._finished[request.object_key] = request.ids[: request.cached], kept.clone()


def _sample(logits: Tensor, request: Request) -> int:
    scaled = (logits - logits.max()).cpu().double()[None] / request.sampling.temperature
    chances = TopPLogitsWarper(request.sampling.top_p)(None, scaled).softmax(-1)  # pyright: ignore[reportArgumentType]
    return int(torch.multinomial(chances, 1, generator=request.generator))
