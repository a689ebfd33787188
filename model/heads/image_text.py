"""The frozen image-text model. Each half loads when it is first needed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor
from transformers.utils import logging

from ..checkpoint import locate, read_tokenizer, refuse_tensors

_BATCH = 64


def pixels(views: np.ndarray, device: torch.device, dtype: torch.dtype) -> Tensor:
    """uint8 [N, side, side, 3] as a SigLIP encoder takes it."""
    return (torch.tensor(views, device=device).permute(0, 3, 1, 2) / 127.5 - 1).to(dtype)


def _phrases(words: Sequence[str], templates: Sequence[str]) -> list[str]:
    return [template.replace("{}", word).lower() for word in words for template in templates]


class ImageTextModel:
    def __init__(self, name: str, device: torch.device, dtype: torch.dtype) -> None:
        self._name, self._device, self._dtype = name, device, dtype

    @property
    def side(self) -> int:
        return self._vision.config.image_size

    @torch.inference_mode()
    def embed_views(self, views: np.ndarray) -> Tensor:
        """Unit vectors, from uint8 [N, side, side, 3]."""
        output = self._vision(pixel_values=pixels(views, self._device, self._dtype)).pooler_output
        return F.normalize(output.float(), dim=-1)

    @torch.inference_mode()
    def embed_words(self, words: Sequence[str], templates: Sequence[str]) -> Tensor:
        """Unit vectors. SigLIP reads its last position, so every text is padded to full length."""
        texts = _phrases(words, templates)
        length = self._text.config.max_position_embeddings
        ids = self._tokenizer(
            texts, padding="max_length", truncation=True, max_length=length, return_tensors="pt"
        ).input_ids.to(self._device)
        rows = torch.cat([self._text(input_ids=some).pooler_output for some in ids.split(_BATCH)])
        return F.normalize(
            F.normalize(rows.float(), dim=-1).unflatten(0, (len(words), -1)).sum(1), dim=-1
        )

    def fits(self, word: str, templates: Sequence[str]) -> bool:
        """Whether `embed_words` reads all of it."""
        rows = self._tokenizer(_phrases([word], templates), verbose=False).input_ids
        return max(map(len, rows)) <= self._text.config.max_position_embeddings

    @cached_property
    def _vision(self) -> Any:
        return self._load(transformers.SiglipVisionModel)

    @cached_property
    def _text(self) -> Any:
        return self._load(transformers.SiglipTextModel)

    @cached_property
    def _tokenizer(self) -> Any:
        return read_tokenizer(locate(self._name))

    def _load(self, half: Any) -> Any:
        folder, before = locate(self._name), logging.get_verbosity()
        logging.set_verbosity_error()  # or it lists every tensor of the other half
        try:
            model, report = half.from_pretrained(
                folder, dtype=self._dtype, output_loading_info=True
            )
        finally:
            logging.set_verbosity(before)
        refuse_tensors("missing", report["missing_keys"])
        return model.to(self._device).eval()
