"""Where ReCon++, ShapeLLM and PointLLM keep each tensor, and the sizes that those imply."""

from typing import Any

from ..config import TowerConfig
from .foreign import ForeignCheckpoint, Renames

_HEAD_SIZE = 64
_BLOCKS: Renames = [
    (r"\.attention_norm\.", ".norm1."),
    (r"\.mlp_norm\.", ".norm2."),
    (r"\.attention_out\.", ".attn.proj."),
    (r"\.(qkv|kv|q)\.", r".attn.\1."),
    (r"(_blocks\.\d+\.mlp)\.0\.", r"\1.fc1."),
    (r"(_blocks\.\d+\.mlp)\.2\.", r"\1.fc2."),
    (r"patches\.per_point\.", "patches.first_conv."),
    (r"patches\.mix\.", "patches.second_conv.0."),
    (r"patches\.out\.0\.", "patches.second_conv.1."),
    (r"patches\.out\.2\.", "patches.second_conv.3."),
    (r"encoder\.position\.", "encoder.pos_embed."),
]
_DECODER: Renames = [(r"^language_model\.", "")]
_ROTARY = r".*\.rotary_emb\.inv_freq$"

RECON_UNUSED = r"model\.(norm|decoder|decoder_pos_embed)\.|(img|text)_proj\."
RECON: Renames = [
    *_BLOCKS,
    (r"\.(local|global)_blocks\.", r".encoder.blocks.\1_blocks."),
    (r"\.local_norm\.", ".encoder.ln_f1."),
    (r"\.global_norm\.", ".encoder.ln_f2."),
    (r"\.patches\.", ".embed."),
    (r"\.queries$", ".global_query"),
    (r"^tower\.encoder\.", "model."),
]

SHAPELLM_UNUSED = rf"{_ROTARY}|model\.vision_tower\."
SHAPELLM: Renames = [
    *_DECODER,
    *(
        (rf"^tower\.projector\.{stream}\.{ours}", f"model.mm_projector.{theirs}{number}")
        for number, stream in enumerate(("position", "local", "queries"), 1)
        for ours, theirs in (("mlp", "proj"), ("prompt", "prompt"))
    ),
]

POINTLLM_UNUSED = _ROTARY
POINTLLM: Renames = [
    *_BLOCKS,
    *_DECODER,
    (r"\.local_blocks\.", ".blocks.blocks."),
    (r"\.local_norm\.", ".norm."),
    (r"\.patches\.", ".encoder."),
    (r"\.widen\.", ".reduce_dim."),
    (r"\.class_token$", ".cls_token"),
    (r"\.class_position$", ".cls_pos"),
    (r"^tower\.encoder\.", "model.point_backbone."),
    (r"^tower\.projector\.mlp\.", "model.point_proj."),
]


def _encoder_sizes(
    source: ForeignCheckpoint, root: str, embedder: str, blocks: str
) -> dict[str, Any]:
    """What both encoders share."""
    width = source.size(f"{root}.pos_embed.2.weight")
    inner = "first_conv.0", "first_conv.3", "second_conv.0"
    return {
        "patch_widths": [source.size(f"{root}.{embedder}.{layer}.weight") for layer in inner],
        "position_width": source.size(f"{root}.pos_embed.0.weight"),
        "width": width,
        "heads": max(width // _HEAD_SIZE, 1),
        "depth": source.depth(f"{root}.{blocks}."),
    }


def recon_config(encoder: ForeignCheckpoint, **settings: Any) -> TowerConfig:
    return TowerConfig(
        **_encoder_sizes(encoder, "model", "embed", "encoder.blocks.local_blocks"),
        queries=encoder.size("model.global_query", 1),
        origin_skip=1e-3,
        color_fill=0.4,  # the grey that stood in for colour in its pretraining
        **settings,
    )


def shapellm_config(
    source: ForeignCheckpoint, encoder: ForeignCheckpoint, fields: dict[str, Any]
) -> TowerConfig:
    return recon_config(
        encoder,
        points=fields.get("sample_points_num", 10_000),
        projector_widths=[source.size(f"model.mm_projector.proj1.{i}.weight") for i in (0, 3)],
        prompt_tokens=source.size("model.mm_projector.prompt1", 1),
    )


def pointllm_config(source: ForeignCheckpoint) -> TowerConfig:
    return TowerConfig(
        **_encoder_sizes(source, "model.point_backbone", "encoder", "blocks.blocks"),
        encoder="pointbert",
        points=8192,
        color_fill=0.0,
        patch_output=source.size("model.point_backbone.reduce_dim.weight", 1),
        projector_widths=[source.size(f"model.point_proj.{i}.weight") for i in (0, 2)],
        queries=1,
        prompt_tokens=0,
    )
