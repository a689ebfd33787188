"""The out-of-tree vLLM plugin. vLLM calls `register` in each of its processes."""

from typing import Any

MODALITY = "point_cloud"
_NAME = "shapechat"


def register() -> None:
    from vllm import ModelRegistry
    from vllm.reasoning import ReasoningParserManager
    from vllm.renderers.registry import RENDERER_REGISTRY
    from vllm.tokenizers.registry import TokenizerRegistry

    from ...model import config  # noqa: F401  (registers the config with transformers)

    if _NAME in RENDERER_REGISTRY.renderers:
        return
    # All by name, so that their imports do not start CUDA before vLLM forks.
    ModelRegistry.register_model("ShapeChatModel", f"{__name__}.model:ShapeChatForVllm")
    TokenizerRegistry.register(_NAME, "vllm.tokenizers.hf", "CachedHfTokenizer")
    RENDERER_REGISTRY.register(_NAME, f"{__name__}.renderer", "FileRenderer")
    ReasoningParserManager.register_lazy_module(_NAME, f"{__name__}.reasoning", "ThinkParser")


def vllm_prompt(ids: list[int], point_token_id: int, item: Any) -> Any:
    """Our prompt as vLLM takes it: with one point token, which it expands itself."""
    start = ids.index(point_token_id)
    rest = next(i for i in range(start, len(ids)) if ids[i] != point_token_id)
    return {"prompt_token_ids": ids[: start + 1] + ids[rest:], "multi_modal_data": {MODALITY: item}}
