"""The whole model: a point tower whose output prefixes a Llama-style decoder."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, Cache, GenerationMixin, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutputWithPast

from .checkpoint import (
    POINT_TOKEN,
    fill,
    load_tower,
    locate,
    pin,
    read_config,
    read_tensors,
    refuse_tensors,
    tokenizer_with_point,
)
from .config import FORMAT_VERSION, ModelError, ShapeChatConfig, TowerConfig
from .lora import LORA_MARK, add_lora, merge_lora
from .tower import PointTower


class ShapeChatModel(PreTrainedModel, GenerationMixin):
    """`input_ids` hold `config.point_token_id` once for each token of the prefix."""

    config: ShapeChatConfig
    _supports_sdpa = True
    _supports_attention_backend = True

    def __init__(self, config: ShapeChatConfig, decoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.tower = PointTower(config.tower_config, config.text_config.hidden_size)
        self.language_model: Any = decoder or AutoModelForCausalLM.from_config(config.text_config)
        self.generation_config = self.language_model.generation_config
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        """The tower keeps PyTorch's initial values, and the decoder sets its own."""

    def get_input_embeddings(self) -> nn.Module:
        return self.language_model.get_input_embeddings()

    def get_output_embeddings(self) -> nn.Module:
        return self.language_model.get_output_embeddings()

    @classmethod
    def from_pretrained(  # pyright: ignore[reportIncompatibleMethodOverride]
        cls,
        pretrained_model_name_or_path: str | Path | None = None,
        *,
        dtype: torch.dtype = torch.float32,
        merge: bool = True,
        **kwargs: Any,
    ) -> "ShapeChatModel":
        """Load strictly, by default the packaged model. `kwargs` go to transformers.

        A checkpoint that names a base decoder gets it from there. Its LoRA matrices are folded in
        unless `merge` is false.
        """
        folder = locate(pretrained_model_name_or_path)
        config = read_config(folder)
        if config.base_decoder is None:
            loaded: Any = super().from_pretrained(
                folder,
                dtype=dtype,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                **kwargs,
            )
            model, report = loaded
            refuse_tensors("missing", report["missing_keys"])
            refuse_tensors("not part of the model", report["unexpected_keys"])
            refuse_tensors("the wrong shape", (name for name, *_ in report["mismatched_keys"]))
        else:
            base = locate(config.base_decoder)
            decoder = AutoModelForCausalLM.from_pretrained(base, dtype=dtype, **kwargs)
            model = cls(config, decoder)
            if config.lora:
                add_lora(decoder, config.lora)
            fill(decoder, read_tensors(folder, "language_model."), containing=LORA_MARK)
        # The tower is small beside the decoder, and stays float32 so that its results do not
        # depend on the decoder's type.
        model.tower = load_tower(folder, model.config).to(model.language_model.device)
        if merge:
            model.merge()
        return model.eval()

    def merge(self) -> None:
        """Fold in any LoRA matrices. The decoder then differs from its base, and is saved whole."""
        if self.config.lora:
            merge_lora(self.language_model)
            self.config.lora = self.config.base_decoder = None

    def save_pretrained(self, save_directory: str | Path, **kwargs: Any) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        """With `config.base_decoder` set, write only what that decoder does not hold."""
        self.config.format_version = FORMAT_VERSION
        if self.config.base_decoder is not None:
            kwargs["state_dict"] = {
                name: tensor
                for name, tensor in self.state_dict().items()
                if name.startswith("tower.") or LORA_MARK in name
            }
        super().save_pretrained(save_directory, **kwargs)

    def embed(self, input_ids: Tensor, prefix: Tensor) -> Tensor:
        """The decoder's inputs: token embeddings, with each row's prefix at its placeholders."""
        slots = input_ids == self.config.point_token_id
        # Any later one is an ordinary token, which a decoder that has it may have written.
        slots &= slots.cumsum(-1) <= prefix.shape[-2]
        if slots.sum(-1).ne(prefix.shape[-2]).any():
            raise ModelError(f"Each prompt must hold {prefix.shape[-2]} point tokens.")
        embeddings = self.get_input_embeddings()(input_ids.masked_fill(slots, 0))
        return embeddings.masked_scatter(slots[..., None], prefix.to(embeddings.dtype))

    def forward(
        self,
        input_ids: Tensor | None = None,
        points: Tensor | None = None,
        attention_mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        logits_to_keep: int | Tensor = 0,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        # `generate` passes the clouds at every step; only the first holds their placeholders.
        # The cache's keyword depends on the version of transformers.
        started = any(isinstance(v, Cache) and v.get_seq_length() for v in kwargs.values())
        if points is not None and input_ids is not None and not started:
            input_ids, inputs_embeds = None, self.embed(input_ids, self.tower(points))
        return self.language_model(
            input_ids=input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            inputs_embeds=inputs_embeds,
            logits_to_keep=logits_to_keep,
            **kwargs,
        )


def pick_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def new_model(decoder: str, tower: TowerConfig, **settings: Any) -> ShapeChatModel:
    """An untrained tower on a pretrained decoder, given by folder or hub id."""
    folder = locate(decoder)
    language_model = AutoModelForCausalLM.from_pretrained(folder)
    config = ShapeChatConfig(
        text_config=language_model.config.to_dict() | {"_name_or_path": ""},
        tower_config=tower,
        point_token_id=tokenizer_with_point(folder).convert_tokens_to_ids(POINT_TOKEN),
        base_decoder=pin(decoder),
        **settings,
    )
    return ShapeChatModel(config, language_model)
