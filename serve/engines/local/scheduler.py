"""Continuous batching: each step advances every running request, and new ones join at once."""

import hashlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq

import psutil
import torch
from cachetools import LRUCache
from torch import Tensor
from transformers import TopPLogitsWarper

from ....model.modeling import ShapeChatModel
from ...errors import ServerError
from ..interface import Sampling
from .backends.interface import Chunk
from .llama_step import LlamaStep
from .speculation import NgramProposer
from .step import choose_step

_MOST_DRAFT_TOKENS = 8
#: A cache is given room for this many more tokens, or for a quarter more.
_HEADROOM = 128


@dataclass(frozen=True)
class LocalSettings:
    """Those left as None are chosen for the device."""

    #: Requests decoded together. The rest wait.
    max_batch: int = 32
    #: Memory for the running requests' keys and values. A single request may exceed it.
    batch_bytes: int | None = None
    #: Memory for the keys and values of finished requests, which follow-ups start from.
    reuse_bytes: int | None = None
    #: Prompt tokens in one step. A long prompt is taken in parts, so that it stalls no other reply.
    prompt_tokens: int | None = None
    drafts: bool = True


@dataclass(eq=False)
class Request:
    #: The prompt, and then the reply as it grows.
    ids: list[int]
    prefix: Tensor
    sampling: Sampling
    #: Takes each run of new tokens, and whether it is the last. An empty run means failure.
    emit: Callable[[list[int], bool], None]
    ended: bool = False
    #: Why it failed, if the engine itself goes on.
    error: Exception | None = None
    #: How many of `ids` the cache holds.
    cached: int = 0
    cache: Tensor = field(init=False)
    prompt: Tensor = field(init=False)

    def __post_init__(self) -> None:
        self.capacity = len(self.ids) + self.sampling.max_tokens
        self.generator = torch.Generator().manual_seed(self.sampling.seed)
        self.object_key = hashlib.sha256(self.prefix.contiguous().numpy().data).digest()

    @property
    def prompt_left(self) -> int:
        return max(len(self.prompt) - self.cached, 0)

    @property
    def room_to_grow(self) -> int:
        return min(len(self.ids) + max(_HEADROOM, len(self.ids) // 4), self.capacity)


class Scheduler:
    """Used from one thread, except that any may add to `waiting` or set a request's `ended`."""

    def __init__(
        self, model: ShapeChatModel, settings: LocalSettings, step: LlamaStep | None = None
    ) -> None:
        decoder, config = model.language_model, model.config.text_config
        self._model, self._settings, self._device = model, settings, decoder.device
        self._step = step or choose_step(decoder)
        size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        shape = config.num_hidden_layers, 2, config.num_key_value_heads, 1, size
        self._one_token = torch.empty(shape, dtype=self._step.cache_dtype, device=self._device)
        self._proposer = NgramProposer()
        given = settings.batch_bytes, settings.reuse_bytes, settings.prompt_tokens
        self._batch_bytes, reuse_bytes, self._prompt_tokens = (
            default if value is None else value
            for value, default in zip(given, _budgets(self._device), strict=True)
        )
        self._finished: LRUCache[bytes, tuple[list[int], Tensor]] = LRUCache(
            reuse_bytes, lambda held: held[1].nbytes
        )
        self.waiting: deque[Request] = deque()
        self.running: list[Request] = []
        if self._device.type == "cuda":
            self._warm_up(config.hidden_size)

    @torch.inference_mode()
    def _warm_up(self, width: int) -> None:
        """Compile the kernels and record the graphs of steps of every length."""
        for count in (8, 16, 32, 64, 128, 256):
            cache = self._one_token.repeat(1, 1, 1, count, 1)
            self._step([Chunk(cache, 0, cache.new_zeros(count, width), 1)])

    @torch.inference_mode()
    def step(self) -> None:
        try:
            for request in self.running:
                self._grow(request)
            self._admit()
            if self.running:
                self._decode()
        except (torch.OutOfMemoryError, MemoryError):
            self._shed()
        for request in [request for request in self.running if request.ended]:
            self._set_aside(request)

    def _decode(self) -> None:
        chunks, drafts = self._chunks()
        logits = self._step(list(chunks.values()))
        # NumPy's argmax is vectorised, and PyTorch's on a CPU is not.
        best = (logits.float().numpy() if logits.is_cpu else logits).argmax(-1).tolist()
        row = 0
        for request, chunk in chunks.items():
            if not chunk.wanted:
                request.cached += len(chunk.inputs)
            elif grammar := request.sampling.grammar:
                allowed = grammar.mask(logits[row])
                is_sampled = request.sampling.temperature
                token = _sample(allowed, request) if is_sampled else int(allowed.argmax())
                grammar.advance(token)
                self._advance(request, [token], [])
            elif request.sampling.temperature:
                self._advance(request, [_sample(logits[row], request)], [])
            else:
                self._advance(request, best[row : row + chunk.wanted], drafts.get(request, []))
            row += chunk.wanted

    def _chunks(self) -> tuple[dict[Request, Chunk], dict[Request, list[int]]]:
        """What each request runs in this step, and the drafts among that."""
        drafts = {each: self._propose(each) for each in self.running if not each.prompt_left}
        runs = [[request.ids[-1], *draft] for request, draft in drafts.items()]
        tokens = torch.tensor([token for run in runs for token in run], dtype=torch.long)
        inputs = self._model.get_input_embeddings()(tokens.to(self._device))
        chunks = {
            request: Chunk(request.cache, request.cached, rows, len(rows))
            for request, rows in zip(drafts, inputs.split(list(map(len, runs))), strict=True)
        }
        for request, count in self._share_prompt_tokens().items():
            rows = request.prompt[request.cached :][:count]
            wanted = int(count == request.prompt_left)
            chunks[request] = Chunk(request.cache, request.cached, rows, wanted)
        return chunks, drafts

    def _share_prompt_tokens(self) -> dict[Request, int]:
        """The shortest prompts go first. The oldest is sure of a quarter, so that none starves."""
        reading, room = [each for each in self.running if each.prompt_left], self._prompt_tokens
        shares = {oldest: min(oldest.prompt_left, room // 4) for oldest in reading[:1]}
        for request in sorted(reading, key=lambda each: each.prompt_left):
            spare = room - sum(shares.values())
            shares[request] = min(request.prompt_left, shares.get(request, 0) + spare)
        return {request: count for request, count in shares.items() if count}

    def _fits(self, request: Request) -> bool:
        """Whether its cache may grow beside the others'."""
        others = sum(each.cache.nbytes for each in self.running if each is not request)
        return (
            not others
            or others + request.room_to_grow * self._one_token.nbytes <= self._batch_bytes
        )

    def _admit(self) -> None:
        while self.waiting and len(self.running) < self._settings.max_batch:
            if not (self.waiting[0].ended or self._fits(self.waiting[0])):
                break
            if not (request := self.waiting.popleft()).ended:
                try:
                    self._start(request)
                except (torch.OutOfMemoryError, MemoryError):
                    self._shed(request)
                    return
                self.running.append(request)

    def _start(self, request: Request) -> None:
        ids = torch.tensor([request.ids], device=self._device)
        request.prompt = self._model.embed(ids, request.prefix.to(self._device))[0]
        earlier_ids, earlier = self._finished.get(request.object_key, ([], self._one_token))
        # The last token is always run, for its logits.
        request.cached = len(list(takewhile(bool, map(eq, earlier_ids, request.ids[:-1]))))
        self._move_cache(request, earlier)

    def _grow(self, request: Request) -> None:
        """Where the budget is short, the newest requests go back to wait, and later catch up."""
        needed = min(len(request.ids) + _MOST_DRAFT_TOKENS, request.capacity)
        while request in self.running and request.cache.shape[-2] < needed:
            if self._fits(request):
                self._move_cache(request, request.cache)
            else:
                self.waiting.appendleft(self.running[-1])
                self._set_aside(self.running[-1])

    def _move_cache(self, request: Request, earlier: Tensor) -> None:
        *outer, _, size = self._one_token.shape
        try:
            cache = self._one_token.new_empty(*outer, request.room_to_grow, size)
        except RuntimeError as error:  # The CPU's allocator has no error of its own.
            raise MemoryError from error
        cache[..., : request.cached, :] = earlier[..., : request.cached, :]
        request.cache = cache

    def _shed(self, starting: Request | None = None) -> None:
        """Memory ran out. Give up the finished caches, or else fail one request, and go on."""
        if self._finished:
            self._finished.clear()
            self.waiting.extendleft([starting] if starting else [])
            return
        request = starting or self.running.pop()
        request.ended, request.error = True, ServerError("The server ran out of memory.")
        request.cache = request.prompt = self._one_token
        request.emit([], True)

    def _set_aside(self, request: Request) -> None:
        self.running.remove(request)
        if request.cache.nbytes <= self._finished.maxsize:
            self._finished[request.object_key] = request.ids[: request.cached], request.cache
        request.cache = request.prompt = self._one_token

    def _propose(self, request: Request) -> list[int]:
        if request.sampling.temperature or request.sampling.grammar or not self._settings.drafts:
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


def _budgets(device: torch.device) -> tuple[int, int, int]:
    """The defaults of `batch_bytes`, `reuse_bytes` and `prompt_tokens`, with the weights loaded."""
    if device.type != "cuda":
        return psutil.virtual_memory().available // 2, 2**29, 256
    torch.cuda.empty_cache()
    free, _ = torch.cuda.mem_get_info(device)
    return int(0.6 * free), int(0.2 * free), 2048


def _sample(logits: Tensor, request: Request) -> int:
    logits = logits.float()
    scaled = (logits - logits.max()).double()[None] / request.sampling.temperature
    chances = TopPLogitsWarper(request.sampling.top_p)(None, scaled).softmax(-1)  # pyright: ignore[reportArgumentType]
    return int(torch.multinomial(chances.cpu(), 1, generator=request.generator))
