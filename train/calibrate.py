"""Fitting the head's temperature on objects by authors that the encoder has not seen."""

import numpy as np
import torch
import torch.nn.functional as F

from ..corpus.objects import CorpusObject
from ..model.tower import PointTower

_TEMPERATURES = np.geomspace(0.4, 4, 81).round(3).tolist()


@torch.no_grad()
def calibrate(
    tower: PointTower, objects: list[CorpusObject], meanings: dict[str, str]
) -> dict[str, float]:
    """Make the best candidate's probability the chance that it, or a synonym, is right."""
    head, config = tower.eval().head, tower.config
    assert head is not None
    objects, logits = list({item.family: item for item in objects}.values()), []
    for item in objects:
        points = torch.from_numpy(np.resize(item.points, (1, config.points, 6)))
        queries = tower.perceive(points.to(head.log_scale.device)).features.queries
        logits.append(head.logits(head.naming(queries), head.label_embeddings).cpu())
    scores = torch.cat(logits)
    pairs = zip((config.labels[i] for i in scores.argmax(1)), objects, strict=True)
    right = torch.tensor(
        [meanings.get(a, a) == meanings.get(str(b.label), b.label) for a, b in pairs]
    )

    def surprise(temperature: float) -> float:
        best = (scores / temperature).softmax(1).amax(1)
        return F.binary_cross_entropy(best.clamp(max=1 - 1e-6), right.float()).item()

    config.temperature = min(_TEMPERATURES, key=surprise)
    accuracy = right.float().mean().item()
    return {"objects": len(objects), "accuracy": accuracy, "temperature": config.temperature}
