"""The next-token loss over conversations laid end to end, so that nothing is spent on padding."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor
from transformers import AttentionInterface

from ...corpus.records import Record
from ...model.modeling import ShapeChatModel
from ...model.prompt import Exchange, Prompt, PromptBuilder
from ..stages import SupervisedStage

#: The decoder's attention implementation while it is trained.
PACKED = "shapechat_packed"
_LOGIT_ROWS = 128


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _: Any,
    *,
    lengths: list[int],
    **rest: Any,
) -> tuple[Tensor, None]:
    """Causal attention within each conversation: [1, heads, tokens, size] in, heads last out."""
    outputs = []
    for q, k, v in zip(*(x.split(lengths, dim=2) for x in (query, key, value)), strict=True):
        if q.device.type != "cpu":
            out = F.scaled_dot_product_attention(
                q, k, v, is_causal=True, scale=rest["scaling"], enable_gqa=True
            )
        else:
            # PyTorch's CPU kernels are several times slower than this, backwards in 16 bits.
            count, shared = q.shape[2], q.shape[1] // k.shape[1]
            future = q.new_full((count, count), -torch.inf).triu(1).repeat(shared, 1)
            grouped = q.reshape(k.shape[1], shared * count, -1)
            scores = torch.baddbmm(future, grouped, k[0].mT, alpha=rest["scaling"])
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
    prompts: PromptBuilder, turns: Sequence[Record], style: str, size: Sequence[float] | None
) -> Prompt:
    """As a served conversation would stand: only the last turn keeps its reasoning."""
    *earlier, last = turns
    reply = last.text(style)
    history = [Exchange(record.question, record.conclusion) for record in earlier]
    reasoning = reply != last.conclusion
    return prompts.build(history, last.question, reasoning=reasoning, size=size, reply=reply)


def language_losses(
    model: ShapeChatModel,
    samples: list[Prompt],
    prefixes: Tensor,
    stage: SupervisedStage,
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


def reply_loss(model: ShapeChatModel, samples: list[Prompt], prefixes: Tensor) -> Tensor:
    """Cross-entropy summed over the replies' tokens, which alone get logits."""
    device, lengths = prefixes.device, [len(sample.ids) - 1 for sample in samples]
    inputs = [
        model.embed(torch.tensor(sample.ids[:-1], device=device), prefix)
        for sample, prefix in zip(samples, prefixes, strict=True)
    ]
    targets, is_reply = (
        torch.tensor([value for row in rows for value in row[1:]], device=device)
        for rows in zip(*samples, strict=True)
    )
    hidden = model.language_model.model(
        inputs_embeds=torch.cat(inputs)[None],
        position_ids=torch.cat([torch.arange(n, device=device) for n in lengths])[None],
        use_cache=False,
        lengths=lengths,
    ).last_hidden_state[0, is_reply]
    head = model.get_output_embeddings()
    chunks = zip(hidden.split(_LOGIT_ROWS), targets[is_reply].split(_LOGIT_ROWS), strict=True)
    return torch.stack([_CrossEntropy.apply(head(rows), right) for rows, right in chunks]).sum()  # pyright: ignore[reportArgumentType]
