"""The frozen vision-language model, which looks at one view and answers in a few words."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from ..briefing import Glance
from ..checkpoint import locate, read_tokenizer
from ..prompt import plain_tokenizer
from .image_text import pixels

#: Idefics3's chat format, around one picture and one question.
_BEFORE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER, _TURN, _END = "<fake_token_around_image>", "\nAssistant:", "<end_of_utterance>"
#: Of a longer question it reads this many tokens at each end. The decoder reads them all.
_QUESTION_END = 96


class VisionLanguageModel:
    def __init__(self, name: str, device: torch.device, dtype: torch.dtype) -> None:
        self._name, self._device, self._dtype = name, device, dtype

    @property
    def side(self) -> int:
        return self._model.config.vision_config.image_size

    @torch.inference_mode()
    def embed_view(self, view: np.ndarray) -> Tensor:
        """[tokens, width], from uint8 [side, side, 3]."""
        model = self._model.model
        patches = model.vision_model(pixel_values=pixels(view[None], self._device, self._dtype))
        return model.connector(patches.last_hidden_state)[0]

    @torch.inference_mode()
    def ask(self, asked: Sequence[tuple[Tensor, Sequence[str]]], limit: int) -> list[Glance]:
        """Greedy replies of up to `limit` tokens to each question about each embedded view.

        All lie in one sequence, in which a question attends to its view and to itself.
        """
        decoder, end = self._model.model.text_model, self._tokenizer.convert_tokens_to_ids(_END)
        inputs, positions, owners = self._lay_out(asked)
        # The last token of each question.
        rows = (owners[:, 1] != owners[:, 1].roll(-1)) & (owners[:, 1] >= 0)
        written: list[list[int]] = [[] for _ in range(int(rows.sum()))]
        cache, earlier, chances = transformers.DynamicCache(), owners[:0], []
        while len(inputs):
            earlier = torch.cat([earlier, owners])
            own = (owners[:, None] == earlier) | (earlier < 0)
            mask = own.all(-1).tril(len(earlier) - len(owners))[None, None]
            # By position, as the cache's keyword depends on the version of transformers.
            hidden = decoder(None, mask, positions[None], cache, inputs[None])[0][0, rows]
            best = self._model.lm_head(hidden).float().softmax(-1).max(-1)
            chances = chances or best.values.tolist()
            going = best.indices != end
            ids, owners, positions = (
                best.indices[going],
                owners[rows][going],
                positions[rows][going],
            )
            for owner, token in zip(owners[:, 1].tolist(), ids.tolist(), strict=True):
                written[owner].append(token)
            if max(map(len, written)) == limit:
                break
            inputs, positions, rows = decoder.embed_tokens(ids), positions + 1, slice(None)
        texts = self._tokenizer.batch_decode(written, skip_special_tokens=True)
        return [Glance(" ".join(t.split()), p) for t, p in zip(texts, chances, strict=True)]

    def _lay_out(
        self, asked: Sequence[tuple[Tensor, Sequence[str]]]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each token's embedding, position, and view and question, which is -1 within a view."""
        before, after, turn = (
            self._embed(self._tokenizer.encode(text, add_special_tokens=False))
            for text in (_BEFORE, _AFTER, _END + _TURN)
        )
        inputs, positions, owners, number = [], [], [], 0
        for index, (view, questions) in enumerate(asked):
            inputs.append(torch.cat([before, view.to(before), after]))
            positions += range(start := len(inputs[-1]))
            owners += [(index, -1)] * start
            for question in questions:
                ids = self._plain.encode(question, add_special_tokens=False).ids
                del ids[_QUESTION_END:-_QUESTION_END]
                inputs.append(torch.cat([self._embed(ids), turn]))
                positions += range(start, start + len(inputs[-1]))
                owners += [(index, number)] * len(inputs[-1])
                number += 1
        return torch.cat(inputs), *(
            torch.tensor(x, device=self._device) for x in (positions, owners)
        )  # pyright: ignore[reportReturnType]

    def _embed(self, ids: list[int]) -> Tensor:
        tokens = torch.tensor(ids, dtype=torch.long, device=self._device)
        return self._model.get_input_embeddings()(tokens)

    @cached_property
    def _model(self) -> Any:
        kind: Any = transformers.Idefics3ForConditionalGeneration
        return kind.from_pretrained(locate(self._name), dtype=self._dtype).to(self._device).eval()

    @cached_property
    def _tokenizer(self) -> Any:
        return read_tokenizer(locate(self._name))

    @cached_property
    def _plain(self) -> Any:
        return plain_tokenizer(self._tokenizer)
