"""The entry point that vLLM calls in each of its processes."""

MODALITY = "point_cloud"


def register() -> None:
    from vllm import ModelRegistry

    from ..model import config  # noqa: F401  (registers the config with transformers)

    # By name, so that the model's imports do not start CUDA before vLLM forks.
    ModelRegistry.register_model("ShapeChatModel", "shapechat.serve.vllm_model:ShapeChatForVllm")
