"""The next-token loss over conversations laid end to end, so that nothing is spent on padding."""

from collections.abc import Iterator
from itertools import accumulate, groupby, takewhile
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn
from transformers import AttentionInterface

from ...model.modeling import ShapeChatModel
from ...model.prompt import Exchange, Prompt, PromptBuilder
from ..data.conversations import Conversation
from ..stages import RecordStage

#: The decoder's attention implementation while it is trained.
PACKED = "shapechat_packed"
_LOGIT_ROWS = 128


class _Span(NamedTuple):
    """A run of tokens, which also attend to an `opening` span if they share one."""

    length: int
    opening: int | None = None


class _Runs(NamedTuple):
    """Spans as flash attention takes them. It lines a span's last query up with its last key."""

    #: The rows of each span's keys, its opening's first.
    keys: Tensor
    query_starts: Tensor
    key_starts: Tensor
    most_queries: int
    most_keys: int


def _runs(spans: list[_Span], device: torch.device) -> _Runs:
    queries = torch.arange(sum(s.length for s in spans)).split([s.length for s in spans])
    keys = [
        own if span.opening is None else torch.cat([queries[span.opening], own])
        for span, own in zip(spans, queries, strict=True)
    ]
    query_counts, key_counts = (list(map(len, rows)) for rows in (queries, keys))
    query_starts, key_starts = (
        torch.tensor([0, *accumulate(counts)], dtype=torch.int32, device=device)
        for counts in (query_counts, key_counts)
    )
    rows = torch.cat(keys).to(device)
    return _Runs(rows, query_starts, key_starts, max(query_counts), max(key_counts))


def _has_flash_attention(value: Tensor) -> bool:
    return (
        value.is_cuda
        and value.element_size() == 2
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(value.device) >= (8, 0)
    )


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _: Any,
    *,
    spans: list[_Span],
    runs: _Runs,
    **rest: Any,
) -> tuple[Tensor, None]:
    """Causal attention within each conversation: [1, heads, tokens, size] in, heads last out."""
    if _has_flash_attention(value):
        shared = query.shape[1] // key.shape[1]
        q, k, v = (x[0].transpose(0, 1).to(value.dtype) for x in (query, key, value))
        k, v = (x.index_select(0, runs.keys).repeat_interleave(shared, 1) for x in (k, v))
        out: Any = varlen_attn(q, k, v, *runs[1:], scale=rest["scaling"], window_size=(-1, 0))
        return out[None], None
    queries, keys, values = (x.split([s.length for s in spans], dim=2) for x in (query, key, value))
    outputs = []
    for q, k, v, (count, opening) in zip(queries, keys, values, spans, strict=True):
        if opening is not None:
            k, v = torch.cat([keys[opening], k], dim=2), torch.cat([values[opening], v], dim=2)
        future = q.new_full((count, k.shape[2]), -torch.inf).triu(1 + k.shape[2] - count)
        if q.device.type != "cpu":
            mask = None if opening is None else future
            out = F.scaled_dot_product_attention(
                q, k, v, mask, is_causal=mask is None, scale=rest["scaling"], enable_gqa=True
            )
        else:
            # PyTorch's CPU kernels are several times slower than this, backwards in 16 bits.
            shared = q.shape[1] // k.shape[1]
            grouped = q.reshape(k.shape[1], shared * count, -1)
            scores = torch.baddbmm(
                future.repeat(shared, 1), grouped, k[0].mT, alpha=rest["scaling"]
            )
            out = (scores.softmax(-1) @ v[0]).view(q.shape)
        outputs.append(out.transpose(1, 2))
    return torch.cat(outputs, dim=1), None


AttentionInterface.register(PACKED, _attend)


