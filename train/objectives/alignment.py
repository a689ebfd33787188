"""The loss between a projected shape and the decoder's embedding of its words.

The paper names a contrastive loss but not its form. This is symmetric InfoNCE between a
conversation's first conclusion and the mean global token, and likewise the mean of any view tokens.
"""

import numpy as np
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor

from ...model.modeling import ShapeChatModel
from ...model.prompt import PromptBuilder
from ..data.conversations import Batch
from ..parallel import gather_rows

TEMPERATURE = 0.07


def alignment_loss(
    model: ShapeChatModel,
    prompts: PromptBuilder,
    prefix: Tensor,
    batch: Batch,
    temperature: float,
    accelerator: Accelerator,
) -> Tensor:
    config, embed = model.tower.config, model.get_input_embeddings()
    with torch.no_grad():
        ids = (prompts.plain(each.turns[0].conclusion) for each in batch.conversations)
        texts = torch.stack(
            [embed(torch.tensor(i, device=model.device)).float().mean(0) for i in ids]
        )
    texts, subjects = gather_rows(texts, accelerator), np.array(batch.subjects)
    texts = F.normalize(texts - texts.mean(0), dim=1)
    right = F.normalize(texts.new_tensor(subjects[:, None] == subjects), p=1, dim=1)
    losses = []
    for tokens in filter(None, (config.global_tokens, range(-config.view_tokens, 0))):
        shapes = gather_rows(prefix[:, list(tokens)].mean(1), accelerator)
        logits = F.normalize(shapes, dim=1) @ texts.T / temperature
        losses += F.cross_entropy(logits, right), F.cross_entropy(logits.T, right)
    loss = torch.stack(losses).mean()
    # Every process has the whole loss, but the gradient of its own rows alone.
    return loss - loss.detach() * (1 - 1 / accelerator.num_processes)
