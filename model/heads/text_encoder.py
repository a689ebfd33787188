"""The frozen sentence encoder whose space the embedding head shares."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from ..checkpoint import locate

_BATCH = 64


class TextEncoder:
    def __init__(self, name: str) -> None:
        folder = locate(name)
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._model = AutoModel.from_pretrained(folder, dtype=torch.float32).eval()
        self.width: int = self._model.config.hidden_size

    def fits(self, text: str) -> bool:
        """Whether a call reads all of it."""
        ids = self._tokenizer(text, verbose=False).input_ids
        return len(ids) <= self._tokenizer.model_max_length

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        """Mean-pooled unit vectors, [len(texts), width]."""
        sums = []
        for start in range(0, len(texts), _BATCH):
            batch = self._tokenizer(
                list(texts[start : start + _BATCH]),
                padding=True,
                truncation=True,
                return_tensors="pt",
            )
            hidden = self._model(**batch).last_hidden_state
            sums.append((hidden * batch["attention_mask"][..., None]).sum(1))
        return F.normalize(torch.cat(sums), dim=-1)
