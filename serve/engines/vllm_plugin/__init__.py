"""The out-of-tree vLLM plugin. vLLM calls `register` in each of its processes."""

from typing import Any

MODALITY = "point_cloud"
NAME = "shapechat"


def register() -> None:
    from vllm import ModelRegistry
    from vllm.model_executor.models.config import MODELS_CONFIG_MAP
    from vllm.reasoning import ReasoningParserManager
    from vllm.renderers.registry import RENDERER_REGISTRY
    from vllm.tokenizers.registry import TokenizerRegistry

    from ....model import config  # noqa: F401  (registers the config with transformers)
    from .defaults import Defaults

    if NAME in RENDERER_REGISTRY.renderers:
        return
    MODELS_CONFIG_MAP["ShapeChatModel"] = Defaults
    # The rest by name, so that their imports do not start CUDA before vLLM forks.
    ModelRegistry.register_model("ShapeChatModel", f"{__name__}.model:ShapeChatForVllm")
    TokenizerRegistry.register(NAME, "vllm.tokenizers.hf", "CachedHfTokenizer")
    RENDERER_REGISTRY.register(NAME, f"{__name__}.renderer", "FileRenderer")
    ReasoningParserManager.register_lazy_module(NAME, f"{__name__}.reasoning", "ThinkParser")


def vllm_prompt(ids: list[int], point_token_id: int, item: Any) -> Any:
    """Our prompt as vLLM takes it: with one point token, which it expands itself."""
    start = ids.index(point_token_id)
    rest = next(i for i in range(start, len(ids)) if ids[i] != point_token_id)
    return {"prompt_token_ids": ids[: start + 1] + ids[rest:], "multi_modal_data": {MODALITY: item}}