class _CrossEntropy(torch.autograd.Function):
    """Summed over rows. It never copies the logits to float32, nor keeps more than one copy."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        slopes, rows = logits.softmax(-1), torch.arange(len(logits), device=logits.device)
        right = slopes[rows, targets].float()
        slopes[rows, targets] = 0
        # 1 - p would round to nothing in 16 bits; the sum of the others does not.
        wrong = slopes.sum(-1).float()
        slopes[rows, targets] = -wrong.to(slopes.dtype)
        ctx.save_for_backward(slopes)
        return (wrong / right.clamp(min=1e-30)).log1p().sum()

    @staticmethod
    def backward(ctx: Any, *slope: Any) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0] * slope[0], None


def conversation_prompt(
    prompts: PromptBuilder, told: Conversation, last_alone: bool = False
) -> Prompt:
    """As a served conversation would stand: only the last turn keeps its reasoning."""
    *earlier, last = told.turns
    reply = last.text(told.style)
    prompt = prompts.build(
        [Exchange(record.question, record.conclusion) for record in earlier],
        last.question,
        reasoning=reply != last.conclusion,
        size=told.size,
        briefing=told.briefing,
        glance=told.glance,
        reply=reply,
    )
    if last_alone:
        start = len(prompt.ids) - prompt.is_reply[::-1].index(False)
        prompt.is_reply[:start] = [False] * start
    return prompt


def language_losses(
    model: ShapeChatModel,
    samples: list[Prompt],
    prefixes: Tensor,
    stage: RecordStage,
    accelerator: Accelerator,
) -> Iterator[tuple[str, Tensor]]:
    """A loss for each micro-batch. Every reply token of the whole step counts the same."""
    count = torch.tensor(sum(sum(sample.is_reply) for sample in samples), device=prefixes.device)
    total: Any = accelerator.reduce(count)
    for start in range(0, len(samples), stage.micro_batch):
        rows = slice(start, start + stage.micro_batch)
        with accelerator.autocast():
            loss = reply_loss(model, samples[rows], prefixes[rows])
        yield "language", stage.language_weight * loss / total


def _pieces(samples: list[Prompt], prefixes: Tensor) -> Iterator[tuple[int, int, _Span]]:
    """Each span, with its sample's row and its start there."""
    # A prefix that is being trained needs a gradient for each row, so it is never shared.
    keys = list(range(len(samples)))
    if not prefixes.requires_grad:
        keys = prefixes.unique_consecutive(dim=0, return_inverse=True)[1].tolist()
    count = 0
    for _, run in groupby(range(len(samples)), keys.__getitem__):
        rows = list(run)
        openings = (samples[row].ids[: samples[row].is_reply.index(True) - 1] for row in rows)
        alike = takewhile(lambda ids: len(set(ids)) == 1, zip(*openings, strict=False))
        shared = len(list(alike)) if len(rows) > 1 else 0
        if shared:
            yield rows[0], 0, _Span(shared)
        for row in rows:
            yield row, shared, _Span(len(samples[row].ids) - 1 - shared, count if shared else None)
        count += len(rows) + bool(shared)


def reply_loss(model: ShapeChatModel, samples: list[Prompt], prefixes: Tensor) -> Tensor:
    """Cross-entropy summed over the replies' tokens, which alone get logits.

    Neighbours with one prefix share the tokens that they open with.
    """
    device, spans, inputs, columns = prefixes.device, [], [], ([], [], [])
    for row, start, span in _pieces(samples, prefixes):
        (ids, replies), end = samples[row], start + span.length
        inputs.append(model.embed(torch.tensor(ids, device=device), prefixes[row])[start:end])
        spans.append(span)
        own = range(start, end), ids[start + 1 : end + 1], replies[start + 1 : end + 1]
        for column, values in zip(columns, own, strict=True):
            column.extend(values)
    positions, targets, is_reply = (torch.tensor(column, device=device) for column in columns)
    hidden = model.language_model.model(
        inputs_embeds=torch.cat(inputs)[None],
        position_ids=positions[None],
        use_cache=False,
        spans=spans,
        runs=_runs(spans, device),
    ).last_hidden_state[0, is_reply]
    head = model.get_output_embeddings()
    chunks = zip(hidden.split(_LOGIT_ROWS), targets[is_reply].split(_LOGIT_ROWS), strict=True)
    return torch.stack([_CrossEntropy.apply(head(rows), right) for rows, right in chunks]).sum()  # pyright: ignore[reportArgumentType]
