"""What an image model sees in each object, for the encoder to learn from."""

import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor
from tqdm import tqdm
from transformers import AutoModel

from ...corpus.objects import CorpusObject
from ...corpus.views import object_views
from ...model.checkpoint import locate

_BATCH = 8
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@torch.no_grad()
def teacher_features(
    name: str, objects: list[CorpusObject], accelerator: Accelerator
) -> dict[str, Tensor]:
    """A centred unit vector by object id, from a DINOv2-style model over views of it."""
    model = AutoModel.from_pretrained(locate(name)).eval().to(accelerator.device)
    mean, deviation = torch.tensor([_IMAGENET_MEAN, _IMAGENET_DEVIATION])
    features = []
    for start in tqdm(range(0, len(objects), _BATCH), "teacher", mininterval=2):
        batch = objects[start : start + _BATCH]
        views = torch.cat([torch.from_numpy(object_views(item, 4, 112)) for item in batch])
        pictures = ((views / 255 - mean) / deviation).permute(0, 3, 1, 2).to(accelerator.device)
        with accelerator.autocast():
            tokens = model(pictures).last_hidden_state.float()
        both = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)
        features.append(both.unflatten(0, (len(batch), -1)).mean(1))
    stacked = torch.cat(features).cpu()
    vectors = F.normalize(stacked - stacked.mean(0), dim=1)
    return {item.id: vector for item, vector in zip(objects, vectors, strict=True)}
