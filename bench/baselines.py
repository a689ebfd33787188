"""The same weights, run the way research scripts run them."""

import time
from functools import partial
from unittest import mock

import torch
import torch.nn.functional as F
from shapechat.model import encoder
from shapechat.model.checkpoint import load_tokenizer, locate
from shapechat.model.modeling import ShapeChatModel, pick_device
from shapechat.model.prompt import PromptBuilder
from shapechat.model.tower import model_input
from shapechat.shapes import load_cloud
from torch.nn.utils.rnn import pad_sequence


def loop_sample(xyz, count):
    clouds = torch.arange(len(xyz), device=xyz.device)
    nearest, chosen = torch.full_like(xyz[..., 0], torch.inf), [torch.zeros_like(clouds)]
    for _ in range(count - 1):
        nearest = nearest.minimum((xyz - xyz[clouds, chosen[-1], None]).square().sum(-1))
        chosen.append(nearest.argmax(-1))
    return torch.stack(chosen, dim=1)


def torch_patches(points, config, sample):
    """Neighbours from a matrix product."""
    xyz, clouds = points[..., :3].contiguous(), torch.arange(len(points), device=points.device)
    centres = xyz[clouds[:, None], sample(xyz, config.groups)]
    distances = xyz.square().sum(-1)[:, None] - 2 * centres @ xyz.mT
    neighbours = distances.topk(config.group_size, largest=False, sorted=False).indices
    return centres, points[clouds[:, None, None], neighbours] - F.pad(centres, (0, 3))[:, :, None]


def peer_grouping(sample):
    return mock.patch.object(encoder, "find_patches", partial(torch_patches, sample=sample))


class Generate:
    """`transformers.generate` on the merged model, with file decoding included.

    It runs no image model and tells the size alone, so ours does more for a model that has them.
    """

    def __init__(self, source, dtype):
        self.model = ShapeChatModel.from_pretrained(source, dtype=dtype, device_map=pick_device())
        self.prompts = PromptBuilder(load_tokenizer(locate(source)), self.model.config)

    def run(self, requests, batch=1, max_tokens=512):
        """Answer (path, question, history) requests in static batches."""
        started, stop, tokens = time.perf_counter(), self.prompts.stop_id, 0
        tower = self.model.config.tower_config
        for first in range(0, len(requests), batch):
            group = requests[first : first + batch]
            clouds = [load_cloud(path, tower.points) for path, *_ in group]
            rows = [
                torch.tensor(self.prompts.build(history, question, size=cloud.upright_size).ids)
                for (_, question, history), cloud in zip(group, clouds, strict=True)
            ]
            inputs = {
                "input_ids": pad_sequence(rows, True, stop, "left"),
                "attention_mask": pad_sequence([torch.ones_like(r) for r in rows], True, 0, "left"),
                "points": torch.stack([model_input(cloud, tower) for cloud in clouds]),
            }
            output = self.model.generate(
                **{name: tensor.to(self.model.device) for name, tensor in inputs.items()},
                max_new_tokens=max_tokens,
                do_sample=False,
                eos_token_id=stop,
                pad_token_id=stop,
            )
            replies = output[:, inputs["input_ids"].shape[1] :].tolist()
            tokens += sum(row.index(stop) + 1 if stop in row else len(row) for row in replies)
        seconds = time.perf_counter() - started
        return {"tokens/s": tokens / seconds, "objects/s": len(requests) / seconds}
