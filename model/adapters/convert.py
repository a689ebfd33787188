"""Writing a released checkpoint in our format. Only tiny random ones have been converted."""

import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import GenerationConfig, LlamaConfig

from ...common.atomic import new_folder
from ..checkpoint import POINT_TOKEN, locate
from ..config import ModelError, ShapeChatConfig
from ..encoder import ReConEncoder
from ..modeling import ShapeChatModel
from . import layouts
from .foreign import ForeignCheckpoint
from .vicuna import SYSTEM_PROMPT, vicuna_tokenizer

_POINTLLM_TERMS = (
    "PointLLM's weights are under CC BY-NC-SA 4.0: non-commercial use only, with credit, and "
    "shared alike. They also derive from Vicuna and LLaMA, whose terms apply."
)
_SHAPELLM_TERMS = (
    "ShapeLLM's weights are for non-commercial use only: its data is under CC BY-NC 4.0, and they "
    "derive from Vicuna and LLaMA, whose terms apply."
)
_RECON_TERMS = (
    "ReCon++ is released with ShapeLLM, whose code is under Apache-2.0 and data under "
    "CC BY-NC 4.0. Treat its weights as non-commercial."
)
_ENCODER = "tower.encoder."


def import_checkpoint(source: str, out: Path, encoder: Path | None = None) -> str:
    """Convert a model's folder or hub id, or an encoder's file. Return its licence terms."""
    with new_folder(out) as folder:
        if Path(source).is_file():
            terms = _import_encoder(Path(source), folder)
        else:
            terms = _import_model(locate(source, "pytorch_model*.bin"), encoder, folder)
        (folder / "NOTICE").write_text(f"{terms}\n")
    return terms


def _import_encoder(path: Path, out: Path) -> str:
    source = ForeignCheckpoint([path], layouts.RECON_UNUSED)
    config = layouts.recon_config(source)
    with torch.device("meta"):
        wanted = ReConEncoder(config).state_dict(prefix=_ENCODER)
    _write_shards(source.convert(wanted, layouts.RECON), out)
    config.save_pretrained(out)
    return _RECON_TERMS


def _import_model(folder: Path, encoder_file: Path | None, out: Path) -> str:
    fields, _ = LlamaConfig.get_config_dict(folder)
    files = sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    if fields.get("model_type") == "pointllm":
        if encoder_file:
            raise ModelError("A PointLLM checkpoint holds its own encoder; leave out --encoder.")
        source = ForeignCheckpoint(files, layouts.POINTLLM_UNUSED)
        markers = ["<point_start>", "<point_end>"]
        tokenizer = vicuna_tokenizer(folder, "", ["<point_patch>", *markers])
        tower = layouts.pointllm_config(source)
        wanted = _write_config(fields, tower, tokenizer, "<point_patch>", [*markers, ""], out)
        _write_shards(source.convert(wanted, layouts.POINTLLM), out)
        return _POINTLLM_TERMS
    if fields.get("model_type") != "llava" or "sample_points_num" not in fields:
        raise ModelError(f"{folder} is neither a PointLLM nor a ShapeLLM checkpoint.")
    if encoder_file is None:
        # The copy inside the checkpoint has other BatchNorm statistics, and its authors ignore it.
        raise ModelError(
            "ShapeLLM runs on a separate encoder; give --encoder the file "
            "zeroshot/large/best_lvis.pth from qizekun/ReConV2 on the hub."
        )
    source = ForeignCheckpoint(files, layouts.SHAPELLM_UNUSED)
    encoder = ForeignCheckpoint([encoder_file], layouts.RECON_UNUSED)
    tokenizer = vicuna_tokenizer(folder, " ", [POINT_TOKEN])
    tower = layouts.shapellm_config(source, encoder, fields)
    wanted = _write_config(fields, tower, tokenizer, POINT_TOKEN, ["", "", "\n"], out)
    in_encoder = {name: wanted.pop(name) for name in list(wanted) if name.startswith(_ENCODER)}
    shards = encoder.convert(in_encoder, layouts.RECON), source.convert(wanted, layouts.SHAPELLM)
    _write_shards(chain(*shards), out)
    return _SHAPELLM_TERMS


def _write_config(
    fields: dict[str, Any], tower: Any, tokenizer: Any, token: str, frame: list[str], out: Path
) -> dict[str, Tensor]:
    """Write all but the weights, and give the tensors that the model needs, without their data."""
    known = {*LlamaConfig.__annotations__, "rope_scaling", "rope_theta"} - {"use_cache"}
    decoder = LlamaConfig(**{name: value for name, value in fields.items() if name in known})
    decoder.architectures = ["LlamaForCausalLM"]
    config = ShapeChatConfig(
        text_config=decoder,
        tower_config=tower,
        point_token_id=tokenizer.convert_tokens_to_ids(token),
        point_frame=frame,
        system_prompt=SYSTEM_PROMPT,
        style="none",
        architectures=[ShapeChatModel.__name__],
        dtype=fields.get("torch_dtype"),
    )
    config.save_pretrained(out)
    tokenizer.save_pretrained(out)
    GenerationConfig(
        bos_token_id=tokenizer.bos_token_id, eos_token_id=tokenizer.eos_token_id
    ).save_pretrained(out)
    with torch.device("meta"):
        return ShapeChatModel(config).state_dict()


def _write_shards(shards: Iterable[dict[str, Tensor]], out: Path) -> None:
    """Each tensor keeps its type. Only one shard is mapped at a time."""
    places: dict[str, str] = {}
    for shard in shards:
        if shard:
            name = f"model-{len(set(places.values())) + 1:05}.safetensors"
            save_file(
                {key: tensor.contiguous() for key, tensor in shard.items()},
                out / name,
                {"format": "pt"},
            )
            places |= dict.fromkeys(shard, name)
        del shard
    index = {"metadata": {}, "weight_map": places}
    (out / "model.safetensors.index.json").write_text(json.dumps(index, indent=1))
