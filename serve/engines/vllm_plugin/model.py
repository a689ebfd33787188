"""The model as vLLM runs it, with a `point_cloud` modality.

An item is either a [points, 6] cloud, which the worker encodes, or the [prefix_length, hidden_size]
prefix that our own server has already computed from one.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from transformers import BatchFeature
from vllm.model_executor.models.interfaces import SupportsMultiModal, SupportsPP
from vllm.model_executor.models.utils import (
    AutoWeightsLoader,
    init_vllm_registered_model,
    maybe_prefix,
)
from vllm.multimodal import MULTIMODAL_REGISTRY
from vllm.multimodal.inputs import MultiModalFieldConfig
from vllm.multimodal.parse import MultiModalDataParser, ProcessorBatchItems
from vllm.multimodal.processing import (
    BaseDummyInputsBuilder,
    BaseMultiModalProcessor,
    BaseProcessingInfo,
    PromptReplacement,
)

from ....model.checkpoint import POINT_TOKEN
from ....model.config import ModelError, ShapeChatConfig
from ....model.tower import PointTower
from . import MODALITY

_CHANNELS = 6


class Parser(MultiModalDataParser):
    """Checks every item here, since an exception in the worker ends the engine for everyone."""

    def __init__(self, config: ShapeChatConfig) -> None:
        super().__init__()
        self._cloud = (config.tower_config.points, _CHANNELS)
        self._prefix = (config.tower_config.prefix_length, config.text_config.hidden_size)

    def _get_subparsers(self) -> Mapping[str, Any]:
        return {MODALITY: self._parse}

    def _parse(self, data: Any) -> ProcessorBatchItems:
        items = data if isinstance(data, list) else [data]
        # None stands for an item that vLLM has cached.
        return ProcessorBatchItems([i if i is None else self._check(i) for i in items], MODALITY)

    def _check(self, item: Any) -> Tensor:
        rows = torch.as_tensor(item, dtype=torch.float32).contiguous()
        is_cloud = rows.shape == self._cloud and rows.abs().max() <= 1.001
        if not (is_cloud or (rows.shape == self._prefix and rows.isfinite().all())):
            raise ValueError(f"A {MODALITY} must be a normalised {list(self._cloud)} array.")
        return rows


class Info(BaseProcessingInfo):
    @property
    def config(self) -> ShapeChatConfig:
        return self.ctx.get_hf_config(ShapeChatConfig)

    def get_data_parser(self) -> Parser:
        return Parser(self.config)

    def get_supported_mm_limits(self) -> dict[str, int]:
        return {MODALITY: 1}

    def get_mm_max_tokens_per_item(self, seq_len: int, mm_counts: Any) -> dict[str, int]:
        return {MODALITY: self.config.tower_config.prefix_length}


class DummyInputs(BaseDummyInputsBuilder[Info]):
    def get_dummy_text(self, mm_counts: Mapping[str, int]) -> str:
        tokenizer: Any = self.info.get_tokenizer()
        (token,) = tokenizer.convert_ids_to_tokens([self.info.config.point_token_id])
        return token * mm_counts.get(MODALITY, 0)

    def get_dummy_mm_data(self, seq_len: int, mm_counts: Any, mm_options: Any = None) -> Any:
        cloud = torch.zeros(self.info.config.tower_config.points, _CHANNELS)
        return {MODALITY: [cloud] * mm_counts.get(MODALITY, 0)}


class Processor(BaseMultiModalProcessor[Info]):
    def _call_hf_processor(self, hf_data: Any, hf_kwargs: Any) -> BatchFeature:
        return BatchFeature({"shapes": list(hf_data[f"{MODALITY}s"])})

    def _get_mm_fields_config(self, hf_inputs: Any, hf_processor_mm_kwargs: Any) -> dict[str, Any]:
        return {"shapes": MultiModalFieldConfig.batched(MODALITY)}

    def _get_prompt_updates(
        self, mm_items: Any, hf_processor_mm_kwargs: Any, out_mm_kwargs: Any
    ) -> list[PromptReplacement]:
        config = self.info.config
        # vLLM's penalty kernel indexes a table by prompt token, so these stay in the vocabulary.
        filler = min(config.point_token_id, config.text_config.vocab_size - 1)
        slots = [filler] * config.tower_config.prefix_length
        return [PromptReplacement(MODALITY, [config.point_token_id], slots)]


@MULTIMODAL_REGISTRY.register_processor(Processor, info=Info, dummy_inputs=DummyInputs)
class ShapeChatForVllm(nn.Module, SupportsMultiModal, SupportsPP):  # pyright: ignore[reportIncompatibleMethodOverride]
    @classmethod
    def get_placeholder_str(cls, modality: str, i: int) -> str:
        if modality != MODALITY:
            raise ValueError(f"This model takes a {MODALITY}, not {modality}.")
        return POINT_TOKEN

    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__()
        config = self.config = vllm_config.model_config.hf_config
        if config.base_decoder is not None:
            raise ModelError("vLLM needs the folder that `shapechat export` writes.")
        self._dtype = vllm_config.model_config.dtype
        with self._mark_tower_model(vllm_config, MODALITY):
            self.tower = PointTower(config.tower_config, config.text_config.hidden_size).float()
        with self._mark_language_model(vllm_config):
            self.language_model: Any = init_vllm_registered_model(
                vllm_config=vllm_config,
                hf_config=config.text_config,
                prefix=maybe_prefix(prefix, "language_model"),
            )
        self.make_empty_intermediate_tensors = self.language_model.make_empty_intermediate_tensors

    def embed_multimodal(self, **kwargs: Any) -> list[Tensor]:
        # A stacked tensor if the items are all of one kind, otherwise a list.
        items = list(kwargs.get("shapes", ()))
        clouds = [index for index, item in enumerate(items) if item.shape[-1] == _CHANNELS]
        if clouds:
            prefixes = self.tower(torch.stack([items[index] for index in clouds]))
            for index, prefix in zip(clouds, prefixes, strict=True):
                items[index] = prefix
        return [item.to(self._dtype) for item in items]

    def _embed_text_input_ids(
        self, input_ids: Tensor, embed_input_ids: Any, *, is_multimodal: Tensor | None
    ) -> Tensor:
        # By id rather than by `is_multimodal`: a point token with no cloud behind it would end
        # the engine too.
        unknown = input_ids >= self.config.text_config.vocab_size
        return embed_input_ids(input_ids.masked_fill(unknown, 0))

    def forward(
        self,
        input_ids: Tensor | None,
        positions: Tensor,
        intermediate_tensors: Any = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> Any:
        return self.language_model.model(input_ids, positions, intermediate_tensors, inputs_embeds)

    def compute_logits(self, hidden_states: Tensor) -> Tensor | None:
        return self.language_model.compute_logits(hidden_states)

    def load_weights(self, weights: Iterable[tuple[str, Tensor]]) -> set[str]:
        return AutoWeightsLoader(self).load_weights(weights)
