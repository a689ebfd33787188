"""What stock vLLM does with our models unless told otherwise: the same as our own server."""

from typing import Any

from vllm.model_executor.models.config import VerifyAndUpdateConfig

from . import NAME


class Defaults(VerifyAndUpdateConfig):
    @staticmethod
    def verify_and_update_model_config(model_config: Any) -> None:
        if model_config.tokenizer_mode == "auto":
            model_config.tokenizer_mode = NAME
        # transformers will not save a temperature of 0 in a generation config.
        model_config.override_generation_config.setdefault("temperature", 0.0)

    @staticmethod
    def verify_and_update_config(vllm_config: Any) -> None:
        outputs = vllm_config.structured_outputs_config
        if vllm_config.model_config.hf_config.style == "tagged" and not outputs.reasoning_parser:
            outputs.reasoning_parser = NAME
